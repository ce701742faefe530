"""What users of other simulators report, one test a report."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Slerp
from support.bags import read_bag, records, seconds, tf_pose, xyz
from support.oracles import floor

from lidar_sim_ros import Label, Raycaster, Scene, SceneObject, Sensor, Simulator, Weather, pose_from_rpy
from lidar_sim_ros.io.messages.marker_scene import scene_markers
from lidar_sim_ros.scene.primitives import box

SMALL = "--sensor", "vlp16"


def test_lio_sam_136_the_default_cloud_has_ring_and_time_and_is_dense(cli):
    cli("run", "--frames", 1, "-o", "b")
    (cloud,) = read_bag("b")["/points"]
    points = records(cloud)[0]
    assert (points["ring"].dtype, points["time"].dtype, cloud.is_dense) == ("u2", "f4", True)
    assert np.isfinite(xyz(points)).all()
    assert (np.diff(points["time"]) >= 0).all()


def test_kiss_icp_500_and_fast_lio_347_stamp_plus_time_gives_the_pose_of_a_cloud_in_the_sensors_frame(cli):
    cli("run", "--sensor", "16x256", "--ideal", "--no-traffic", "--speed", 30, "--frames", 30, "-o", "b")
    topics = read_bag("b")
    cloud = topics["/points"][26]  # in the first corner
    points, (ends, turns) = records(cloud)[0], tf_pose(topics, "lidar", seconds(cloud) + np.array([0, 0.1]))
    assert (cloud.header.frame_id, np.ptp(points["time"])) == ("lidar", pytest.approx(0.1, abs=1e-3))
    assert (turns[1] * turns[0].inv()).magnitude() > 0.1
    offsets = Slerp([0, 0.1], turns)(points["time"].astype(float)).apply(xyz(points))
    sensor = Sensor.from_rays(offsets, origins=10 * points["time"][:, None] * (ends[1] - ends[0]))
    again = Raycaster(Scene.street(), sensor).cast(pose_from_rpy(*ends[0])).range[0]
    assert np.isclose(again, np.linalg.norm(offsets, axis=1), atol=2e-3).mean() > 0.998


def test_carla_6541_weather_alters_the_next_scan_and_intensity_follows_the_material():
    simulator, pose = Simulator(Scene.street(), Sensor.preset("hdl64e")), pose_from_rpy(40, 0, 1.73)
    clear = simulator.scan(pose)
    simulator.weather = Weather(visibility=40)
    assert len(simulator.scan(pose).points()) < 0.95 * len(clear.points())
    label, seen = clear.grid(clear.hits.label[0]), np.isfinite(clear.range)
    sign, paint, asphalt = (
        np.quantile(clear.intensity[seen & (label == kind)], 0.99 if kind == Label.TRAFFIC_SIGN else 0.5)
        for kind in (Label.TRAFFIC_SIGN, Label.LANE_MARKING, Label.ROAD)
    )
    assert sign > 100 > paint > 1.4 * asphalt  # an HDL-64E's scale is far from linear


def test_o3de_rgl_22_a_crossing_box_is_sheared_by_speed_times_firing_time(cli):
    Path("cross.yaml").write_text(
        "objects: [{shape: box, scale: [60, 2, 9], "
        "path: {waypoints: [[0, 6, 0, 0], [0, 99, 0, 0]], speed: 12}}]"
    )
    cli(
        "run",
        *SMALL,
        "--scene",
        "cross.yaml",
        "--pose",
        0,
        0,
        0,
        0,
        0,
        0,
        "--ideal",
        "--frames",
        2,
        "-o",
        "b",
    )
    points = records(read_bag("b")["/points"][1])[0]
    assert np.ptp(points["y"]) > 0.4
    np.testing.assert_allclose(points["y"], 5 + 12 * (0.1 + points["time"]), atol=1e-3)


@pytest.mark.parametrize("name", ["hdl64e", "os0", "mid360"])
def test_gz_sensors_504_a_rolled_plane_stays_flat_to_the_edge_columns(name):
    pose = pose_from_rpy(z=2, roll=0.5, pitch=0.1)
    points = (
        Raycaster(Scene.from_triangles(floor()), Sensor.preset(name).cropped(-170, 20)).cast(pose).points()
    )
    assert len(points) > 1000
    assert np.abs(points @ pose[2, :3] + 2).max() < 1e-3


def test_isaac_525_a_dual_return_has_one_value_a_point(cli):
    cli(
        "run",
        *SMALL,
        "--return-mode",
        "dual",
        "--snow",
        6,
        "--point-type",
        "labelled",
        "--frames",
        1,
        "-o",
        "b",
    )
    (cloud,) = read_bag("b")["/points"]
    points = records(cloud)[0]
    assert ({f.count for f in cloud.fields}, len(cloud.data)) == ({1}, cloud.width * cloud.point_step)
    assert np.isfinite(xyz(points)).all()
    assert len({*zip(points["time"], points["ring"], points["echo"], strict=True)}) == len(points)
    assert points["echo"].any()


def test_rviz_1229_a_marker_holds_the_very_triangles_that_are_cast():
    scene = Scene([SceneObject("crate", 0, box((1, 2, 3)), pose_from_rpy(4, 5, 6, yaw=np.pi / 2))])
    (marker,) = scene_markers(scene, "map")
    assert (marker.mesh_resource, marker.scale) == ("", (1, 1, 1))
    np.testing.assert_allclose(marker.pose, (4, 5, 6, 0, 0, 0.5**0.5, 0.5**0.5), atol=1e-12)
    np.testing.assert_allclose(
        marker.points[:, [1, 0, 2]] * (-1, 1, 1) + (4, 5, 6), scene.triangles().reshape(-1, 3)
    )
