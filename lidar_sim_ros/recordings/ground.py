"""Finds the ground in a scan."""

from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.io.recording.range_images import RangeImages

WITHIN = 25.0  # metres: farther out, a road is no longer one plane
BAND = 0.08  # metres above and below the plane
LOWEST_SENSOR = 0.1  # metres above the ground
STEEPEST = np.cos(np.radians(25))  # of the angle between the ground's normal and the sensor's axis
LEAST_FRACTION = 0.08  # of the returns within reach
TRIALS = 100
SAMPLE = 2000  # points


class Ground(NamedTuple):
    pixels: Array  # scans x beams x columns bool
    heights: Array  # scans float: the sensor's above the ground in metres; NaN where none was found


def find_ground(images: RangeImages) -> Ground:
    """In each scan, the plane below the sensor that holds the most returns."""
    directions = images.directions()
    pixels = np.zeros(images.range.shape, bool)
    heights = np.full(len(images), np.nan)
    for scan, metres in enumerate(images.range):
        near = (metres > 0) & (metres < WITHIN)
        points = directions[near] * metres[near][:, None]
        if plane := _best_plane(points[:: len(points) // SAMPLE + 1]):
            normal, heights[scan] = plane
            pixels[scan] = near & (np.abs(directions @ normal * metres + heights[scan]) < BAND)
    return Ground(pixels, heights)


def _best_plane(points: Array) -> tuple[Array, float] | None:
    """RANSAC, then least squares: the upward normal, and the origin's height."""
    below = points[points[:, 2] < 0]
    if len(below) < 20:
        return None
    a, b, c = below[np.random.default_rng(0).integers(len(below), size=(3, TRIALS))]
    normals = np.cross(b - a, c - a)
    normals *= (np.sign(normals[:, 2]) / np.linalg.norm(normals, axis=1).clip(1e-9))[:, None]
    heights = -(normals * a).sum(axis=1)
    inliers = np.abs(points @ normals.T + heights) < BAND
    counts = inliers.sum(axis=0) * (normals[:, 2] > STEEPEST) * (heights > LOWEST_SENSOR)
    if counts.max() < LEAST_FRACTION * len(points):
        return None
    on_plane = points[inliers[:, counts.argmax()]]
    centre = on_plane.mean(axis=0)
    normal = np.linalg.eigh(np.cov(on_plane.T))[1][:, 0]
    normal *= np.sign(normal[2])
    return normal.astype(np.float32), float(-normal @ centre)
