"""What a robot's description says, whatever its format. Poses are (4, 4), and lengths are metres."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from transforms3d.axangles import axangle2mat

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.sensor.sensor import Sensor

FIXED = "fixed"
REVOLUTE = "revolute"
PRISMATIC = "prismatic"


class Joint(NamedTuple):
    """What holds a link on its parent."""

    name: str
    kind: str  # FIXED, REVOLUTE or PRISMATIC
    parent: str
    at_zero: Array  # the link's pose on its parent
    anchor: Array  # (3,) a point of the axis, in the link's frame
    axis: Array  # (3,) of unit length, in the link's frame
    leader: str = ""  # the joint that it mimics
    multiplier: float = 1.0
    offset: float = 0.0

    def position(self, positions: Mapping[str, float]) -> float | None:
        """Its own among the joints' positions, in radians or metres; None if they do not tell it."""
        if self.name not in positions and self.leader in positions:
            return positions[self.leader] * self.multiplier + self.offset
        return positions.get(self.name)

    def link_pose(self, position: float | None) -> Array:
        """The link's pose on its parent. An unknown position counts as zero."""
        if not position or self.kind == FIXED:
            return self.at_zero
        motion = np.eye(4)
        if self.kind == PRISMATIC:
            motion[:3, 3] = position * self.axis
        else:
            motion[:3, :3] = axangle2mat(self.axis.tolist(), position, is_normalized=True)
            motion[:3, 3] = self.anchor - motion[:3, :3] @ self.anchor
        return self.at_zero @ motion


class LidarTag(NamedTuple):
    """One of Gazebo's ray sensors."""

    name: str
    link: str
    pose: Array  # on that link
    frame: str  # of its messages
    load: Callable[[], Sensor]  # its beams and datasheet; a tag that is not used need not be right
    topic: str  # without a leading slash; empty if it names none
    is_laser_scan: bool  # whether that topic has a LaserScan, and not a cloud


class ImuTag(NamedTuple):
    link: str
    pose: Array  # on that link
    frame: str
    gyro_noise: float  # the standard deviation of a sample, in rad/s
    accelerometer_noise: float  # the same, in m/s^2


class Shapes(NamedTuple):
    """Each entry is a link's name and a mesh in that link's frame."""

    visuals: list[tuple[str, Mesh]]
    collisions: list[tuple[str, Mesh]]


@dataclass(frozen=True, eq=False)
class RobotModel:
    """A tree of links. Its meshes are read only when `load_shapes` is called."""

    name: str
    root: str
    joints: dict[str, Joint]  # by the link that each holds; a parent comes before its children
    lidars: list[LidarTag]
    imu: ImuTag | None
    drive: str  # the kind of base that its Gazebo plugins imply, or empty
    load_shapes: Callable[[MaterialTable], Shapes]

    def link_poses(self, positions: Mapping[str, float]) -> dict[str, Array]:
        """Each link's pose on the root, which is first. `positions` are those of the joints, by name."""
        poses = {self.root: np.eye(4)}
        for link, joint in self.joints.items():
            poses[link] = poses[joint.parent] @ joint.link_pose(joint.position(positions))
        return poses

    def has_link(self, name: str) -> bool:
        return name == self.root or name in self.joints

    def joints_above(self, link: str) -> list[Joint]:
        """Those between the root and a link."""
        chain = []
        while link in self.joints:
            chain.append(self.joints[link])
            link = chain[-1].parent
        return chain
