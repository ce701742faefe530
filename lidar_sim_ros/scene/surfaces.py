"""Arrays of triangles, n x 3 x 3, from quads, boxes and profiles. A face's front is counter-clockwise."""

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.poses import transform

_HALVES = np.array([0, 1, 2, 0, 2, 3])
_FACES = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
_IS_HIGH = (_FACES[:, _HALVES].reshape(-1, 1) & (4, 2, 1)) > 0


def quads(corners: ArrayLike) -> Array:
    """Two triangles for each quad of an array of shape (..., 4, 3)."""
    return np.asarray(corners, float).reshape(-1, 4, 3)[:, _HALVES].reshape(-1, 3, 3)


def rectangle(x0: float, y0: float, x1: float, y1: float, z: float = 0) -> Array:
    """A level rectangle that faces up, from its lowest and its highest corner."""
    return quads([(x0, y0, z), (x1, y0, z), (x1, y1, z), (x0, y1, z)])


def box_triangles(low: ArrayLike, high: ArrayLike) -> Array:
    """One axis-aligned box, or one for each row of `low` and `high`."""
    starts, ends = (np.asarray(corner, float).reshape(-1, 1, 3) for corner in (low, high))
    return np.where(_IS_HIGH, ends, starts).reshape(-1, 3, 3)


def loft_quads(rings: Array) -> Array:
    """The (m - 1) x k quads that join m closed rings of k points, counter-clockwise seen from the last."""
    turned = np.roll(rings, -1, axis=1)
    return np.stack([rings[:-1], turned[:-1], turned[1:], rings[1:]], axis=2)


def without_slivers(triangles: Array) -> Array:
    """Leave out the triangles that have two corners in one place."""
    return triangles[(triangles != triangles[:, [1, 2, 0]]).any(axis=2).all(axis=1)]


def revolve(profile: ArrayLike, segments: int) -> Array:
    """The surface swept by a (radius, z) profile that runs from bottom to top, turned about z."""
    radius, z = np.asarray(profile, float).T[:, :, None]
    angle = np.arange(segments) * (2 * np.pi / segments)
    rings = np.stack([radius * np.cos(angle), radius * np.sin(angle), z + 0 * angle], axis=-1)
    return without_slivers(quads(loft_quads(rings)))


def placed(triangles: Array, matrix: Array) -> Array:
    """Triangles under a 4x4 affine transform. They still face outward if it mirrors."""
    if np.array_equal(matrix, np.eye(4)):
        return triangles
    moved = transform(matrix, triangles)
    return moved[:, ::-1] if np.linalg.det(matrix[:3, :3]) < 0 else moved


def scaling(factors: ArrayLike) -> Array:
    """The 4x4 matrix that scales by one factor, or by one for each axis."""
    return np.diag([*np.broadcast_to(factors, 3), 1.0])
