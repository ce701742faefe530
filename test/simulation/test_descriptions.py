"""A robot's description gives its sensors, its frames and its wheels."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import yaml
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from support.bags import read_bag, tf_pose
from support.robots import cart, lidar_tag
from support.sdf_files import write

from lidar_sim_ros import InputError, Scene, Sensor, Simulation, Simulator, pose_from_rpy
from lidar_sim_ros.io.clouds.points import pack_points
from lidar_sim_ros.io.messages.livox import _DEFINITION, CUSTOM_POINTS, LIVOX_PACKAGE, encode_livox

# The inside of a room whose walls are 3 m from the origin.
ROOM = "objects: [{name: wall, shape: box, scale: [6, 6, 3], pose: [0, 0, 1.5, 0, 0, 0]}]"
VERTICAL = "<vertical><samples>4</samples><min_angle>-0.1</min_angle><max_angle>0.2</max_angle></vertical>"
IMU = """<gazebo reference="left"/><link name="imu_link"/>
<joint name="i" type="fixed"><parent link="base_link"/><child link="imu_link"/>
  <origin rpy="3.14159265 0 0"/></joint>
<gazebo reference="imu_link"><sensor name="i" type="imu"/></gazebo>"""
SDF = f"""<sdf version="1.9"><model name="cart"><pose>5 5 5 0 0 0</pose>
  <link name="base_link"><pose>0 0 0.1 0 0 0</pose>
    <collision name="c"><geometry><box><size>0.6 0.4 0.2</size></box></geometry></collision></link>
  <model name="head"><pose>0.1 0 0 0 0 0</pose>
    <link name="laser_link">{lidar_tag(more="<pose>0 0 0.4 0 0 0</pose>")}</link></model>
  <joint name="j" type="fixed"><parent>base_link</parent><child>head::laser_link</child></joint>
</model></sdf>"""


@pytest.fixture
def bag(cli):
    """Runs a robot in the room, and gives its bag."""
    Path("room.yaml").write_text(ROOM)

    def run(description, *words):
        cli(
            "run",
            "--scene",
            "room.yaml",
            "--robot-description",
            description,
            *words,
            "-o",
            "b",
            "--overwrite",
        )
        return read_bag("b")

    return run


def edges(topics):
    messages = topics["/tf_static"] + topics["/tf"]
    return {
        (edge.header.frame_id, edge.child_frame_id) for message in messages for edge in message.transforms
    }


@pytest.mark.parametrize("description", [cart(), SDF], ids=["urdf", "sdf"])
def test_a_tag_gives_its_scan_in_its_frame_on_a_robot_that_stands_on_the_floor(bag, description):
    topics = bag(description, "--duration", 2)
    scans = topics["/scan"]
    first = scans[0]
    assert (len(scans), first.header.frame_id, len(first.ranges)) == (10, "laser_link", 360)
    limits = first.angle_min, first.angle_max, first.range_min, first.range_max, first.scan_time
    np.testing.assert_allclose(limits, (-1.5, 2, 0.12, 12, 0.2), rtol=1e-6)
    angle = np.linspace(-1.5, 2, 360)
    with np.errstate(divide="ignore"):
        exact = np.minimum(
            (3 - 0.1 * np.sign(np.cos(angle))) / np.abs(np.cos(angle)), 3 / np.abs(np.sin(angle))
        )
    errors = np.array([scan.ranges for scan in scans]) - exact
    assert np.isnan(errors).mean() < 0.01
    assert (np.nanmean(errors), np.nanstd(errors)) == pytest.approx((0, 0.02), abs=0.002)
    np.testing.assert_allclose(tf_pose(topics, "laser_link", [1.5])[0], [(0.1, 0, 0.4)], atol=1e-6)
    np.testing.assert_allclose(tf_pose(topics, "base_footprint", [1.5])[0], [(0, 0, 0)], atol=1e-6)


@pytest.mark.parametrize(
    ("more", "vertical", "topic", "frame", "kind"),
    [
        ("<topic>/front/scan</topic><gz_frame_id>eye</gz_frame_id>", "", "/front/scan", "eye", "LaserScan"),
        ("<topic>cloud</topic>", VERTICAL, "/cloud", "laser_link", "PointCloud2"),
        (
            "<plugin filename='libgazebo_ros_ray_sensor.so'><ros><namespace>/a</namespace>"
            "<remapping>~/out:=b</remapping></ros><output_type>sensor_msgs/LaserScan</output_type></plugin>",
            VERTICAL,
            "/a/b",
            "laser_link",
            "LaserScan",
        ),
        (
            "<plugin filename='libgazebo_ros_velodyne_laser.so'><topicName>/velodyne_points</topicName>"
            "<frameName>/velodyne</frameName></plugin>",
            VERTICAL,
            "/velodyne_points",
            "velodyne",
            "PointCloud2",
        ),
    ],
    ids=["gz", "gz cloud", "classic", "velodyne"],
)
def test_each_of_gazebos_ways_to_name_a_topic_and_a_frame(bag, more, vertical, topic, frame, kind):
    topics = bag(cart(lidar_tag(more=more, vertical=vertical)), "--frames", 1)
    (message,) = topics[topic]
    assert (message.header.frame_id, type(message).__name__.endswith(kind)) == (frame, True)
    np.testing.assert_allclose(tf_pose(topics, frame, [1])[0], [(0.1, 0, 0.4)], atol=1e-6)


def test_several_tags_are_several_sensors_unless_one_is_named(bag):
    tags = (
        lidar_tag("a-1")
        + lidar_tag("b", kind="ray", rate=20, vertical=VERTICAL)
        + lidar_tag("cliff", reach=0.1)
    )
    topics = bag(cart(tags), "--duration", 1)
    assert [len(topics[name]) for name in ("/a_1/scan", "/a_1/points", "/b/points")] == [5, 5, 20]
    assert topics["/b/points"][0].header.frame_id == "b_frame"
    named = bag(cart(tags), "--duration", 1, "--sensor", "4x100", "--sensor-frame", "laser_link")
    assert [name for name in named if name.endswith(("points", "scan"))] == ["/points"]

    simulation = Simulation(Scene.load("room.yaml"))
    robot = simulation.add_robot("rover", cart(tags))
    robot.add_sensor("rear", Sensor.preset("scanner2d"), mount=pose_from_rpy(-0.3, 0, 0.2))
    scans = simulation.run(0.2)
    assert {name: len(made) for name, made in scans.items()} == {
        "rover/a-1": 1,
        "rover/b": 4,
        "rover/rear": 2,
    }
    np.testing.assert_allclose(robot.sensors["b"].sensor.head.elevation, (0.2, 0.1, 0, -0.1), atol=1e-9)
    robot.add_sensor("own", Sensor.preset("scanner2d"), link="laser_link")
    assert list(robot.sensors) == ["b", "rear", "own"]


def test_a_scenario_and_python_give_the_same_scans_of_a_tag(tmp_path):
    write(tmp_path / "room.yaml", ROOM)
    write(tmp_path / "cart.urdf", cart())
    robots = {"rover": {"robot_description": "cart.urdf", "base_pose": [1, 0, 0, 0, 0, 1]}}
    loaded = Simulation.load(
        write(tmp_path / "s.yaml", yaml.safe_dump({"scene": "room.yaml", "robots": robots}))
    )
    built = Simulation(Scene.load(tmp_path / "room.yaml"))
    built.add_robot("rover", tmp_path / "cart.urdf", pose=pose_from_rpy(1, yaw=1))
    one, other = (simulation.run(0.2)["rover/laser"][0] for simulation in (loaded, built))
    np.testing.assert_array_equal(one.range, other.range)


def test_xacro_takes_arguments_and_finds_the_packages_of_a_plain_clone(tmp_path):
    for folder, name in (("src/bot-main/description", "bot"), ("src/vendor/eyes", "eyes_description")):
        write(tmp_path / folder / "package.xml", f"<package><name>{name}</name></package>")
    (tmp_path / "src/bot-main/.git").mkdir()
    write(tmp_path / "src/vendor/eyes/eye.obj", "v 0 0 0\nv 1 0 0\nv 0 0 1\nf 1 2 3\n")
    macro = f"""<robot xmlns:xacro="x"><xacro:macro name="eye" params="rate">
      <link name="base_link"><visual>
        <geometry><mesh filename="package://eyes_description/eye.obj"/></geometry></visual></link>
      <gazebo reference="base_link">{lidar_tag(rate="${rate * 2}")}</gazebo></xacro:macro></robot>"""
    write(tmp_path / "src/vendor/eyes/eye.xacro", macro)
    text = """<robot name="bot" xmlns:xacro="x"><xacro:arg name="rate" default="2"/>
      <xacro:include filename="$(find eyes_description)/eye.xacro"/><xacro:eye rate="$(arg rate)"/>
      <gazebo><plugin><parameters>$(find not_here)/a.yaml</parameters></plugin></gazebo></robot>"""
    file = write(tmp_path / "src/bot-main/description/urdf/bot.urdf.xacro", text)

    def rate(**options):
        return Simulation(Scene()).add_robot("r", file, **options).sensors["laser"].sensor.datasheet.rate

    assert (rate(), rate(arguments={"rate": 7})) == (4, 14)
    with pytest.raises(InputError, match="unknown xacro argument 'rates': did you mean 'rate'"):
        rate(arguments={"rates": 7})
    file.write_text(text.replace("<xacro:eye", "<eye"))  # as velodyne_description calls its macros
    assert rate() == 4
    file.write_text(text.replace("eyes_description", "ears"))
    with pytest.raises(InputError, match="cannot find the ROS package ears"):
        rate()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("<max_angle>2<", "<max_angle>180<", "must be radians"),
        ("<samples>360<", "<samples>1e9<", "rays"),
        ("<max>12</max>", "", "no <range><max>"),
        ("<update_rate>5<", "<update_rate>fast<", "update_rate"),
    ],
)
def test_a_bad_tag_is_named_and_leaves_no_robot(old, new, cause):
    simulation = Simulation(Scene())
    with pytest.raises(InputError, match=f"sensor 'laser'.*{cause}"):
        simulation.add_robot("r", cart().replace(old, new))
    assert not simulation.robots


def test_links_and_their_sensors_follow_the_joints(tmp_path):
    description = cart().replace(
        'name="mast" type="fixed">', 'name="mast" type="revolute"><axis xyz="0 0 1"/>'
    )
    simulation = Simulation(Scene.load(write(tmp_path / "room.yaml", ROOM)))
    robot = simulation.add_robot("r", description)
    robot.set_joints({"mast": 0.5})
    (scan,) = simulation.run(0.2)["r/laser"]
    np.testing.assert_allclose(scan.pose, pose_from_rpy(0.1, 0, 0.4, yaw=0.5), atol=1e-9)
    with pytest.raises(InputError, match="unknown moving joint 'most'"):
        robot.set_joints({"most": 1})


def drive(cli, description, **keys):
    """The bag of a robot that drives a quarter of a circle of 2 m."""
    Path("floor.yaml").write_text("objects: [{shape: box, scale: [20, 20, 1], pose: [0, 0, -0.5, 0, 0, 0]}]")
    robot = {"robot_description": description, "velocity": [np.pi / 2, 0, 0, 0, 0, np.pi / 4]} | keys
    Path("s.yaml").write_text(yaml.safe_dump({"scene": "floor.yaml", "robots": {"r": robot}}))
    cli("run", "--scenario", "s.yaml", "--duration", 2, "-o", "b", "--overwrite")
    return read_bag("b")


def at_three_seconds(messages):
    return next(m for m in messages if (m.header.stamp.sec, m.header.stamp.nanosec) == (3, 0))


def position(odometry):
    return [getattr(odometry.pose.pose.position, axis) for axis in "xyz"]


def test_wheels_odometry_and_frames_are_as_nav2_and_robot_state_publisher_expect(cli):
    footprint = """<link name="base_footprint"/><joint name="f" type="fixed"><parent link="base_footprint"/>
      <child link="base_link"/><origin xyz="0 0 0.1"/></joint>"""
    topics = drive(cli, cart(extra=footprint))
    chain = ["map", "r/odom", "r/base_footprint", "r/base_link", "r/left"]
    assert set(pairwise(chain)) <= edges(topics)
    assert len({child for _, child in edges(topics)}) == len(edges(topics))  # each has one parent
    odometry = at_three_seconds(topics["/r/odom"])
    assert (odometry.header.frame_id, odometry.child_frame_id) == ("r/odom", "r/base_footprint")
    np.testing.assert_allclose(position(odometry), (2, 2, 0), atol=1e-6)
    wheels = at_three_seconds(topics["/r/joint_states"])
    assert wheels.name == ["left_wheel", "right_wheel"]
    np.testing.assert_allclose(wheels.position, np.array([1.85, 2.15]) * np.pi / 2 / 0.1, rtol=1e-3)
    np.testing.assert_allclose(wheels.velocity, wheels.position / 2, rtol=1e-3)


def test_the_odometry_drifts_and_the_truth_does_not(cli):
    topics = drive(cli, cart(), odometry_distance_error=0.1, odometry_turn_error=1)
    np.testing.assert_allclose(position(at_three_seconds(topics["/r/odom"])), (0, 2.2, 0), atol=0.03)
    np.testing.assert_allclose(
        position(at_three_seconds(topics["/r/ground_truth/odom"])), (2, 2, 0.1), atol=1e-6
    )
    np.testing.assert_allclose(tf_pose(topics, "r/base_link", [3])[0], [(2, 2, 0.1)], atol=1e-6)
    noisy = [position(at_three_seconds(drive(cli, cart(), odometry_noise=0.05)["/r/odom"])) for _ in range(2)]
    assert noisy[0] == noisy[1]
    assert 0.01 < np.linalg.norm(np.subtract(noisy[0], (2, 2, 0))) < 0.6


def test_the_imu_has_its_own_mount_noise_and_bias(cli):
    def readings(topics):
        vectors = [(m.angular_velocity, m.linear_acceleration) for m in topics["/r/imu"]]
        return np.array([[getattr(v, axis) for v in pair for axis in "xyz"] for pair in vectors])

    rate = np.pi / 4
    upside_down = drive(cli, cart(extra=IMU))
    assert upside_down["/r/imu"][0].header.frame_id == "r/imu_link"
    np.testing.assert_allclose(readings(upside_down)[9], (0, 0, -rate, 0, -2 * rate**2, -9.80665), atol=1e-4)
    errors = {"gyro_noise": 0.01, "accelerometer_noise": 0.1, "gyro_bias": [0.2, 0, 0]}
    noisy = readings(drive(cli, cart(), imu_mount=[0, 1, 0, 0, 0, 0], **errors))
    np.testing.assert_allclose(noisy.mean(axis=0), (0.2, 0, rate, 0, rate**2, 9.80665), atol=0.02)
    np.testing.assert_allclose(noisy.std(axis=0), np.repeat([0.01, 0.1], 3), rtol=0.15)


def test_a_robot_without_a_place_steps_out_of_what_stands_at_the_origin(bag):
    Path("room.yaml").write_text(ROOM.replace("}]", "}, {shape: box, scale: [1, 1, 0.5]}]"))
    topics = bag(cart(), "--frames", 1)
    x, y, z = position(topics["/ground_truth/odom"][0])
    assert (0.8 < np.hypot(x, y) < 1.6, z) == (True, pytest.approx(0.1))


@pytest.mark.parametrize("frame", ["", "livox", "livox_frame"])
def test_a_custom_msg_is_read_by_another_decoder(frame):
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(get_types_from_msg(_DEFINITION.format(package=LIVOX_PACKAGE), CUSTOM_POINTS.kind))
    sensor = Sensor.preset("mid360").at_rate(100)
    points = pack_points(Simulator(Scene.street(), sensor).scan(pose_from_rpy(z=1)))
    message = store.deserialize_cdr(encode_livox(points, 5_000_000_007, frame), CUSTOM_POINTS.kind)
    assert (message.header.frame_id, message.timebase, message.point_num) == (
        frame,
        5_000_000_007,
        len(points),
    )
    read = [(p.y, p.offset_time / 1e9, p.line, p.reflectivity) for p in message.points]
    np.testing.assert_allclose(
        read, np.c_[points["y"], points["time"], points["ring"], points["intensity"].round()], atol=1e-8
    )


def test_names_that_clash_with_the_simulators_own(bag, caplog):
    bolted = """<link name="odom"/>
      <joint name="o" type="planar"><parent link="odom"/><child link="base_link"/></joint>"""
    topics = bag(cart(lidar_tag(more="<gz_frame_id>map</gz_frame_id>"), extra=bolted), "--frames", 1)
    assert {("odom", "base_link"), ("laser_link", "laser_frame")} <= edges(topics)
    with pytest.raises(SystemExit, match="the topic 'odom'"):
        bag(cart(lidar_tag(more="<topic>odom</topic>")))
    Simulation(Scene()).add_robot("r", cart().replace('reference="laser_link"', 'reference="lazer"'))
    assert "'lazer'> names no link" in caplog.text


def test_a_tags_laser_scan_is_taken_at_once_and_stamped_when_it_comes(bag):
    scans = bag(cart(), "--duration", 0.4)["/scan"]
    assert [(scan.header.stamp.nanosec, scan.time_increment) for scan in scans] == [(2e8, 0), (4e8, 0)]

    simulation = Simulation(Scene.load("room.yaml"))
    robot = simulation.add_robot("rover", cart())
    robot.command(linear=(1, 0, 0), angular=(0, 0, 2))
    (scans,) = simulation.run(1).values()
    at_the_end = robot.pose @ pose_from_rpy(0.1, 0, 0.3)
    points = scans[-1].points()[:, :3] @ at_the_end[:3, :3].T + at_the_end[:3, 3]
    np.testing.assert_allclose(np.abs(points[:, :2]).max(axis=1), 3, atol=0.1)
