"""A node that adds a crate to the running simulator, and swings it across the road ahead of the sensor."""

import contextlib
import math

import rclpy
from rclpy.executors import ExternalShutdownException
from visualization_msgs.msg import Marker, MarkerArray

rclpy.init()
node = rclpy.create_node("moving_obstacle")
publisher = node.create_publisher(MarkerArray, "scene", 10)


def swing() -> None:
    crate = Marker(ns="wood", id=5000, type=Marker.CUBE)
    crate.header.frame_id = "base_link"
    crate.lifetime.sec = 1
    crate.scale.x = crate.scale.y = crate.scale.z = 1.0
    crate.pose.position.x = 6.0
    crate.pose.position.z = 0.5
    crate.pose.position.y = math.sin(node.get_clock().now().nanoseconds / 1e9)
    publisher.publish(MarkerArray(markers=[crate]))


node.create_timer(0.1, swing)
with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node)
