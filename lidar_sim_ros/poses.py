"""Rigid poses: 4x4 float64 matrices that take a body's coordinates to its parent's."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from lidar_sim_ros.arrays import Array, finite_array
from lidar_sim_ros.errors import InputError


def _pose(position: ArrayLike, rotation: Rotation) -> Array:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation.as_matrix(), finite_array("a position", position, 3)
    return pose


def pose_from_rpy(
    x: float = 0, y: float = 0, z: float = 0, roll: float = 0, pitch: float = 0, yaw: float = 0
) -> Array:
    """A pose from metres and radians, with roll, pitch and yaw about the fixed axes as in ROS and SDF."""
    angles = finite_array("roll, pitch and yaw", [roll, pitch, yaw], 3)
    return _pose([x, y, z], Rotation.from_euler("xyz", angles))


def pose_from_quaternion(position: ArrayLike, xyzw: ArrayLike) -> Array:
    """A pose from a position and a quaternion. As in rviz, a quaternion of zeros means no rotation."""
    quaternion = finite_array("a quaternion", xyzw, 4)
    return _pose(position, Rotation.from_quat(quaternion) if quaternion.any() else Rotation.identity())


def quaternion_xyzw(pose: Array) -> Array:
    return Rotation.from_matrix(np.array(pose[:3, :3])).as_quat()


def checked_pose(value: ArrayLike, name: str = "a pose") -> Array:
    """A copy of `value`, refused unless it is a rigid 4x4 pose."""
    pose = finite_array(name, value, 4, 4)
    turn = pose[:3, :3]
    if np.abs(pose[3] - (0, 0, 0, 1)).max() > 1e-6:
        raise InputError(f"{name} must have 0 0 0 1 as its last row: is it transposed?")
    skew = turn.T @ turn - np.eye(3)
    if np.abs(skew).max() > 5e-3 or np.linalg.det(turn) < 0:
        raise InputError(f"{name} must be rigid, but this one scales, shears or mirrors")
    pose[:3, :3] -= turn @ skew / 2  # a matrix typed with few digits would otherwise scale every range
    return pose


def transform(pose: Array, points: Array) -> Array:
    """Apply a 4x4 matrix to points of shape (..., 3)."""
    return (points.reshape(-1, 3) @ pose[:3, :3].T + pose[:3, 3]).reshape(points.shape)


def velocities(start: Array, end: Array, seconds: float) -> tuple[Array, Array]:
    """The constant linear and angular velocity, in the parent's axes, that lead from one pose to another."""
    turn = Rotation.from_matrix(end[:3, :3] @ start[:3, :3].T)
    return (end[:3, 3] - start[:3, 3]) / seconds, turn.as_rotvec() / seconds
