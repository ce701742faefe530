"""The launched nodes beside other people's: their markers, poses, clocks and bags."""

import sys
from pathlib import Path

import numpy as np
import pytest
from support.ros_harness import PATIENCE, launched, read_points, running, seconds, xyz
from support.ros_messages import BARE, LATCHED, SMALL, cube, edge, face_is_at, wall_marker

# isort: split
from nav_msgs.msg import Odometry
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import PointCloud2
from tf2_ros import StaticTransformBroadcaster, TransformBroadcaster
from visualization_msgs.msg import Marker, MarkerArray

from lidar_sim_ros import Raycaster, Scene, Sensor, Simulator, Weather, pose_from_rpy
from lidar_sim_ros.io.clouds.points import pack_points
from lidar_sim_ros.io.clouds.scan_records import from_records


def scan_in(cloud):
    return from_records(read_points(cloud).reshape(cloud.height, cloud.width))


@pytest.mark.parametrize("composed", ["true", "false"])
def test_live_clouds_are_the_bytes_that_python_gives(observer, composed):
    clouds, ideal, dimmed = (
        observer.collect(topic) for topic in ("points", "points_ideal", "points_attenuated")
    )
    with launched(
        f"composed:={composed}",
        "sensor:=vlp16",
        "pose:=5 0.3 1.7 0 0 0",
        "visibility:=80",
        "seed:=7",
        "traffic:=false",
    ):
        observer.until(lambda: min(map(len, (clouds, ideal, dimmed))) > 5)
    stamp = min({*map(seconds, clouds)} & {*map(seconds, ideal)} & {*map(seconds, dimmed)})
    cloud, first, second = (
        next(m for m in messages if seconds(m) == stamp) for messages in (clouds, ideal, dimmed)
    )
    scene, sensor, pose = Scene.street(), Sensor.preset("vlp16"), pose_from_rpy(5, 0.3, 1.7)
    expected = Simulator(scene, sensor, weather=Weather(visibility=80), seed=7).scan(
        pose, frame=scan_in(first).frame
    )
    np.testing.assert_array_equal(scan_in(first).range, Raycaster(scene, sensor).cast(pose).range)
    np.testing.assert_array_equal(scan_in(second).clear_probability, expected.clear_probability)
    assert bytes(cloud.data) == pack_points(expected).tobytes()


def test_any_node_can_add_move_and_delete_geometry(observer):
    node, clouds, x = observer.node, observer.collect(), [3.0]
    StaticTransformBroadcaster(node).sendTransform(edge("map", "lidar"))
    node.create_publisher(MarkerArray, "scene", LATCHED).publish(MarkerArray(markers=[wall_marker(20.0)]))
    unlatched, tf = node.create_publisher(MarkerArray, "scene", 10), TransformBroadcaster(node)
    node.create_timer(
        0.02, lambda: tf.sendTransform(edge("map", "cart", x[0], node.get_clock().now().nanoseconds))
    )
    with launched(*BARE) as launch:
        observer.until(face_is_at(clouds, 20))
        observer.until(unlatched.get_subscription_count)
        for marker, face in ((cube(9.0), 8), (cube(7.0), 6), (cube(2.0, "cart"), 4)):
            unlatched.publish(MarkerArray(markers=[marker]))
            observer.until(face_is_at(clouds, face), 20)
        x[0] = 10.0
        observer.until(face_is_at(clouds, 11), 20)

        broken = wall_marker(1.0)
        broken.points.pop()
        broken.id = 7  # under the wall's own id, it would take the wall away
        for _ in range(3):
            unlatched.publish(
                MarkerArray(markers=[broken, cube(2.0, "nowhere", id=1), Marker(action=Marker.DELETE)])
            )
        observer.until(face_is_at(clouds, 20), 20)
        unlatched.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL)]))
        observer.until(lambda: clouds[-1].width == 0, 20)
    assert launch.log().count("wall/7 is ignored") == launch.log().count("'nowhere' are left out") == 1


@pytest.mark.parametrize("source", ["tf", "odometry"])
def test_rays_fire_from_the_true_pose_in_simulated_time(observer, source):
    node, clouds, now, posing = observer.node, observer.collect("robot/points"), [10**9], [True]
    clock, odometry = (
        node.create_publisher(Clock, "/clock", 10),
        node.create_publisher(Odometry, "robot/truth", 100),
    )
    node.create_publisher(MarkerArray, "robot/scene", LATCHED).publish(
        MarkerArray(markers=[wall_marker(10.0, "depot")])
    )
    StaticTransformBroadcaster(node).sendTransform(
        [edge("base", "robot/lidar", 0.5), edge("map", "depot", 2.0)]
    )
    tf = TransformBroadcaster(node)

    def position(time):
        return 5 * abs(time % 2 - 1)

    def tick():
        now[0] += 20 * 10**6
        moved = edge("map", "base", position(now[0] / 1e9), now[0])
        if posing[0] and source == "odometry":
            message = Odometry(header=moved.header, child_frame_id="base")
            message.pose.pose.position.x = moved.transform.translation.x
            odometry.publish(message)
            moved.transform.translation.x = -99.0  # a SLAM estimate gone wrong
        if posing[0]:
            tf.sendTransform(moved)
        clock.publish(Clock(clock=Time(nanoseconds=now[0]).to_msg()))

    node.create_timer(0.02, tick)
    topic = ["odometry_topic:=truth"] * (source == "odometry")
    with launched(*BARE, "namespace:=robot", "use_sim_time:=true", *topic) as launch:
        observer.more(clouds, 15)
        posing[0], stopped = False, now[0] / 1e9
        observer.until(lambda: "no scans without the pose" in launch.log(), 30)
        assert seconds(clouds[-1]) + 0.1 <= stopped + 1e-6
        posing[0], now[0] = True, 10**9  # time jumps back
        assert seconds(observer.more(clouds, 3)[0]) < stopped
    for cloud in clouds:
        assert (cloud.header.frame_id, cloud.width > 100) == ("robot/lidar", True)
        eye = position(seconds(cloud) + read_points(cloud)["time"].astype(float)) + 0.5
        np.testing.assert_allclose(eye + xyz(cloud)[:, 0], 12, atol=1e-3)


def test_a_late_joiner_gets_the_scene_and_optics_change_live(observer):
    clouds = observer.collect()
    with launched(SMALL):
        observer.more(clouds, 2)
        scenes = observer.collect("scene", MarkerArray, LATCHED)
        observer.until(lambda: scenes)
        assert not observer.set_parameter("raycaster", "sensor", "vlp16").successful
        for node, name, value in (
            ("raycaster", "glass", True),
            ("attenuation_noise", "return_mode", "dual"),
            ("ray_drop", "point_type", "truth"),
        ):
            assert observer.set_parameter(node, name, value).successful
        observer.until(lambda: clouds[-1].width > 16 * 256 and not clouds[-1].is_dense, 20)
    assert {10, 40, 50} <= set(read_points(clouds[-1])["label"].tolist())
    assert sum(len(marker.points) for marker in scenes[0].markers) == 3 * len(Scene.street().triangles())
    assert {"asphalt", "glass", "foliage"} <= {marker.ns for marker in scenes[0].markers}


def test_a_stage_survives_an_external_cloud(observer):
    publisher = observer.node.create_publisher(PointCloud2, "points_ideal", 1)
    observer.node.create_timer(0.1, lambda: publisher.publish(PointCloud2(height=1, width=9, point_step=4)))
    with running("ros2", "run", "lidar_sim_ros", "attenuation_noise") as stage:
        observer.until(lambda: "is ignored" in stage.log())
        observer.wait(0.5)
        assert stage.poll() is None
    assert stage.log().count("is ignored") == 1


def test_ros2_bag_play_replays_an_offline_bag(observer, cli, tmp_path):
    printed = cli("run", "--frames", 12, "--sensor", "vlp16", "-o", "drive")
    clouds = observer.collect()
    with running("ros2", "bag", "play", tmp_path / "drive", "--loop"):  # discovery may outlast one pass
        observer.until(lambda: len({*map(seconds, clouds)}) == 12)
    assert f"{sum({seconds(cloud): cloud.width for cloud in clouds}.values()):,} points" in printed


@pytest.mark.parametrize(
    ("argument", "cause"),
    [("scene:=missing.world", "missing.world"), ("visibility:=thick", "visibility"), ("record:=/", "exists")],
)
def test_a_bad_argument_ends_the_launch_with_its_cause(argument, cause):
    with launched(argument) as launch:
        assert launch.wait(PATIENCE) != 0
    assert cause in launch.log()


@pytest.mark.parametrize(
    "environment",
    [{"RMW_IMPLEMENTATION": "rmw_cyclonedds_cpp"}, {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}],
)
def test_the_other_dds_profiles_deliver(environment):
    from ament_index_python import get_packages_with_prefixes

    if environment.get("RMW_IMPLEMENTATION", "rclpy") not in get_packages_with_prefixes():
        pytest.skip("Cyclone DDS is not installed")
    echo = (
        "ros2",
        "topic",
        "echo",
        "--no-daemon",
        "--once",
        "--qos-reliability",
        "reliable",
        "--field",
        "width",
    )
    with (
        launched(**environment),
        running(*echo, "points", "sensor_msgs/msg/PointCloud2", **environment) as listener,
    ):
        assert listener.wait(PATIENCE) == 0
        assert max(int(line) for line in listener.log().splitlines() if line.isdigit()) > 90_000


def test_the_example_node_adds_its_crate(observer):
    clouds, example = observer.collect(), Path(__file__).parents[2] / "examples/moving_obstacle.py"
    with launched(SMALL, "point_type:=labelled"), running(sys.executable, example):
        observer.until(lambda: clouds and 5000 in read_points(clouds[-1])["instance"])
    points = read_points(clouds[-1])
    assert points["x"][points["instance"] == 5000].min() == pytest.approx(5.5, abs=0.1)
