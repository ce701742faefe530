import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lidar_sim_ros import InputError, Optics, Physics, Scene, Sensor, Simulator, pose_from_rpy
from lidar_sim_ros.core.poses import poses_from_rows, quaternion_xyzw, velocities
from lidar_sim_ros.io.clouds.points import POINT, pack_points
from lidar_sim_ros.io.clouds.scan_records import from_records, to_records
from lidar_sim_ros.io.staging import staged

SENSOR, POSE = (
    Sensor.grid([5, -3, -9], 300, origins=[(0.02, 0, 0.01)], time_offsets_us=[20, 0, 9]),
    pose_from_rpy(z=1.3),
)


@pytest.fixture(scope="module", params=["measured", "two layers"])
def scan(request):
    if request.param == "measured":
        return Simulator(Scene.street(), SENSOR).scan(POSE, frame=12)
    return Simulator(
        Scene.street(), SENSOR, optics=Optics(glass=True), physics=Physics(return_mode="dual")
    ).scan(POSE, frame=3)


def test_the_cloud_is_dense_and_in_firing_order(scan):
    points = pack_points(scan)
    ray = np.nonzero(np.isfinite(scan.echoes.range))[1]
    order = np.argsort(scan.rays.time[ray], kind="stable")
    assert POINT.itemsize == 22
    np.testing.assert_allclose(np.c_[points["x"], points["y"], points["z"]], scan.points()[order], atol=1e-5)
    np.testing.assert_array_equal(points["ring"], scan.rays.ring[ray][order])
    np.testing.assert_array_equal(points["time"], scan.rays.time[ray][order])
    np.testing.assert_array_equal(
        points["intensity"], scan.echoes.intensity[np.isfinite(scan.echoes.range)][order]
    )


def test_records_carry_a_scan_without_loss(scan):
    back = from_records(to_records(scan))
    for ours, theirs in zip(
        *((*s.rays.arrays, *s.hits, *s.echoes, s.clear_probability, s.loss) for s in (scan, back)),
        strict=True,
    ):
        np.testing.assert_array_equal(ours, theirs)
        assert ours.dtype == theirs.dtype
    np.testing.assert_array_equal(back.pose, scan.pose)
    assert (back.frame, back.rays.shape) == (scan.frame, scan.rays.shape)
    assert from_records(to_records(scan), scan.rays).rays is scan.rays


def test_a_scan_of_few_rays_carries_its_pose_too():
    scan = Simulator(Scene.street(), Sensor.grid([-9], 3)).scan(POSE, frame=2**40)
    back = from_records(to_records(scan))
    np.testing.assert_equal((back.frame, back.pose), (2**40, POSE))


def test_a_external_cloud_is_not_taken_for_a_scan(scan):
    with pytest.raises(InputError, match=r"lacks.*true_range"):
        from_records(pack_points(scan)[None])


def test_quaternions_agree_with_scipy():
    rows = np.random.default_rng(0).normal(size=(500, 7))
    poses, turns = poses_from_rows(rows), Rotation.from_quat(rows[:, 3:])
    np.testing.assert_allclose(poses[:, :3], np.dstack([turns.as_matrix(), rows[:, :3]]), atol=1e-14)
    assert (Rotation.from_quat(quaternion_xyzw(poses)) * turns.inv()).magnitude().max() < 1e-14
    np.testing.assert_allclose(np.linalg.norm(quaternion_xyzw(poses), axis=1), 1)
    start, spin = poses[:, :3, :3], Rotation.from_rotvec(0.4 * rows[:, :3])
    ends = poses.copy()
    ends[:, :3, :3] = spin.as_matrix() @ start
    np.testing.assert_allclose(velocities(poses, ends, 2)[1], spin.as_rotvec() / 2, atol=1e-12)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def fail():
        with staged(tmp_path / "out", overwrite=True) as temporary:
            temporary.write_text("half")
            raise OSError("disk full")

    (tmp_path / "out").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        fail()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]
