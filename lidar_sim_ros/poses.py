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


def poses_from_rows(rows: Array) -> Array:
    """Any number of poses from rows of x, y, z and a quaternion of any length, unchecked."""
    poses = np.zeros((*rows.shape[:-1], 4, 4))
    if poses.size:
        poses[..., :3, :3] = (
            Rotation.from_quat(rows.reshape(-1, 7)[:, 3:]).as_matrix().reshape(*poses.shape[:-2], 3, 3)
        )
    poses[..., :3, 3], poses[..., 3, 3] = rows[..., :3], 1
    return poses


def quaternion_xyzw(pose: Array) -> Array:
    """Of one pose, or of each of n."""
    return Rotation.from_matrix(np.array(pose[..., :3, :3])).as_quat()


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
    """The constant linear and angular velocity, in the parent's axes, from one pose, or many, to another."""
    turn = end[..., :3, :3] @ start[..., :3, :3].swapaxes(-1, -2)
    skew = (turn - turn.swapaxes(-1, -2))[..., (2, 0, 1), (1, 2, 0)] / 2  # scipy would take 20 times as long
    sine, cosine = np.linalg.norm(skew, axis=-1), (turn.trace(axis1=-2, axis2=-1) - 1) / 2
    per_sine = np.arctan2(sine, cosine) / np.maximum(sine, 1e-300)
    return (end - start)[..., :3, 3] / seconds, skew * per_sine[..., None] / seconds
