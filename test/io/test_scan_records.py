"""A scan as a list of points, and as the records that pass between the stages."""

import numpy as np
import pytest

from lidar_sim_ros import InputError, Optics, Physics, Scene, Sensor, Simulator, pose_from_rpy
from lidar_sim_ros.io.clouds.points import POINT, pack_points
from lidar_sim_ros.io.clouds.scan_records import from_records, to_records

SENSOR = Sensor.grid([5, -3, -9], 300, origins=[(0.02, 0, 0.01)], time_offsets_us=[20, 0, 9])
POSE = pose_from_rpy(z=1.3)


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
    assert back.frame == scan.frame
    assert back.rays.shape == scan.rays.shape
    assert from_records(to_records(scan), scan.rays).rays is scan.rays


def test_a_scan_of_few_rays_carries_its_pose_too():
    scan = Simulator(Scene.street(), Sensor.grid([-9], 3)).scan(POSE, frame=2**40)
    back = from_records(to_records(scan))
    np.testing.assert_equal((back.frame, back.pose), (2**40, POSE))


def test_an_external_cloud_is_not_taken_for_a_scan(scan):
    with pytest.raises(InputError, match=r"lacks.*true_range"):
        from_records(pack_points(scan)[None])
