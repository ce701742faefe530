"""A path stays within its data."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lidar_sim_ros import InputError, MotionPath, pose_from_rpy


@pytest.mark.parametrize("last", [40, 0], ids=["on", "back"])
def test_a_parked_sensor_stays_parked(last):
    quaternions = Rotation.from_euler("z", [[0], [1], [1], [2]]).as_quat()
    path = MotionPath.through_poses([0, 2, 22, 24], np.c_[[0, 20, 20, last], np.zeros((4, 2)), quaternions])
    parked = path(np.linspace(2, 22, 50))
    np.testing.assert_allclose(parked, [pose_from_rpy(20, yaw=1)] * 50, atol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_no_path_leaves_the_range_of_its_data(seed):
    rng = np.random.default_rng(seed)
    positions = rng.integers(0, 4, (7, 3)) * (30, 5, 1.3) + np.arange(7)[:, None] * (1, 0, 0)
    times = np.cumsum(rng.choice([0.5, 2, 20], 7))
    paths = [
        MotionPath.through_poses(times, np.c_[positions, np.tile([0, 0, 0, 1], (7, 1))]),
        MotionPath.through(positions, times=times),
        MotionPath.through(positions, speed=10, loop=bool(seed % 2)),
    ]
    for path in paths:
        followed = path(np.linspace(0, 150, 20_000))[:, :3, 3]
        assert (followed >= positions.min(axis=0) - 0.01).all()
        assert (followed <= positions.max(axis=0) + 0.01).all()


def test_angles_in_degrees_are_refused(cli):
    with pytest.raises(InputError, match="radians, and 90"):
        MotionPath.through([[0, 0, 1, 0], [10, 0, 1, 90]])
    with pytest.raises(SystemExit, match="radians, and 90"):
        cli("run", "--pose", 0, 0, 1, 0, 0, 90, "-o", "a.npz")


def test_a_ramp_keeps_its_level_stretches_level():
    path = MotionPath.through([[0, 0, 1.7], [100, 0, 1.7], [105, 0, 3], [200, 0, 3]], speed=10)
    x, _, z = path(np.linspace(0, 21, 5000))[:, :3, 3].T
    np.testing.assert_allclose(z[x < 100], 1.7, atol=1e-4)
    np.testing.assert_allclose(z[x > 105], 3, atol=1e-4)
