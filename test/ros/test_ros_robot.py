"""A described robot in a launch: its scan, its commands, its contacts and its joints."""

import numpy as np
import pytest
from support.robots import cart, lidar_tag
from support.ros_harness import launched

# isort: split
from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from sensor_msgs.msg import JointState, LaserScan
from std_msgs.msg import String
from tf2_ros import Buffer, StaticTransformBroadcaster, TransformListener
from visualization_msgs.msg import MarkerArray

ROOM = "objects: [{name: wall, shape: box, scale: [6, 6, 3], pose: [0, 0, 1.5, 0, 0, 0]}]"
LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
CART = cart(lidar_tag(more="<topic>front/scan</topic>", rate=20))


@pytest.fixture
def room(tmp_path):
    (tmp_path / "room.yaml").write_text(ROOM)
    return f"scene:={tmp_path}/room.yaml"


def ahead(scan):
    """The range straight ahead."""
    middle = round(-scan.angle_min / scan.angle_increment)
    return np.nanmedian(scan.ranges[middle - 5 : middle + 6])


def send(observer, topic, message):
    publisher = observer.node.create_publisher(type(message), topic, 10)
    observer.until(publisher.get_subscription_count)
    observer.wait(0.3)
    publisher.publish(message)
    return publisher


def test_a_robot_drives_into_a_wall_by_either_kind_of_command(observer, room, tmp_path):
    panning = CART.replace('name="mast" type="fixed">', 'name="mast" type="revolute"><axis xyz="0 0 1"/>')
    (tmp_path / "cart.urdf").write_text(panning)
    scans = observer.collect("front/scan", LaserScan)
    odometry = observer.collect("odom", Odometry)
    contacts = observer.collect("contacts", MarkerArray, LATCHED)
    joints = observer.collect("joint_states", JointState)
    tf = Buffer()
    TransformListener(tf, observer.node)
    arguments = f"robot_description:={tmp_path}/cart.urdf", "base_pose:=1 0 0 0 0 0", "publish_map_tf:=false"
    with launched(room, *arguments):
        assert ahead(observer.more(scans, 3)[-1]) == pytest.approx(1.9, abs=0.03)
        stamped = TwistStamped()
        stamped.twist.linear.x = 2.0
        publisher = send(observer, "cmd_vel", stamped)
        observer.until(lambda: contacts)
        (marker,) = contacts[0].markers
        assert (marker.text, marker.pose.position.x) == ("wall", pytest.approx(3))
        assert observer.more(odometry, 9)[-1].pose.pose.position.x == pytest.approx(2.697, abs=0.002)
        np.testing.assert_allclose(observer.more(joints, 2)[-1].position, 16.97, atol=0.02)

        observer.node.destroy_publisher(publisher)
        back = Twist()
        back.linear.x = -0.5
        send(observer, "cmd_vel", back)
        observer.until(lambda: odometry[-1].pose.pose.position.x < 2.6)

        # A localiser gets no jump in its odometry.
        start = PoseWithCovarianceStamped()
        start.header.frame_id = "map"
        start.pose.pose.position.x = -2.0
        send(observer, "initialpose", start)
        observer.until(lambda: ahead(scans[-1]) == pytest.approx(4.9, abs=0.03))
        assert np.abs(np.diff([message.pose.pose.position.x for message in odometry])).max() < 0.3

        send(observer, "joint_states", JointState(name=["mast", "another"], position=[np.pi / 2, 1]))
        observer.until(lambda: ahead(scans[-1]) == pytest.approx(3, abs=0.03))
        observer.wait(0.2)
        head = tf.lookup_transform("base_footprint", "laser_link", Time()).transform
        assert (head.translation.z, head.rotation.z) == pytest.approx((0.4, 0.5**0.5))
        assert tf.can_transform("odom", "left", Time())


def test_a_description_on_a_topic_gives_the_same_robot(observer, room):
    scans = observer.collect("front/scan", LaserScan)
    truth = observer.collect("ground_truth/odom", Odometry)
    publisher = observer.node.create_publisher(String, "robot_description", LATCHED)
    mount = TransformStamped(child_frame_id="laser_link")  # as robot_state_publisher gives it
    mount.header.frame_id = "base_link"
    mount.transform.translation.x = 0.1
    mount.transform.translation.z = 0.3
    StaticTransformBroadcaster(observer.node).sendTransform(mount)
    with launched(room, "robot_description:=/robot_description") as launch:
        observer.until(lambda: "waiting for a URDF" in launch.log())
        publisher.publish(String(data=CART))
        scan = observer.more(scans, 3)[-1]
        assert (scan.header.frame_id, ahead(scan)) == ("laser_link", pytest.approx(2.9, abs=0.03))
        assert truth[-1].pose.pose.position.z == pytest.approx(0.1)
