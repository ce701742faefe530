"""Poses, against scipy."""

import numpy as np
from scipy.spatial.transform import Rotation

from lidar_sim_ros.core.poses import poses_from_rows, quaternion_xyzw, velocities


def test_quaternions_agree_with_scipy():
    rows = np.random.default_rng(0).normal(size=(500, 7))
    poses = poses_from_rows(rows)
    turns = Rotation.from_quat(rows[:, 3:])
    np.testing.assert_allclose(poses[:, :3], np.dstack([turns.as_matrix(), rows[:, :3]]), atol=1e-14)
    assert (Rotation.from_quat(quaternion_xyzw(poses)) * turns.inv()).magnitude().max() < 1e-14
    np.testing.assert_allclose(np.linalg.norm(quaternion_xyzw(poses), axis=1), 1)
    start = poses[:, :3, :3]
    turned = Rotation.from_rotvec(0.4 * rows[:, :3])
    ends = poses.copy()
    ends[:, :3, :3] = turned.as_matrix() @ start
    np.testing.assert_allclose(velocities(poses, ends, 2)[1], turned.as_rotvec() / 2, atol=1e-12)
