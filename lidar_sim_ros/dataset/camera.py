"""KITTI gives boxes and poses in a camera's frame. Ours sits at the sensor and looks along its x."""

import numpy as np

from lidar_sim_ros.compute.arrays import Array

WIDTH, HEIGHT, FOCAL = 1242, 375, 721.5  # pixels, as KITTI's cameras have
PROJECTION = np.array([[FOCAL, 0, WIDTH / 2, 0], [0, FOCAL, HEIGHT / 2, 0], [0, 0, 1, 0]])


def matrix_text(matrix: Array) -> str:
    """Its first three rows."""
    return " ".join(f"{value:.9g}" for value in (matrix[:3].round(12) + 0.0).ravel().tolist())
