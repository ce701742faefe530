"""The published cloud: the returns alone, in firing order, laid out as the Velodyne driver's are."""

from functools import lru_cache

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.kernels import kernel
from lidar_sim_ros.scan import Echoes, Rays, Scan

POINT = np.dtype(
    [("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("intensity", "<f4"), ("ring", "<u2"), ("time", "<f4")]
)


def pack_points(scan: Scan) -> Array:
    """A record array of POINT. Each point is in the sensor's frame at its own time, so motion skews it."""
    points = np.empty(scan.echoes.range.size, POINT)
    return points[: _pack(scan.rays.firing_order, *_in_firing_order(scan.rays), scan.echoes, points)]


@lru_cache(maxsize=8)
def _in_firing_order(rays: Rays) -> tuple[Array, ...]:
    """Read in sequence, these cost far less than gathered from beam after beam."""
    return tuple(array[rays.firing_order] for array in rays.arrays)


@kernel
def _pack(
    order: Array, origin: Array, direction: Array, time: Array, ring: Array, echoes: Echoes, out: Array
) -> int:
    (ranges, intensities, _), count = echoes, 0
    for k in range(len(order)):
        for echo in range(len(ranges)):
            distance, point = ranges[echo, order[k]], out[count]
            point.x = origin[k, 0] + distance * direction[k, 0]
            point.y = origin[k, 1] + distance * direction[k, 1]
            point.z = origin[k, 2] + distance * direction[k, 2]
            point.intensity, point.ring, point.time = intensities[echo, order[k]], ring[k], time[k]
            count += distance < np.inf  # a miss is overwritten by the next point, which saves a branch
    return count
