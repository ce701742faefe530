"""A mesh with a place in the world."""

from dataclasses import dataclass, field

import numpy as np

from lidar_sim_ros.arrays import Array, finite_array
from lidar_sim_ros.labels import Label
from lidar_sim_ros.poses import checked_pose
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.naming import match_label


@dataclass(frozen=True, eq=False)
class SceneObject:
    name: str  # unique in its scene
    id: int  # what a scan reports for rays that hit it
    mesh: Mesh
    pose: Array = field(default_factory=lambda: np.eye(4))  # at the start of the sweep
    velocity: Array = field(default_factory=lambda: np.zeros(3))  # m/s in the world's axes, during the sweep
    label: Label | None = None  # its class: by its name if None, by each triangle's material if UNLABELLED

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", match_label(self.name) if self.label is None else self.label)
        object.__setattr__(self, "pose", checked_pose(self.pose, f"the pose of {self.name!r}"))
        object.__setattr__(self, "velocity", finite_array(f"the velocity of {self.name!r}", self.velocity, 3))
        self.pose.flags.writeable = self.velocity.flags.writeable = False
