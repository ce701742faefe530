"""Names for spots of surface, so that what is random about a spot can stay with it."""

import math

import numpy as np

from lidar_sim_ros.compute.kernels import inline

ACROSS, UP = 4.0, 25.0  # patches a metre: a flat cell, as wide as a run of real drops at 10 m
OFFSET = 0.37  # keeps walls and floors at round coordinates off the cells' faces


@inline
def _cell(metres: float, per_metre: float) -> np.int64:
    return np.int64(math.floor(metres * per_metre + OFFSET))


@inline
def patch_name(point: tuple, object_id: int) -> np.uint32:
    x, y, z = _cell(point[0], ACROSS), _cell(point[1], ACROSS), _cell(point[2], UP)
    return np.uint32(x * 73856093 + y * 19349663 + z * 83492791 + np.int64(object_id) * 2654435761)
