"""The triangles round a robot, in the world's frame."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.poses import transform
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.simulation.driving.stepping import LONGEST_FALL, within

SLACK = 1.5  # metres that a robot may drive before the standing triangles are collected again


class Placed(NamedTuple):
    name: str
    mesh: Mesh
    pose: Array


class Obstacles(NamedTuple):
    triangles: Array  # n x 3 x 3 float64
    ends: list[int]  # where each object's triangles end
    names: list[str]

    def joined(self, other: "Obstacles") -> "Obstacles":
        ends = [len(self.triangles) + end for end in other.ends]
        triangles = np.concatenate([self.triangles, other.triangles])
        return Obstacles(triangles, self.ends + ends, self.names + other.names)

    def name_of(self, triangle: int) -> str:
        return self.names[np.searchsorted(self.ends, triangle, "right")]


def box_round(position: Array, reach: float) -> Array:
    """The lowest and the highest corner of what a robot needs to know: its reach, and the ground below."""
    return position + np.array([(-reach, -reach, -reach - LONGEST_FALL), (reach, reach, reach)])


def _overlap(bounds: Array, poses: Array, box: Array) -> Array:
    """For n x 2 x 3 bounds at n poses, whether each may reach into a box."""
    low, high = bounds.transpose(1, 0, 2)[..., None]
    centres = (poses[:, :3, :3] @ (low + high))[..., 0] / 2 + poses[:, :3, 3]
    halves = (np.abs(poses[:, :3, :3]) @ (high - low))[..., 0] / 2
    return ((centres + halves >= box[0]) & (centres - halves <= box[1])).all(axis=1)


def overlaps(item: Placed, box: Array) -> bool:
    return bool(len(item.mesh) and _overlap(item.mesh.bounds[None], item.pose[None], box)[0])


def collect(objects: Iterable[Placed], box: Array) -> Obstacles:
    """The objects' triangles that may lie in a box. A plain pass suffices, as it is needed so seldom."""
    parts = []
    names = []
    for name, mesh, pose in objects:
        centre = (box.mean(axis=0) - pose[:3, 3]) @ pose[:3, :3]
        half = (box[1] - box[0]) / 2 @ np.abs(pose[:3, :3])
        chosen = within(mesh.triangles, tuple(centre - half), tuple(centre + half))
        if len(chosen):
            parts.append(transform(pose, mesh.triangles[chosen]))
            names.append(name)
    ends = np.cumsum(list(map(len, parts)), dtype=int).tolist()
    return Obstacles(np.concatenate([np.empty((0, 3, 3)), *parts]), ends, names)


class Surroundings:
    """A scene's objects, sorted into those that stand and those that follow paths.

    Attributes:
        ignored: The names of objects and robots whose poses are not known here, since others move them.
        revision: Counts the changes to the standing objects.
    """

    def __init__(self, scene: Scene) -> None:
        self.ignored: Collection[str] = ()
        self.revision = 0
        self._scene = scene
        self._sorted_for: tuple = ()
        self._seen_revision = -1
        self._poses: Array = np.empty(0)  # of the standing objects

    def refresh(self) -> None:
        """Notice any edit of the scene."""
        scene = self._scene
        state = scene.structure, tuple(scene.paths), self.ignored
        if state != self._sorted_for:
            self._sorted_for = state
            self._sort()
        elif scene.revision == self._seen_revision:
            return
        self._seen_revision = scene.revision
        poses = scene.transforms.pose[self._standing]
        if not np.array_equal(poses, self._poses):
            self._poses = poses
            self.revision += 1

    @property
    def has_traffic(self) -> bool:
        return bool(len(self._moving))

    def standing(self, box: Array) -> Obstacles:
        return collect(self._near(self._standing, self._poses, box), box)

    def moving(self, box: Array, seconds: float) -> list[Placed]:
        """The objects with paths that are near a box at that time."""
        if not self.has_traffic:
            return []
        return self._near(self._moving, self._scene.poses_at(seconds)[self._paths], box)

    def _sort(self) -> None:
        self._members = self._scene.members
        rows = {
            item.name: row
            for row, item in enumerate(self._members)
            if len(item.mesh) and item.name not in self.ignored
        }
        paths = self._scene.paths
        self._standing = np.array([row for name, row in rows.items() if name not in paths], int)
        self._moving = np.array([rows[name] for name in paths if name in rows], int)
        self._paths = [index for index, name in enumerate(paths) if name in rows]
        bounds = [item.mesh.bounds if len(item.mesh) else np.zeros((2, 3)) for item in self._members]
        self._bounds = np.reshape(bounds, (-1, 2, 3))
        self._poses = np.empty(0)

    def _near(self, rows: Array, poses: Array, box: Array) -> list[Placed]:
        chosen = np.flatnonzero(_overlap(self._bounds[rows], poses, box))
        items = ((self._members[rows[index]], poses[index]) for index in chosen)
        return [Placed(item.name, item.mesh, pose) for item, pose in items]


class Neighbourhood:
    """The standing triangles near one robot. They are kept until it leaves them, or the scene changes."""

    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
        self._revision = -1

    def round(self, position: Array, reach: float) -> Obstacles:
        """At least those of `box_round`."""
        is_current = self._revision == self._surroundings.revision
        if not is_current or np.abs(position - self._position).max() + reach > self._reach:
            self._revision = self._surroundings.revision
            self._position: Array = position.copy()
            self._reach: float = 1.5 * reach + SLACK
            self._obstacles = self._surroundings.standing(box_round(position, self._reach))
        return self._obstacles
