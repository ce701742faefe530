"""Messages and launch arguments that the ROS tests share. Import it after `ros_harness`."""

from geometry_msgs.msg import Point, TransformStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from visualization_msgs.msg import Marker

from support.oracles import wall
from support.ros_harness import xyz

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
SMALL = "sensor:=16x256"
BARE = SMALL, "publish_scene:=false", "ray_drop:=none", "range_noise:=false"


def edge(parent, child, x=0.0, nanoseconds=0):
    message = TransformStamped(child_frame_id=child)
    message.header.frame_id, message.header.stamp = parent, Time(nanoseconds=nanoseconds).to_msg()
    message.transform.translation.x = x
    return message


def cube(x, frame="map", **members):
    marker = Marker(type=Marker.CUBE, **members)
    marker.header.frame_id, marker.pose.position.x = frame, x
    marker.scale.x, marker.scale.y, marker.scale.z = 2.0, 4.0, 4.0
    return marker


def wall_marker(x, frame="map"):
    marker = Marker(
        ns="wall",
        type=Marker.TRIANGLE_LIST,
        points=[Point(x=a, y=b, z=c) for a, b, c in wall(x, 9).reshape(-1, 3)],
    )
    marker.header.frame_id = frame
    marker.scale.x = marker.scale.y = marker.scale.z = 1.0
    return marker


def face_is_at(clouds, x):
    return lambda: clouds and clouds[-1].width and abs(xyz(clouds[-1])[:, 0].min() - x) < 1e-3
