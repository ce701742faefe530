"""A scan's echoes as points, in the order of a cloud and laid out as the Velodyne driver's are."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.device import HOST
from lidar_sim_ros.compute.kernels import kernel
from lidar_sim_ros.core.scan import Rays, Scan
from lidar_sim_ros.sensor.head import Head

POINT = np.dtype(
    [("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("intensity", "<f4"), ("ring", "<u2"), ("time", "<f4")]
)
# By time; a row for each firing, lowest beam first; or a row for each beam, with later echoes below.
Order = Literal["time", "firings", "beams"]


class Listing(NamedTuple):
    points: Array  # of POINT, flat. Each is in the sensor's frame at its own time, so motion skews them.
    echo: Array  # each point's index in the scan's flattened echoes


def pack_points(scan: Scan) -> Array:
    """The returns alone, in firing order."""
    return pack_many([scan])[0]


def pack_many(scans: Iterable[Scan]) -> list[Array]:
    """From a card, all their points come back in one copy, and nothing else does."""
    device, clouds = HOST, []
    for scan in scans:
        device = scan.device
        clouds.append(list_points(scan).points if device is HOST else _packed_there(scan))
    return [cloud.view(POINT).reshape(-1) for cloud in device.fetch(clouds)]


def _packed_there(scan: Scan) -> Array:
    """As 16-bit words, since a card cannot write POINT's unaligned floats."""
    xp, (ranges, intensities, _) = scan.device.xp, scan.echoes
    arranged = [*map(scan.device.constant, _arranged(scan.rays, len(ranges), "time", None))]
    kept = xp.flatnonzero(ranges.take(arranged[0]) < np.inf)
    index, origin, direction, time, ring = (array[kept] for array in arranged)
    columns = origin + ranges.take(index)[:, None] * direction, intensities.take(index), ring, time
    return xp.concatenate(
        [
            x.view(np.uint16).reshape(len(kept), x.itemsize * k // 2)
            for x, k in zip(columns, (3, 1, 1, 1), strict=True)
        ],
        axis=1,
    )


def list_points(scan: Scan, order: Order = "time", misses: int = 0, head: Head | None = None) -> Listing:
    """The first `misses` layers of echoes keep their misses, as NaN. `head` aligns the rows of beams."""
    ranges, intensities, _ = scan.echoes
    out = Listing(np.empty(ranges.size, POINT), np.empty(ranges.size, np.int32))
    arranged = _arranged(scan.rays, len(ranges), order, head)
    count = _pack(*arranged, ranges.ravel(), intensities.ravel(), misses * len(scan.rays), *out)
    return Listing(out.points[:count], out.echo[:count])


def destaggered(image: Array, head: Head | None) -> Array:
    """Shift each beam's row so that a column looks one way instead of holding one firing."""
    if head is None or not head.pixel_shift.any():
        return image
    return np.stack([np.roll(image[..., k, :], n, -1) for k, n in enumerate(head.pixel_shift)], -2)


@lru_cache(maxsize=8)
def _arranged(rays: Rays, echoes: int, order: Order, head: Head | None) -> tuple[Array, ...]:
    """Read in sequence, the rays' arrays cost far less than gathered from beam after beam."""
    index: Array = np.arange(echoes * len(rays), dtype=np.int32).reshape(echoes, *rays.shape)
    if order == "time":
        index = index.reshape(echoes, -1)[:, rays.firing_order].T
    else:
        index = index[:, ::-1].transpose(2, 0, 1) if order == "firings" else destaggered(index, head)
    index = index.ravel()
    return index, *(array.take(index % max(len(rays), 1), axis=0) for array in rays.arrays)


@kernel
def _pack(
    index: Array,
    origin: Array,
    direction: Array,
    time: Array,
    ring: Array,
    ranges: Array,
    intensities: Array,
    always: int,
    out: Array,
    echo: Array,
) -> int:
    count = np.uint64(0)
    for k in range(len(index)):
        i, point = np.uint32(index[k]), out[count]
        found = ranges[i] < np.float32(np.inf)
        distance = ranges[i] if found else np.float32(np.nan)
        point.x = origin[k, 0] + distance * direction[k, 0]
        point.y = origin[k, 1] + distance * direction[k, 1]
        point.z = origin[k, 2] + distance * direction[k, 2]
        point.intensity, point.ring, point.time, echo[count] = intensities[i], ring[k], time[k], i
        count += np.uint64(found | (i < always))  # else the next point overwrites it, which saves a branch
    return int(count)
