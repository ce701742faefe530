"""A whole Scan as one record a ray, misses included: what the topics between the stages carry.

A PointCloud2 has no room for what belongs to the whole sweep, so the frame number, the pose and the return
mode are spread over the field `sweep` of the first records.
"""

from dataclasses import replace
from typing import Any, get_args

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.simd.pointers import pointer_to
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.poses import checked_pose
from lidar_sim_ros.core.scan import (
    ECHO_TYPES,
    HIT_TYPES,
    SNOW,
    Rays,
    ReturnMode,
    Scan,
    empty_echoes,
    empty_hits,
)

_RAY = {f"{name}_{axis}": "<f4" for name in ("origin", "direction") for axis in "xyz"} | {
    "time": "<f4",
    "ring": "<u2",
}
_HIT = {"true_range" if name == "range" else name: kind for name, kind in HIT_TYPES._asdict().items()}
_ECHO = ECHO_TYPES._asdict()
_SWEEP = np.dtype([("frame", "<u8"), ("pose", "<f8", (4, 4)), ("mode", "u1")])
_MODES = get_args(ReturnMode)
BLOCK = 256  # rays that are copied together, so that their records stay in the cache


def _layered(fields: dict, layers: int) -> dict:
    """Later layers' names are numbered: range, range_2."""
    return {f"{name}_{k + 1}" if k else name: kind for k in range(layers) for name, kind in fields.items()}


def _sweep_fields(rays: int) -> dict:
    return _layered({"sweep": "u1"}, -(-_SWEEP.itemsize // rays))


def _layout(rays: int, hits: int, echoes: int) -> np.dtype:
    fields = dict.fromkeys("xyz", "<f4") | _layered(_ECHO, echoes) | _RAY | _layered(_HIT, hits)
    fields |= {"clear_probability": "<f4", "loss": "u1"} | _sweep_fields(rays)
    return np.dtype(sorted(fields.items(), key=lambda field: -np.dtype(field[1]).itemsize), align=True)


def _columns(scan: Scan, ray_arrays: tuple[Array, ...]) -> dict[str, Array]:
    origin, direction, time, ring = ray_arrays
    columns = dict(zip(_RAY, [*origin.T, *direction.T, time, ring], strict=True))
    for fields, arrays in ((_HIT, scan.hits), (_ECHO, scan.echoes)):
        rows = [row for layer in zip(*arrays, strict=True) for row in layer]
        columns |= zip(_layered(fields, len(arrays[0])), rows, strict=True)
    return columns | {"clear_probability": scan.clear_probability, "loss": scan.loss}


def _copy(pairs: list[tuple[Array, Array]]) -> None:
    """Fill the first of each pair from the second. All are as long, and a pair has one type."""
    table = [(to.ctypes.data, to.strides[0], of.ctypes.data, of.strides[0], to.itemsize) for to, of in pairs]
    assert all((to.dtype, len(to)) == (of.dtype, len(of)) for to, of in pairs)
    _copy_blocks(np.array(table), len(pairs[0][0]))


@inline
def _copy_values(to: int, to_step: int, of: int, of_step: int, count: int, like: Any) -> None:
    for i in range(count):
        pointer_to(to + i * to_step, like)[0] = pointer_to(of + i * of_step, like)[0]


@kernel
def _copy_blocks(table: Array, count: int) -> None:
    for start in range(0, count, BLOCK):
        for k in range(len(table)):
            to, to_step, of, of_step, size = table[k]
            run = to + start * to_step, to_step, of + start * of_step, of_step, min(BLOCK, count - start)
            if size == 4:
                _copy_values(*run, np.uint32(0))
            elif size == 2:
                _copy_values(*run, np.uint16(0))
            else:
                _copy_values(*run, np.uint8(0))


def to_records(scan: Scan) -> Array:
    """Beams x columns. x, y and z are the main return, for viewers; NaN where there is none."""
    scan, rays, count = scan.on_host(), scan.rays, len(scan.rays)
    records = np.zeros(count, _layout(count, len(scan.hits.range), len(scan.echoes.range)))
    distance = np.where(np.isfinite(scan.echoes.range[0]), scan.echoes.range[0], np.float32("nan"))
    columns = _columns(scan, rays.arrays)
    columns |= {axis: rays.origin[:, k] + distance * rays.direction[:, k] for k, axis in enumerate("xyz")}
    _copy([(records[name], column) for name, column in columns.items()])
    sweep = np.array([(scan.frame, scan.pose, _MODES.index(scan.return_mode))], _SWEEP).view(np.uint8)
    for k, name in enumerate(_sweep_fields(count)):
        part = sweep[k * count : (k + 1) * count]
        records[name][: len(part)] = part
    return records.reshape(rays.shape)


def holds_a_scan(records: Array) -> bool:
    return {"sweep", "clear_probability"} <= set(records.dtype.names or ()) and records.size > 0


def from_records(records: Array, known: Rays | None = None) -> Scan:
    """The Scan in a beams x columns record array. It shares `known` if the rays are the same."""
    names, flat, count = records.dtype.names or (), records.reshape(-1), records.size
    hits, echoes = (
        max(1, sum(name.startswith(first) for name in names)) for first in ("true_range", "range")
    )
    layout = _layout(count, hits, echoes)
    if missing := [
        name for name in layout.names or () if name not in names or records.dtype[name] != layout[name]
    ]:
        raise InputError(
            f"the cloud is not a scan from this release's raycaster: it lacks {', '.join(missing)}"
        )
    parts = [flat[name][: _SWEEP.itemsize] for name in _sweep_fields(count)]
    (sweep,) = np.concatenate(parts)[: _SWEEP.itemsize].view(_SWEEP)
    checked_pose(sweep["pose"])

    arrays = (
        np.empty((count, 3), "f4"),
        np.empty((count, 3), "f4"),
        np.empty(count, "f4"),
        np.empty(count, "u2"),
    )
    rays = Rays(*(array.view() for array in arrays), shape=records.shape)  # type: ignore[misc, arg-type]
    rest = np.empty(count, "f4"), np.empty(count, "u1"), int(sweep["frame"]), sweep["pose"]
    scan = Scan(
        rays, empty_hits(hits, count), empty_echoes(echoes, count), *rest, _MODES[sweep["mode"] % len(_MODES)]
    )
    _copy([(column, flat[name]) for name, column in _columns(scan, arrays).items()])
    if (
        not SNOW <= scan.echoes.source.min() <= scan.echoes.source.max() < hits
        or not (scan.hits.range >= 0).all()
    ):
        raise InputError("the cloud's echoes or true ranges are damaged")
    if known and known.shape == rays.shape and all(map(np.array_equal, arrays, known.arrays)):
        return replace(scan, rays=known)
    if not all(np.isfinite(array).all() for array in arrays):
        raise InputError("the cloud's rays are not finite")
    return scan
