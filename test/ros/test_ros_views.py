"""What rviz is given: a view that fits the launch or the bag, the robot's shape, and classes as colours."""

import os
from pathlib import Path

import numpy as np
import pytest
import yaml
from support.robots import cart, lidar_tag
from support.ros_harness import launched, running, seconds, xyz
from support.ros_messages import LATCHED

# isort: split
from ament_index_python.packages import get_packages_with_prefixes
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.time import Time
from sensor_msgs_py.point_cloud2 import read_points
from std_srvs.srv import Trigger
from tf2_ros import Buffer, TransformListener
from visualization_msgs.msg import MarkerArray

from lidar_sim_ros.core.labels import COLOURS, Label
from lidar_sim_ros.nodes.bag_contents import read_contents
from lidar_sim_ros.nodes.rviz_view import ShownSensor, own_view

SHIPPED = Path(__file__).parents[2] / "config" / "sim.rviz"
ROOM = "objects: [{name: wall, shape: box, scale: [6, 6, 3], pose: [0, 0, 1.5, 0, 0, 0]}]"
REAR = ShownSensor("", "rear/lidar", "points", "")


def manager_of(view):
    return yaml.safe_load(view.read_text())["Visualization Manager"]


def shown_topics(view):
    return {each["Topic"]["Value"]: each for each in manager_of(view)["Displays"] if each["Enabled"]}


def test_a_saved_view_is_opened_again(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    view = own_view(SHIPPED, [REAR], [""], tmp_path)
    assert manager_of(view)["Views"]["Current"]["Target Frame"] == "rear/lidar"
    assert view.is_relative_to(tmp_path / ".rviz2")
    view.write_text("saved by rviz")
    assert own_view(SHIPPED, [REAR], [""], tmp_path).read_text() == "saved by rviz"
    assert own_view(SHIPPED, [REAR._replace(channel="reflectivity")], [""], tmp_path) != view


def test_a_home_that_cannot_be_written_still_gets_a_fitting_view(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", os.devnull)
    view = own_view(SHIPPED, [REAR._replace(scan="a/scan", is_planar=True)], ["a"], tmp_path)
    assert set(shown_topics(view)) == {"a/scan", "a/contacts", "robot_markers", "ground_truth/box_markers"}
    assert "a/initialpose" in [tool.get("Topic", {}).get("Value") for tool in manager_of(view)["Tools"]]


@pytest.mark.skipif("rviz2" not in get_packages_with_prefixes(), reason="rviz2 is not installed")
def test_every_display_of_a_launch_has_its_topic_and_classes_have_their_colours(observer, tmp_path):
    clouds = observer.collect()
    classes = observer.collect("ground_truth/classes")
    outputs = "sensor:=16x256", "point_type:=labelled", "images:=true", "laser_scan:=true"
    # Without a screen rviz2 ends at once, but by then its view has been written.
    with launched(*outputs, "rviz:=true", HOME=str(tmp_path), DISPLAY=""):
        coloured = observer.more(classes, 5)[-1]
        observer.more(clouds, 2)
        (view,) = tmp_path.glob(".rviz2/lidar_sim_ros/*.rviz")
        topics = [each["Topic"]["Value"] for each in manager_of(view)["Displays"] if "Topic" in each]
        assert {"scan", "range_image", "points_ideal"} < set(topics)
        assert [topic for topic in topics if not observer.node.count_publishers(f"/{topic}")] == []
    (labelled,) = (cloud for cloud in clouds if seconds(cloud) == seconds(coloured))
    np.testing.assert_array_equal(xyz(coloured), xyz(labelled))
    expected = [COLOURS[Label(label)] for label in read_points(labelled)["label"]]
    assert read_points(coloured)["rgb"].view("<u4").tolist() == expected


def test_each_class_has_a_colour_of_its_own():
    assert len({COLOURS[label] for label in Label}) == len(Label)


def test_a_paused_launch_shows_its_robot_where_it_stands(observer, tmp_path):
    (tmp_path / "room.yaml").write_text(ROOM)
    (tmp_path / "cart.urdf").write_text(cart(lidar_tag()))
    arguments = f"robot_description:={tmp_path}/cart.urdf", f"scene:={tmp_path}/room.yaml"
    shapes = observer.collect("robot_markers", MarkerArray, LATCHED)
    with launched(*arguments, "base_pose:=1 0 0 0 0 0", "own_clock:=true", "paused:=true"):
        observer.until(lambda: shapes)
        markers = shapes[0].markers
        assert {(marker.header.frame_id, marker.frame_locked) for marker in markers} == {("base_link", True)}
        assert max(
            marker.pose.position.x + p.x for marker in markers for p in marker.points
        ) == pytest.approx(0.3)

        def is_at(x):
            tf = Buffer()  # as that of a viewer which has just opened
            listener = TransformListener(tf, observer.node)
            observer.until(
                lambda: (
                    tf.can_transform("map", "base_link", Time())
                    and tf.lookup_transform("map", "base_link", Time()).transform.translation.x
                    == pytest.approx(x)
                )
            )
            listener.unregister()
            return True

        assert is_at(1)
        publisher = observer.node.create_publisher(PoseWithCovarianceStamped, "initialpose", 1)
        observer.until(publisher.get_subscription_count)
        for x in (-1.0, 2.0):  # before the first step, and after it
            pose = PoseWithCovarianceStamped()
            pose.header.frame_id = "map"
            pose.pose.pose.position.x = x
            publisher.publish(pose)
            assert is_at(x)
            assert observer.call(Trigger, "scene_publisher/step").success


def test_a_bags_view_fits_its_sensors(cli):
    cli("run", "--sensor", "16x256", "--point-type", "ouster", "--frames", 2, "-o", "bag")
    contents = read_contents(Path("bag"))
    (sensor,) = contents.sensors
    assert (sensor.cloud, sensor.frame, sensor.channel) == ("/points", "os_lidar", "reflectivity")
    assert 30 < sensor.brightest < 255
    assert (contents.fixed_frame, contents.has_clock) == ("map", False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["bag:=nowhere"], "nowhere does not exist"),
        (["bag:=."], "is not a ROS 2 bag"),
        (["bag:=.", "rate:=0"], "rate must be a number over 0"),
        (["bag:=.", "rviz_config:=lost.rviz"], "there is no file lost.rviz"),
    ],
)
def test_viewing_what_is_not_there_names_the_cause(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with running("ros2", "launch", "lidar_sim_ros", "view.launch.py", *arguments) as launch:
        assert launch.wait(60)
        assert cause in launch.log()
