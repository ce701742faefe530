"""What the street's models are made with."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.scene.materials import MATERIALS
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.surfaces import box_triangles, placed, revolve

Random = np.random.Generator
T = TypeVar("T")


class Sketch:
    """Collects triangles and their materials for one mesh."""

    def __init__(self) -> None:
        self._triangles: list[Array] = []
        self._materials: list[int] = []

    def add(self, triangles: Array, material: str) -> None:
        self._triangles.append(triangles.reshape(-1, 3, 3))
        self._materials.append(MATERIALS.id(material))

    def box(self, low: ArrayLike, high: ArrayLike, material: str) -> None:
        self.add(box_triangles(low, high), material)

    def tube(self, start: ArrayLike, end: ArrayLike, radii: ArrayLike, material: str, sides: int = 6) -> None:
        """A rod with open ends, of one radius or one for each end."""
        x, y, z = along = np.subtract(end, start)
        frame = pose_at(0, 0, 0, np.arctan2(y, x)) @ _pitch(np.arctan2(np.hypot(x, y), z))
        frame[:3, 3] = start
        first, last = np.broadcast_to(radii, 2)
        self.add(placed(revolve([(first, 0), (last, float(np.linalg.norm(along)))], sides), frame), material)

    def include(self, other: "Sketch", matrix: Array) -> None:
        self._triangles += [placed(triangles, matrix) for triangles in other._triangles]
        self._materials += other._materials

    def mesh(self, **swaps: str) -> Mesh:
        """The mesh so far. A keyword replaces one material by another."""
        table = {MATERIALS.id(old): MATERIALS.id(new) for old, new in swaps.items()}
        ids = np.repeat([table.get(m, m) for m in self._materials], [len(t) for t in self._triangles])
        return Mesh(np.concatenate(self._triangles), ids)


def pose_at(x: float, y: float, z: float = 0, yaw: float = 0) -> Array:
    """A level pose. The street needs thousands, so this skips the checks of `pose_from_rpy`."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, z], [0, 0, 0, 1]])


def _pitch(angle: float) -> Array:
    order = [2, 0, 1, 3]
    matrix = np.empty((4, 4))
    matrix[np.ix_(order, order)] = pose_at(0, 0, 0, angle)
    return matrix


def points(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Array:
    """Coordinates that broadcast together, as an array of shape (..., 3)."""
    stacked = np.empty((*np.broadcast(x, y, z).shape, 3))
    stacked[..., 0], stacked[..., 1], stacked[..., 2] = x, y, z
    return stacked


def fan(outline: Array) -> Array:
    """The triangles of a convex outline."""
    steps = np.arange(1, len(outline) - 1)
    return outline[np.column_stack([0 * steps, steps, steps + 1])]


def pick(rng: Random, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]
