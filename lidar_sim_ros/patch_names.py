"""Names for spots of surface, so that what is random about a spot can stay with it."""

import math

import numpy as np

from lidar_sim_ros.kernels import inline

ACROSS, UP = 4.0, 25.0  # patches a metre: a flat cell, as wide as a run of real drops at 10 m
OFFSET = 0.37  # keeps walls and floors at round coordinates off the cells' faces


@inline
def patch_name(point: tuple, object_id: int) -> np.uint32:
    x, y = math.floor(point[0] * ACROSS + OFFSET), math.floor(point[1] * ACROSS + OFFSET)
    z = math.floor(point[2] * UP + OFFSET)
    return np.uint32(x * 73856093 + y * 19349663 + z * 83492791 + object_id * 2654435761)
