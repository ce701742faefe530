"""Builds a mesh from boxes, tubes and other triangles."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.scene.materials import MATERIALS
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.surfaces import box_triangles, revolve, transform_triangles


class Sketch:
    """Collects triangles and the names of their materials for one mesh. Lengths are in metres."""

    def __init__(self) -> None:
        self._triangles: list[Array] = []
        self._materials: list[int] = []

    def add(self, triangles: Array, material: str) -> None:
        """Add triangles of shape (..., 3, 3)."""
        self._triangles.append(triangles.reshape(-1, 3, 3))
        self._materials.append(MATERIALS.id(material))

    def box(self, low: ArrayLike, high: ArrayLike, material: str) -> None:
        """Add axis-aligned boxes from their lowest and their highest corners, each (..., 3)."""
        self.add(box_triangles(low, high), material)

    def tube(
        self, start: ArrayLike, end: ArrayLike, radii: ArrayLike, material: str, *, sides: int = 6
    ) -> None:
        """Add a tube with open ends between two points, with one radius or one for each end."""
        axis = np.subtract(end, start)
        x, y, z = axis
        frame = level_pose(0, 0, yaw=np.arctan2(y, x)) @ _pitch(np.arctan2(np.hypot(x, y), z))
        frame[:3, 3] = start
        start_radius, end_radius = np.broadcast_to(radii, 2)
        upright = revolve([(start_radius, 0), (end_radius, float(np.linalg.norm(axis)))], sides)
        self.add(transform_triangles(upright, frame), material)

    def include(self, other: Sketch, matrix: Array) -> None:
        """Add all of another sketch under a (4, 4) transform."""
        self._triangles += [transform_triangles(triangles, matrix) for triangles in other._triangles]
        self._materials += other._materials

    def mesh(self, **swaps: str) -> Mesh:
        """The mesh so far. A keyword such as `car_paint="aluminium"` replaces one material by another."""
        swapped = {MATERIALS.id(old): MATERIALS.id(new) for old, new in swaps.items()}
        materials = [swapped.get(material, material) for material in self._materials]
        counts = [len(triangles) for triangles in self._triangles]
        return Mesh(np.concatenate(self._triangles), np.repeat(materials, counts))


def level_pose(x: float, y: float, z: float = 0, *, yaw: float = 0) -> Array:
    """A (4, 4) pose. A street needs thousands, so this skips the checks of `pose_from_rpy`."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, z], [0, 0, 0, 1]])


def _pitch(angle: float) -> Array:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, 0, sin, 0], [0, 1, 0, 0], [-sin, 0, cos, 0], [0, 0, 0, 1]])


def points(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Array:
    """Coordinates that broadcast together, as an array of shape (..., 3)."""
    stacked = np.empty((*np.broadcast(x, y, z).shape, 3))
    stacked[..., 0], stacked[..., 1], stacked[..., 2] = x, y, z
    return stacked


def fan(outline: Array) -> Array:
    """The (n - 2, 3, 3) triangles of a convex outline of shape (n, 3)."""
    corners = np.arange(1, len(outline) - 1)
    return outline[np.column_stack([np.zeros_like(corners), corners, corners + 1])]


def wheel_shape(profile: ArrayLike) -> Array:
    """The (n, 3, 3) triangles that a profile of (radius, y) sweeps about the y axis."""
    return revolve(profile, 12)[..., [1, 2, 0]]
