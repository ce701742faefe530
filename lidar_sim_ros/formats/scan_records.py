"""A whole Scan as one record a ray, misses included: what the topics between the stages carry."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.scan import Echoes, Hits, Rays, Scan

_RAY = {f"{name}_{axis}": "<f4" for name in ("origin", "direction") for axis in "xyz"} | {
    "time": "<f4",
    "ring": "<u2",
}
_HIT = {"true_range": "<f4", "cos_incidence": "<f4", "material": "<u2", "object": "<i4", "patch": "<u4"}
_ECHO = {"range": "<f4", "intensity": "<f4"}
_REST = {"clear_probability": "<f4", "loss": "u1", "frame": "<u4"}
BLOCK = 4096  # rays that are copied together, so that their records stay in the cache


def _layered(fields: dict, layers: int) -> list[tuple[str, str]]:
    """Later layers' names are numbered: range, range_2."""
    return [(f"{name}_{k + 1}" if k else name, kind) for k in range(layers) for name, kind in fields.items()]


def _layout(hits: int, echoes: int) -> np.dtype:
    fields = [
        *((axis, "<f4") for axis in "xyz"),
        *_layered(_ECHO, echoes),
        *_RAY.items(),
        *_layered(_HIT, hits),
    ]
    return np.dtype([*fields, *_REST.items()], align=True)


def _ray_columns(origin: Array, direction: Array, time: Array, ring: Array) -> dict[str, Array]:
    return dict(zip(_RAY, [*origin.T, *direction.T, time, ring], strict=True))


def _columns(scan: Scan) -> dict[str, Array]:
    """Each stored field's array in a scan, but for the rays'."""
    columns = {"clear_probability": scan.clear_probability, "loss": scan.loss}
    for fields, arrays in ((_HIT, scan.hits), (_ECHO, scan.echoes)):
        rows = [row for layer in zip(*arrays, strict=True) for row in layer]
        columns |= {name: row for (name, _), row in zip(_layered(fields, len(arrays[0])), rows, strict=True)}
    return columns


def to_records(scan: Scan) -> Array:
    """Beams x columns. x, y and z are the main return, for viewers; NaN where there is none."""
    rays, records = scan.rays, np.zeros(len(scan.rays), _layout(len(scan.hits.range), len(scan.echoes.range)))
    distance = np.where(np.isfinite(scan.echoes.range[0]), scan.echoes.range[0], np.float32("nan"))
    columns = _columns(scan) | _ray_columns(*rays.arrays)
    columns |= {axis: rays.origin[:, k] + distance * rays.direction[:, k] for k, axis in enumerate("xyz")}
    for start in range(0, len(records), BLOCK):
        block = records[start : start + BLOCK]
        block["frame"] = scan.frame
        for name, column in columns.items():
            block[name] = column[start : start + BLOCK]
    return records.reshape(rays.shape)


def from_records(records: Array, known: Rays | None = None) -> Scan:
    """The Scan in a beams x columns record array. It shares `known` if the rays are the same."""
    names, flat = records.dtype.names or (), records.reshape(-1)
    hits, echoes = (
        max(1, sum(name.startswith(first) for name in names)) for first in ("true_range", "range")
    )
    layout = _layout(hits, echoes)
    if missing := [
        name for name in layout.names or () if name not in names or records.dtype[name] != layout[name]
    ]:
        raise InputError(f"the cloud is not a scan from the raycaster: it lacks {', '.join(missing)}")
    if not len(flat):
        raise InputError("the cloud holds no rays")

    def empty(fields: dict, layers: int) -> list[Array]:
        return [np.empty((layers, len(flat)), kind) for kind in fields.values()]

    count = len(flat)
    arrays = (
        np.empty((count, 3), "f4"),
        np.empty((count, 3), "f4"),
        np.empty(count, "f4"),
        np.empty(count, "u2"),
    )
    rays = Rays(*(array.view() for array in arrays), shape=records.shape)  # type: ignore[misc, arg-type]
    rest = np.empty(count, "f4"), np.empty(count, "u1"), int(flat["frame"][0])
    scan = Scan(rays, Hits(*empty(_HIT, hits)), Echoes(*empty(_ECHO, echoes)), *rest)
    columns = _ray_columns(*arrays) | _columns(scan)
    for start in range(0, count, BLOCK):
        for name, column in columns.items():
            column[start : start + BLOCK] = flat[name][start : start + BLOCK]
    if known and known.shape == rays.shape and all(map(np.array_equal, arrays, known.arrays)):
        return replace(scan, rays=known)
    if not all(np.isfinite(array).all() for array in arrays):
        raise InputError("the cloud's rays are not finite")
    return scan
