"""The launched nodes stay up through other people's faults, and say each once."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from rosbags.highlevel import AnyReader
from support.ros_harness import PATIENCE, launched, read_points, running, seconds, xyz
from support.ros_messages import BARE, LATCHED, SMALL, cube, edge, wall_marker

# isort: split
from nav_msgs.msg import Odometry
from tf2_ros import StaticTransformBroadcaster, TransformBroadcaster
from visualization_msgs.msg import Marker, MarkerArray

LISTENER = """
import rclpy, sensor_msgs.msg
rclpy.init()
node = rclpy.create_node("listener")
node.create_subscription(sensor_msgs.msg.PointCloud2, "points", lambda _: print("heard"), 100, raw=True)
try:
    rclpy.spin(node)
except (KeyboardInterrupt, Exception):
    pass
"""


def process_of(launch, ending):
    (found,) = (
        p
        for p in psutil.Process(launch.pid).children()
        if any(word.endswith(ending) for word in p.cmdline()[:3])
    )
    return found


@pytest.mark.parametrize("source", ["tf", "odometry"])
def test_no_cloud_comes_before_the_first_pose_or_from_within_a_pause(observer, source):
    node, clouds, state = observer.node, observer.collect(), {"posing": False, "x": 0.0}
    node.create_publisher(MarkerArray, "scene", LATCHED).publish(MarkerArray(markers=[wall_marker(10.0)]))
    StaticTransformBroadcaster(node).sendTransform(edge("base", "lidar"))
    tf, odometry = TransformBroadcaster(node), node.create_publisher(Odometry, "truth", 100)

    def tick():
        moved = edge("map", "base", state["x"], node.get_clock().now().nanoseconds)
        message = Odometry(header=moved.header, child_frame_id="base")
        message.pose.pose.position.x = state["x"] if state["posing"] else float("nan")
        if source == "odometry":
            odometry.publish(message)
        elif state["posing"]:
            tf.sendTransform(moved)

    node.create_timer(0.02, tick)
    with launched(*BARE, *["odometry_topic:=truth"] * (source == "odometry")) as launch:
        observer.until(lambda: "no scans without the pose" in launch.log())
        assert not clouds
        state["posing"] = True
        observer.more(clouds, 25)
        state["posing"], paused = False, time.time()
        observer.wait(1.2)
        state.update(posing=True, x=5.0)
        resumed = time.time()
        observer.more(clouds, 5)
    assert [seconds(cloud) for cloud in clouds if paused - 0.1 < seconds(cloud) < resumed] == []
    for cloud in clouds:
        np.testing.assert_allclose(xyz(cloud)[:, 0], 10 if seconds(cloud) < paused else 5, atol=1e-3)
    assert launch.log().count("a pause in the poses") == launch.log().count("no scans without the pose") == 1
    assert ("no usable Odometry message has come on /truth" in launch.log()) == (source == "odometry")
    assert launch.log().count("odometry is ignored") == (source == "odometry")


def test_an_empty_scene_gives_empty_clouds_and_odd_markers_are_named_once(observer):
    node, clouds = observer.node, observer.collect()
    StaticTransformBroadcaster(node).sendTransform(edge("map", "lidar"))
    (scene := node.create_publisher(MarkerArray, "scene", LATCHED)).publish(MarkerArray())
    odd = [
        cube(float("nan"), id=1),
        cube(1e300, id=2),
        cube(5.0, id=3),
        cube(5.0, id=4),
        cube(5.0, "//", id=5),
    ]
    odd[2].type, odd[2].mesh_resource = Marker.MESH_RESOURCE, "file:///" + "x" * 5000
    odd[3].type = 99
    with launched(*BARE) as launch:
        assert observer.more(clouds, 3)[-1].width == 0
        for _ in range(3):
            scene.publish(MarkerArray(markers=[*odd, cube(9.0)]))
            observer.more(clouds, 5)
        observer.until(lambda: clouds[-1].width)
    assert xyz(clouds[-1])[:, 0].min() == pytest.approx(8, abs=1e-3)
    assert [launch.log().count(f"marker /{k} is ignored") for k in range(1, 5)] == [1] * 4


def test_a_stalled_subscriber_costs_the_others_no_scan(observer):
    clouds = observer.collect()
    with launched(), running(sys.executable, "-c", LISTENER) as listener:
        observer.until(lambda: "heard" in listener.log())
        listener.send_signal(signal.SIGSTOP)
        try:
            stamps = [seconds(cloud) for cloud in observer.more(clouds, 60)]
        finally:
            listener.send_signal(signal.SIGCONT)
        heard = listener.log().count("heard")
        observer.until(lambda: listener.log().count("heard") > heard + 5)
    np.testing.assert_allclose(np.diff(stamps), 0.1, atol=1e-5)


def test_each_killed_node_starts_again_and_the_clouds_go_on(observer):
    clouds = observer.collect()
    with launched(SMALL, "composed:=false", "point_type:=labelled") as launch:
        for name in ("raycaster", "attenuation_noise", "ray_drop", "scene_publisher"):
            observer.more(clouds, 3)
            process_of(launch, f"/{name}").kill()
            killed = time.time()
            observer.until(lambda killed=killed: seconds(clouds[-1]) > killed + 1)
            assert {10, 40, 50} <= set(read_points(clouds[-1])["label"].tolist())
        assert launch.poll() is None
    assert launch.log().count("process has died") == 4


def test_the_simulator_outlives_its_recorder(observer, tmp_path):
    clouds = observer.collect()
    with launched(SMALL, f"record:={tmp_path}/bag") as launch:
        observer.until(lambda: len(clouds) > 20 and "Subscribed to topic '/points'" in launch.log())
        observer.more(clouds, 10)
        process_of(launch, "bag").terminate()
        observer.until(lambda: "RECORDING HAS STOPPED" in launch.log())
        observer.more(clouds, 10)
    with AnyReader([tmp_path / "bag"]) as reader:
        assert reader.topics["/points"].msgcount > 3


def test_a_launch_that_fails_leaves_no_bag_to_block_the_next(tmp_path):
    with launched("scene:=missing.world", f"record:={tmp_path}/bag") as launch:
        assert launch.wait(PATIENCE) != 0
    assert list(tmp_path.iterdir()) == []


def test_a_filling_disk_closes_the_bag_whole_and_the_simulator_runs_on(observer, tmp_path):
    clouds, mount = observer.collect(), f"mount -t tmpfs -o size=210m none {tmp_path}"
    own_mounts = "unshare", "--map-root-user", "--mount", "sh", "-ec"
    if subprocess.run([*own_mounts, mount]).returncode:
        pytest.skip("this user cannot mount a small disk")
    command = f"ros2 launch lidar_sim_ros sim.launch.py rviz:=false sensor:=vlp16 record:={tmp_path}/bag"
    with running(*own_mounts, f"{mount}; exec {command}") as launch:
        observer.until(lambda: "STOPPED, as the disk is nearly full" in launch.log())
        observer.more(clouds, 10)
        with AnyReader([Path(f"/proc/{launch.pid}/root{tmp_path}/bag")]) as reader:
            assert len(list(reader.messages(reader.topics["/points"].connections))) > 20
    assert launch.log().count("STOPPED") == 1
