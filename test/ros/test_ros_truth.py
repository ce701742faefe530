"""The launch as a drop-in: its own clock, SLAM beside it, somebody's robot, steering and packets."""

import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import velodyne_decoder as vd
from support import bags
from support.packets import assert_same_points, config, listen
from support.robots import URDF
from support.ros_harness import launched, read_points, seconds, xyz
from support.ros_messages import BARE, LATCHED, edge, face_is_at, wall_marker

# isort: split
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, LaserScan
from std_msgs.msg import String
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from tf2_ros import StaticTransformBroadcaster, TransformBroadcaster
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import MarkerArray

SLAM = "publish_map_tf:=false", "publish_odom_tf:=false"


@pytest.mark.parametrize("composed", ["true", "false"])
def test_its_own_clock_gives_the_offline_bags_bytes_and_pauses_and_steps(observer, cli, composed):
    """All the while a SLAM system owns map and odom, and is badly wrong."""
    cli("run", "--sensor", "vlp16", "--speed", 30, "--visibility", 80, "--frames", 30, "-o", "bag")
    offline, node, rng = bags.read_bag("bag"), observer.node, np.random.default_rng(0)
    clouds, imu, tf = (
        observer.collect(),
        observer.collect("imu", Imu, 2000),
        observer.collect("/tf", TFMessage, 2000),
    )
    boxes, slam = observer.collect("ground_truth/boxes", Detection3DArray), TransformBroadcaster(node)
    node.create_timer(
        0.02,
        lambda: slam.sendTransform(
            [
                edge(a, b, rng.uniform(50, 99), 10**9 + len(clouds) * 10**8)
                for a, b in (("map", "odom"), ("odom", "base_link"))
            ]
        ),
    )
    pace = "own_clock:=true", "paused:=true", "real_time_factor:=0"
    with launched(f"composed:={composed}", "sensor:=vlp16", "speed:=30", "visibility:=80", *pace, *SLAM):
        observer.until(lambda: all(map(node.count_publishers, ("points", "imu", "ground_truth/boxes"))))
        for steps in (1, 2):
            assert observer.call(Trigger, "scene_publisher/step").success
            observer.until(lambda steps=steps: len(clouds) == steps)
        observer.wait(0.5)
        assert len(clouds) == 2
        assert observer.set_parameter("scene_publisher", "paused", False).successful
        observer.until(lambda: min(len(clouds), len(boxes), len(imu) / 20) >= 30)
        assert not observer.call(Trigger, "scene_publisher/step").success
    for ours, theirs in zip(clouds, offline["/points"], strict=False):
        assert (seconds(ours), bytes(ours.data)) == (seconds(theirs), bytes(theirs.data))
    for ours, theirs in zip(boxes, offline["/ground_truth/boxes"], strict=False):
        assert sorted(d.id for d in ours.detections) == sorted(d.id for d in theirs.detections)
    assert [m.linear_acceleration.y for m in imu[:600]] == pytest.approx(
        [m.linear_acceleration.y for m in offline["/imu"][:600]]
    )
    assert all(
        e.transform.translation.x >= 50
        for m in tf
        for e in m.transforms
        if "objects/" not in e.child_frame_id
    )


def test_an_outside_publisher_drives_the_sensor_on_its_own_urdf(observer):
    node, clouds, arm_y = observer.node, observer.collect(), [0.5]
    node.create_publisher(MarkerArray, "scene", LATCHED).publish(
        MarkerArray(markers=[wall_marker(9.0, "world")])
    )
    node.create_publisher(String, "robot_description", LATCHED).publish(String(data=URDF))
    mount = edge("base_link", "lidar", 0.4)
    mount.transform.translation.z = 1.05
    StaticTransformBroadcaster(node).sendTransform(mount)
    truth, tf, ours = (
        node.create_publisher(Odometry, "truth", 100),
        TransformBroadcaster(node),
        observer.collect("/tf", TFMessage),
    )

    def position(time):
        return 2 * abs(time % 4 - 2)

    def tick():
        now = node.get_clock().now().nanoseconds // 10**7 * 10**7
        arm = edge("base_link", "arm", -0.1, now)
        arm.transform.translation.y, arm.transform.translation.z = arm_y[0], 1.05
        message = Odometry(header=edge("world", "base_link", 0.0, now).header, child_frame_id="base_link")
        message.pose.pose.position.x = position(now / 1e9)
        tf.sendTransform(arm)
        truth.publish(message)

    def own(cloud):
        return xyz(cloud)[read_points(cloud)["instance"] > 0]

    node.create_timer(0.01, tick)
    with launched(
        *BARE,
        "world_frame:=world",
        "odometry_topic:=truth",
        "robot_description:=robot_description",
        "point_type:=labelled",
    ):
        before = observer.more(clouds, 10)[-1]
        arm_y[0] = -0.9
        observer.until(lambda: own(clouds[-1])[:, 1].min() < -0.6, 20)
    assert own(before)[own(before)[:, 0] > -0.5, 1].min() == pytest.approx(0.3, abs=0.01)
    assert np.isclose(own(before)[:, 0], -1, atol=0.005).sum() > 100
    wall = read_points(before)["instance"] == 0
    eye = position(seconds(before) + read_points(before)["time"][wall].astype(float)) + 0.4
    np.testing.assert_allclose(eye + xyz(before)[wall, 0], 9, atol=0.05)
    assert {e.child_frame_id for m in ours for e in m.transforms} == {"arm"}


def test_cmd_vel_drives_a_planar_scanner_while_a_second_sensor_shares_the_scene(observer, tmp_path):
    (tmp_path / "hall.yaml").write_text("objects: [{shape: box, scale: [40, 20, 6]}]")
    node, scans, other = observer.node, observer.collect("scan", LaserScan), observer.collect("rear/points")
    odometry, health = (
        observer.collect("ground_truth/odom", Odometry),
        observer.collect("/diagnostics", DiagnosticArray),
    )
    StaticTransformBroadcaster(node).sendTransform(edge("base_link", "rear/lidar", -1.0))
    wheel, forward = node.create_publisher(Twist, "cmd_vel", 1), Twist()
    forward.linear.x = 2.0
    with (
        launched(f"scene:={tmp_path}/hall.yaml", "sensor:=scanner2d", "pose:=0 0 0 0 0 0"),
        launched(*BARE, "namespace:=rear", "scene_topic:=/scene", "odometry_topic:=/ground_truth/odom"),
    ):
        observer.until(lambda: scans and other and wheel.get_subscription_count())
        assert np.nanmedian(scans[-1].ranges[715:726]) == pytest.approx(20, abs=0.05)
        wheel.publish(forward)
        observer.until(lambda: odometry[-1].pose.pose.position.x > 3, 20)
        wheel.publish(Twist())
        observer.until(lambda: abs(odometry[-1].twist.twist.linear.x) < 1e-4, 20)
        x, ahead = (
            odometry[-1].pose.pose.position.x,
            np.nanmedian(observer.more(scans, 3)[-1].ranges[715:726]),
        )
        assert (ahead, xyz(observer.more(other, 3)[-1])[:, 0].max()) == pytest.approx(
            (20 - x, 21 - x), abs=0.05
        )
    status = [m.status[0] for m in health if m.status[0].name == "ray_drop: scans"]
    values = [{pair.key: float(pair.value) for pair in s.values} for s in status]
    assert np.median([v["rate_hz"] for v in values]) == pytest.approx(10, abs=2)
    assert (values[-1]["latency_s"] > 0, values[-1]["scans"] > 20, "skipped_scans" in values[-1]) == (
        True,
    ) * 3


def test_launched_packets_go_to_the_loopback_and_decode_to_the_published_cloud(observer):
    clouds = observer.collect()
    with socket.socket(type=socket.SOCK_DGRAM) as receiver, ThreadPoolExecutor() as pool:
        receiver.bind(("127.0.0.1", 2368))
        heard = pool.submit(listen, receiver)
        with launched("sensor:=vlp16", "packets:=true", "own_clock:=true", "paused:=true"):
            # The clock does not wait for subscribers, and the first cloud is needed.
            assert observer.set_parameter("scene_publisher", "paused", False).successful
            observer.until(lambda: len(clouds) >= 9)
        packets = heard.result()[:226]  # three turns are a whole number of packets
    decoder = vd.StreamDecoder(config())
    decoded = [decoder.decode(1 + k / 754, payload) for k, (_, payload) in enumerate(packets)]
    assert_same_points([scan for scan in (*decoded, decoder.finish()) if scan], clouds[:3])


def test_an_outside_publisher_moves_an_object_of_the_scene_file(observer, tmp_path):
    (tmp_path / "s.yaml").write_text(
        "objects: [{name: rover, shape: box}, {name: cart, shape: box, scale: 2}]"
    )
    node, clouds, x = observer.node, observer.collect(), [5.0]
    tf = TransformBroadcaster(node)
    node.create_timer(
        0.03, lambda: tf.sendTransform(edge("map", "cart", x[0], node.get_clock().now().nanoseconds))
    )
    exact = "sensor:=16x256", "ray_drop:=none", "range_noise:=false", "pose:=0 0 0 0 0 0"
    with launched(*exact, f"scene:={tmp_path}/s.yaml", "tracked:=cart", "left_out:=rover"):
        observer.until(face_is_at(clouds, 4), 60)
        x[0] = 9.0
        observer.until(face_is_at(clouds, 8), 20)
    assert np.ptp(xyz(clouds[-1])[:, 1]) == pytest.approx(2, abs=0.4)
