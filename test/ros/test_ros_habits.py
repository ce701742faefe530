"""What ROS users expect of any package: parameter files, dumps, includes, and word of what goes wrong."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import yaml
from support.ros_harness import PATIENCE, launched, running, seconds, workspace

# isort: split
from rcl_interfaces.srv import DescribeParameters
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan, PointCloud2
from support.ros_messages import SMALL, cube
from visualization_msgs.msg import Marker, MarkerArray

ROOT = Path(__file__).parents[2]
NODES = "scene_publisher", "raycaster", "attenuation_noise", "ray_drop"
PARENT = """
from ament_index_python import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, LogInfo
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration

def include(**arguments):
    file = get_package_share_directory("lidar_sim_ros") + "/launch/sim.launch.py"
    return IncludeLaunchDescription(PythonLaunchDescriptionSource(file), launch_arguments=arguments.items())

def generate_launch_description():
    return LaunchDescription([
        DeclareLaunchArgument("model", default_value="burger"),
        DeclareLaunchArgument("x_pose", default_value="-2.0"),
        DeclareLaunchArgument("params_file", default_value="/nav2/params.yaml"),
        include(namespace="a", sensor="8x128", point_type="labelled", rviz="false"),
        include(namespace="b", sensor="16x256", rviz="false"),
        DeclareLaunchArgument("speed", default_value="parent's own"),
        LogInfo(msg=["kept ", LaunchConfiguration("model"), " and ", LaunchConfiguration("speed")]),
    ])
"""


def ros2(*words):
    """Without the daemon each command discovers the nodes anew, which may take it a few tries."""
    workspace()
    for _ in range(4):
        done = subprocess.run(["ros2", *map(str, words)], capture_output=True, text=True, timeout=PATIENCE)
        if "Node not found" not in done.stderr:
            break
    assert done.returncode == 0, done.stderr
    return done.stdout


def dump(node):
    return ros2("param", "dump", "--no-daemon", "--spin-time", 2, f"/{node}")


def dump_all():
    with ThreadPoolExecutor() as pool:  # each spends most of its time waiting
        return dict(zip(NODES, pool.map(dump, NODES), strict=True))


def test_a_dump_gives_the_same_state_by_load_and_as_a_params_file(observer, tmp_path):
    clouds = observer.collect()
    with launched(SMALL, "weather:=snow", "pose:=1 0 2 0 0 0") as launch:
        observer.more(clouds, 2)
        assert observer.set_parameter("attenuation_noise", "visibility", 60).successful
        assert observer.set_parameter("ray_drop", "organized", True).successful
        dumps = dump_all()
        weather = yaml.safe_load(dumps["attenuation_noise"])["/attenuation_noise"]["ros__parameters"]
        assert (weather["weather"], weather["visibility"], weather["snow"]) == ("custom", 60, 1.5)
        assert observer.set_parameter("attenuation_noise", "weather", "rain").successful
        assert observer.set_parameter("ray_drop", "organized", "").successful
        for node in ("attenuation_noise", "ray_drop"):
            (tmp_path / "one.yaml").write_text(dumps[node])
            ros2("param", "load", "--no-daemon", "--spin-time", 2, f"/{node}", tmp_path / "one.yaml")
            assert dump(node) == dumps[node]
        assert launch.poll() is None
    (tmp_path / "all.yaml").write_text("".join(dumps.values()))
    relaunched = time.time()  # the first launch's clouds are still in the observer's queue
    with launched(f"params_file:={tmp_path}/all.yaml"):
        observer.until(lambda: seconds(clouds[-1]) > relaunched)
        assert clouds[-1].height == 16
        assert dump_all() == dumps


def test_a_copy_of_the_shipped_params_file_works_and_parameters_describe_themselves(observer, tmp_path):
    text = (ROOT / "config/params.yaml").read_text()
    (tmp_path / "p.yaml").write_text(
        text.replace("weather: clear", "weather: fog").replace(": hdl64e", ": 8x128")
    )
    clouds = observer.collect("a/points")
    with launched(f"params_file:={tmp_path}/p.yaml", "namespace:=a", "rain:=3"):
        cloud = observer.more(clouds, 1)[0]
        assert (cloud.header.frame_id, cloud.width <= 1024) == ("a/lidar", True)
        values = [
            observer.get_parameter("a/attenuation_noise", name).double_value
            for name in ("visibility", "rain")
        ]
        assert values == [200, 3]
        names = ["rain", "law", "seed"]
        rain, law, seed = observer.call(
            DescribeParameters, "a/attenuation_noise/describe_parameters", names=names
        ).descriptors
    assert (rain.floating_point_range[0].to_value, rain.read_only, seed.read_only) == (500, False, True)
    assert law.additional_constraints == "One of kim, kruse, huang."


def test_a_node_takes_the_shipped_params_file_by_itself(observer):
    with running(
        "ros2",
        "run",
        "lidar_sim_ros",
        "attenuation_noise",
        "--ros-args",
        "--params-file",
        ROOT / "config/params.yaml",
    ):
        assert observer.get_parameter("attenuation_noise", "visibility").double_value == float("inf")


def test_live_values_survive_a_respawn(observer):
    clouds = observer.collect()
    with launched(SMALL, "weather:=rain") as launch:
        observer.more(clouds, 2)
        assert observer.set_parameter("attenuation_noise", "visibility", 60).successful
        assert observer.set_parameter("ray_drop", "point_type", "labelled").successful
        (simulator,) = psutil.Process(launch.pid).children()
        simulator.kill()
        killed = time.time()
        observer.until(lambda: seconds(clouds[-1]) > killed + 1)
        assert "instance" in [field.name for field in clouds[-1].fields]
        values = [
            observer.get_parameter("attenuation_noise", name).double_value for name in ("visibility", "rain")
        ]
        assert values == [60, 8]


def test_the_launch_is_included_twice_beside_a_parents_own_arguments(observer, tmp_path):
    (tmp_path / "parent.launch.py").write_text(PARENT)
    first, second = (observer.collect(f"{name}/points") for name in "ab")
    with running("ros2", "launch", tmp_path / "parent.launch.py", "model:=waffle") as launch:
        observer.until(lambda: first and second)
    assert [(len(own[0].fields), own[0].header.frame_id) for own in (first, second)] == [
        (11, "a/lidar"),
        (6, "b/lidar"),
    ]
    assert "kept waffle and parent's own" in launch.log()
    assert "no argument" not in launch.log()


@pytest.mark.parametrize("file", ["sim.launch.py", "augment.launch.py"])
def test_each_argument_describes_itself(file):
    shown = ros2("launch", "lidar_sim_ros", file, "--show-args")
    assert "mm/h" in shown
    assert "docs/" not in shown
    assert "no description" not in shown


def test_an_overloaded_simulator_skips_to_the_newest_sweep_and_says_so_once(observer):
    """No CPU casts nine rays a beam for this sensor at 100 Hz on one thread."""
    ages = []
    observer.node.create_subscription(
        PointCloud2, "points", lambda m: ages.append(time.time() - seconds(m)), 50
    )
    with launched("sensor:=32x1024", "rate:=100", "beam_rays:=9", "threads:=1") as launch:
        observer.until(lambda: "cannot keep up" in launch.log())
        later = observer.more(ages, 40)[10:]
    assert sorted(later)[len(later) // 2] < 1
    assert (launch.log().count("[WARN]"), launch.log().count("cannot keep up")) == (1, 1)


def test_a_stalled_stage_does_not_work_through_its_backlog(observer):
    clouds = observer.collect()
    with launched(SMALL, "composed:=false") as launch:
        observer.more(clouds, 5)
        (stage,) = (p for p in psutil.Process(launch.pid).children() if "attenuation" in p.name())
        stage.send_signal(signal.SIGSTOP)
        observer.wait(1.8)
        resumed = time.time()
        stage.send_signal(signal.SIGCONT)
        stamps = [seconds(cloud) for cloud in observer.more(clouds, 10)]
    assert sum(stamp < resumed - 0.5 for stamp in stamps) <= 3
    assert "[attenuation_noise]: the CPU cannot keep up" in launch.log()


def test_a_silent_or_mistyped_input_is_reported_and_a_working_one_draws_no_warning(observer):
    node = observer.node
    node.create_publisher(LaserScan, "wrong", 1)
    good = node.create_publisher(PointCloud2, "good", qos_profile_sensor_data)
    node.create_timer(0.1, lambda: good.publish(PointCloud2()))
    passed = observer.collect("b/out")

    def augmenting(namespace, topic):
        arguments = f"namespace:={namespace}", f"input:={topic}", "output:=out"
        return running("ros2", "launch", "lidar_sim_ros", "augment.launch.py", *arguments)

    with augmenting("a", "/wrong") as mistaken, augmenting("b", "/good") as working:
        observer.until(lambda: passed and "no clouds arrive on /wrong" in mistaken.log())
    assert "published as sensor_msgs/msg/LaserScan" in mistaken.log()
    assert "/good" in mistaken.log()
    assert "[WARN]" not in working.log()


def test_another_node_can_change_the_shared_scene_without_a_qos_warning(observer, capfd):
    clouds = observer.collect()
    scene = observer.node.create_publisher(MarkerArray, "scene", 10)
    with launched(SMALL, "pose:=0 0 1 0 0 0", "ray_drop:=none") as launch:
        observer.until(lambda: clouds and scene.get_subscription_count())
        before = clouds[-1].width
        scene.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL), cube(9.0)]))
        observer.until(lambda: 0 < clouds[-1].width < before / 10, 20)
    assert "[WARN]" not in launch.log()
    assert "QoS" not in capfd.readouterr().err


def test_a_missing_ros_package_is_named_with_its_command(tmp_path):
    (tmp_path / "package.xml").write_text(
        "<package><exec_depend>rclpy</exec_depend><exec_depend>no_such_msgs</exec_depend></package>"
    )
    command = [sys.executable, "-m", "lidar_sim_ros.nodes.requirements"]
    environment = os.environ | {"ROS_DISTRO": "jazzy"}
    done = subprocess.run(
        [*command, tmp_path / "package.xml"], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.split("\n")[-2].strip()) == (
        1,
        "sudo apt install ros-jazzy-no-such-msgs",
    )
    assert subprocess.run([*command, ROOT / "package.xml"]).returncode == 0
