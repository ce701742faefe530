"""A mesh with a place in the world."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.checks import finite_array
from lidar_sim_ros.core.labels import Label
from lidar_sim_ros.core.poses import checked_pose, velocities
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.naming import object_label


@dataclass(frozen=True, eq=False)
class SceneObject:
    name: str  # unique in its scene
    id: int  # what a scan reports for rays that hit it
    mesh: Mesh
    pose: Array = field(default_factory=lambda: np.eye(4))  # at the start of the sweep
    velocity: Array = field(default_factory=lambda: np.zeros(3))  # m/s in the world's axes, during the sweep
    label: Label | None = None  # its class: by its parts and name if None, each triangle's own if UNLABELLED
    angular_velocity: Array = field(default_factory=lambda: np.zeros(3))  # rad/s, about its origin

    def __post_init__(self) -> None:
        if self.label is None:
            object.__setattr__(self, "label", object_label(self.mesh.used_labels, self.name))
        object.__setattr__(self, "pose", checked_pose(self.pose, f"the pose of {self.name!r}"))
        for name in ("velocity", "angular_velocity"):
            object.__setattr__(
                self, name, finite_array(f"the {name} of {self.name!r}", getattr(self, name), 3)
            )
        self.pose.flags.writeable = self.velocity.flags.writeable = self.angular_velocity.flags.writeable = (
            False
        )

    def classified(self) -> dict[int, Mesh]:
        """Its mesh in pieces, by class. A piece of class 0 takes each triangle's from its material."""
        return {self.label: self.mesh} if self.label else self.mesh.by_label()


class Transforms(NamedTuple):
    """The poses and velocities of many objects, one row each."""

    pose: Array
    velocity: Array
    angular_velocity: Array

    @staticmethod
    def between(start: Array, end: Array, seconds: float) -> "Transforms":
        return Transforms(start, *velocities(start, end, seconds))
