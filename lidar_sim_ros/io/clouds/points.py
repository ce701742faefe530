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
# "time" sorts the points by firing time. "firings" gives a row for each firing, lowest beam first.
# "beams" gives a row for each beam, top beam first, with the rows of later echoes below.
Order = Literal["time", "firings", "beams"]


class Listing(NamedTuple):
    """A scan's n points, in the order of a cloud."""

    points: Array  # n of POINT. Each is in the sensor's frame at its own time, so motion skews the cloud.
    echo: Array  # n int32: each point's index in the scan's flattened echoes


class _OrderedRays(NamedTuple):
    """For each of a scan's echoes, in the order of a cloud: its index, and its ray as `Rays` has it."""

    echo: Array
    origin: Array
    direction: Array
    time: Array
    ring: Array


def pack_points(scan: Scan) -> Array:
    """A scan's returns as a flat array of POINT, in firing order."""
    return pack_many([scan])[0]


def pack_many(scans: Iterable[Scan]) -> list[Array]:
    """`pack_points` for several scans. From a GPU, one copy fetches all their points and nothing else."""
    device = HOST
    clouds = []
    for scan in scans:
        device = scan.device
        clouds.append(list_points(scan).points if device is HOST else _pack_on_gpu(scan))
    return [cloud.view(POINT).reshape(-1) for cloud in device.fetch(clouds)]


def list_points(
    scan: Scan, *, order: Order = "time", echoes_with_misses: int = 0, head: Head | None = None
) -> Listing:
    """List a scan's points.

    Args:
        scan: A scan on the CPU.
        order: How the points are sorted.
        echoes_with_misses: How many of each ray's first echoes are listed even when missing, as NaN.
        head: The sensor's head. With it, the rows of the order "beams" are destaggered.
    """
    ranges, intensities, _ = scan.echoes
    points = np.empty(ranges.size, POINT)
    echo = np.empty(ranges.size, np.int32)
    rays = _ordered_rays(scan.rays, len(ranges), order, head)
    count = _pack(
        rays, ranges.ravel(), intensities.ravel(), echoes_with_misses * len(scan.rays), points, echo
    )
    return Listing(points[:count], echo[:count])


def destaggered(image: Array, head: Head | None) -> Array:
    """Shift each row of ... x beams x columns, so that a column holds one azimuth instead of one firing."""
    if head is None or not head.pixel_shift.any():
        return image
    rows = [np.roll(image[..., beam, :], shift, axis=-1) for beam, shift in enumerate(head.pixel_shift)]
    return np.stack(rows, axis=-2)


def _pack_on_gpu(scan: Scan) -> Array:
    """The points as rows of 16-bit words, since a GPU cannot write POINT's unaligned floats."""
    xp = scan.device.xp
    ranges, intensities, _ = scan.echoes
    rays = _OrderedRays._make(map(scan.device.constant, _ordered_rays(scan.rays, len(ranges), "time", None)))
    returns = xp.flatnonzero(ranges.take(rays.echo) < np.inf)
    echo, origin, direction, time, ring = (array[returns] for array in rays)
    xyz = origin + ranges.take(echo)[:, None] * direction

    def words(values: Array, count: int) -> Array:
        return values.view(np.uint16).reshape(len(returns), count)

    fields = [words(xyz, 6), words(intensities.take(echo), 2), words(ring, 1), words(time, 2)]
    return xp.concatenate(fields, axis=1)


@lru_cache(maxsize=8)
def _ordered_rays(rays: Rays, echoes: int, order: Order, head: Head | None) -> _OrderedRays:
    """Sorted once and cached, since reading the rays in sequence is far faster than gathering them."""
    echo: Array = np.arange(echoes * len(rays), dtype=np.int32).reshape(echoes, *rays.shape)
    if order == "time":
        echo = echo.reshape(echoes, -1)[:, rays.firing_order].T
    elif order == "firings":
        echo = echo[:, ::-1].transpose(2, 0, 1)
    else:
        echo = destaggered(echo, head)
    echo = echo.ravel()
    ray = echo % max(len(rays), 1)
    return _OrderedRays(echo, *(array.take(ray, axis=0) for array in rays.arrays))


@kernel
def _pack(
    rays: _OrderedRays, ranges: Array, intensities: Array, always_listed: int, points: Array, echo: Array
) -> int:
    """Fill `points` and `echo`, and return the count. Echoes below `always_listed` count even if missing."""
    order, origin, direction, time, ring = rays
    count = np.uint64(0)
    for k in range(len(order)):
        i = np.uint32(order[k])
        is_return = ranges[i] < np.float32(np.inf)
        distance = ranges[i] if is_return else np.float32(np.nan)
        point = points[count]
        point.x = origin[k, 0] + distance * direction[k, 0]
        point.y = origin[k, 1] + distance * direction[k, 1]
        point.z = origin[k, 2] + distance * direction[k, 2]
        point.intensity = intensities[i]
        point.ring = ring[k]
        point.time = time[k]
        echo[count] = i
        count += np.uint64(is_return | (i < always_listed))  # else it is overwritten, which saves a branch
    return int(count)
