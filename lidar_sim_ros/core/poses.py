"""Rigid poses: 4x4 float64 matrices that take a body's coordinates to its parent's."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import kernel
from lidar_sim_ros.compute.simd.vectors import cross, dot
from lidar_sim_ros.core.checks import finite_array
from lidar_sim_ros.core.errors import InputError

_IDENTITY = np.eye(3)
# From ROS's axes to those of KITTI's camera: right, down, ahead
TO_CAMERA = np.array([[0.0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]])


def pose_from_rpy(
    x: float = 0, y: float = 0, z: float = 0, roll: float = 0, pitch: float = 0, yaw: float = 0
) -> Array:
    """A pose from metres and radians, with roll, pitch and yaw about the fixed axes as in ROS and SDF."""
    pose, angles = np.eye(4), finite_array("roll, pitch and yaw", [roll, pitch, yaw], 3)
    pose[:3, :3], pose[:3, 3] = (
        Rotation.from_euler("xyz", angles).as_matrix(),
        finite_array("a position", [x, y, z], 3),
    )
    return pose


def check_radians(angles: ArrayLike) -> None:
    """Nobody means more than a full turn: such angles are in degrees."""
    if (largest := np.abs(angles).max(initial=0)) > 1.01 * math.tau:
        raise InputError(f"angles are in radians, and {largest:g} is more than a full turn")


def pose_from_quaternion(position: ArrayLike, xyzw: ArrayLike) -> Array:
    """A pose from a position and a quaternion. As in rviz, a quaternion of zeros means no rotation."""
    return poses_from_rows(
        np.concatenate([finite_array("a position", position, 3), finite_array("a quaternion", xyzw, 4)])
    )


def poses_from_rows(rows: Array) -> Array:
    """Any number of poses from rows of x, y, z and a quaternion of any length, unchecked."""
    poses = np.zeros((*rows.shape[:-1], 4, 4))
    _to_matrices(np.ascontiguousarray(rows).reshape(-1, 7), poses.reshape(-1, 4, 4))
    return poses


def quaternion_xyzw(pose: Array) -> Array:
    """Of one pose, or of each of n."""
    quaternions = np.empty((*pose.shape[:-2], 4))
    _to_quaternions(np.array(pose, float, order="C").reshape(-1, 4, 4), quaternions.reshape(-1, 4))
    return quaternions


# A sweep converts hundreds of poses one by one, and each call of scipy's takes 30 times as long as these.
@kernel
def _to_matrices(rows: Array, poses: Array) -> None:
    for k in range(len(rows)):
        q, w, pose = rows[k, 3:6], rows[k, 6], poses[k]
        twice = 2 / max(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + w * w, 1e-300)
        for a in range(3):
            b, c = (a + 1) % 3, (a + 2) % 3
            pose[a, a], pose[a, 3] = 1 - twice * (q[b] * q[b] + q[c] * q[c]), rows[k, a]
            pose[a, b], pose[b, a] = twice * (q[a] * q[b] - q[c] * w), twice * (q[a] * q[b] + q[c] * w)
        pose[3, 3] = 1


@kernel
def _to_quaternions(poses: Array, quaternions: Array) -> None:
    for k in range(len(poses)):
        m, q = poses[k], quaternions[k]
        a = 0 if m[0, 0] >= max(m[1, 1], m[2, 2]) else 1 if m[1, 1] >= m[2, 2] else 2
        b, c, trace = (a + 1) % 3, (a + 2) % 3, m[0, 0] + m[1, 1] + m[2, 2]
        if trace >= m[a, a]:  # start from the largest component
            q[0], q[1], q[2], q[3] = m[2, 1] - m[1, 2], m[0, 2] - m[2, 0], m[1, 0] - m[0, 1], 1 + trace
        else:
            q[a], q[b], q[c], q[3] = (
                1 - trace + 2 * m[a, a],
                m[b, a] + m[a, b],
                m[c, a] + m[a, c],
                m[c, b] - m[b, c],
            )
        length = math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3])
        for i in range(4):
            q[i] /= length


def checked_pose(value: ArrayLike, name: str = "a pose") -> Array:
    """A copy of `value`, refused unless it is a rigid 4x4 pose."""
    pose = finite_array(name, value, 4, 4)
    turn, (a, b, c, last) = pose[:3, :3], pose.tolist()
    if max(*map(abs, last[:3]), abs(last[3] - 1)) > 1e-6:
        raise InputError(f"{name} must have 0 0 0 1 as its last row: is it transposed?")
    skew = turn.T @ turn - _IDENTITY
    if abs(skew).max() > 5e-3 or dot(a, cross(b, c)) < 0:
        raise InputError(f"{name} must be rigid, but this one scales, shears or mirrors")
    turn -= turn @ skew / 2  # a matrix typed with few digits would otherwise scale every range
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
