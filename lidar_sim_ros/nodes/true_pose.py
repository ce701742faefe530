"""Where the sensor and the markers' frames truly are, from TF or an Odometry topic. Nothing here waits."""

import numpy as np
import yaml
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.time import Time
from tf2_ros import Buffer, ExtrapolationException, TransformListener

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.options import FrameSettings
from lidar_sim_ros.poses import pose_from_quaternion

LATEST = 0
_BODY = "odometry_body"


class TruePose:
    """Lookups raise TransformException until they can be answered."""

    def __init__(self, node: Node, frames: FrameSettings, odometry_topic: str) -> None:
        self._world, self._sensor = frames.world_frame, frames.sensor_frame
        self._tf, self._odometry, self._body = Buffer(), Buffer() if odometry_topic else None, ""
        self._riders: dict[str, bool] = {}
        self._listener = TransformListener(self._tf, node)
        if odometry_topic:
            any_publisher = QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)
            node.create_subscription(Odometry, odometry_topic, self._on_odometry, any_publisher)

    def sensor(self, nanoseconds: int) -> Array:
        return self._in_world(self._sensor, nanoseconds)

    def frame(self, name: str, nanoseconds: int) -> Array:
        """A marker's frame. If its transforms lag or have stopped, it stays where it was last."""
        if name in ("", self._world):
            return np.eye(4)
        try:
            return self._in_world(name, nanoseconds)
        except ExtrapolationException:
            return self._in_world(name, LATEST)

    def forget(self) -> None:
        for buffer in filter(None, (self._tf, self._odometry)):
            buffer.clear()

    def _in_world(self, frame: str, nanoseconds: int) -> Array:
        if self._odometry and (frame == self._sensor or self._rides_on_body(frame)):
            on_body = _look_up(self._tf, self._body or self._sensor, frame, nanoseconds)
            return _look_up(self._odometry, self._world, _BODY, nanoseconds) @ on_body
        return _look_up(self._tf, self._world, frame, nanoseconds)

    def _rides_on_body(self, frame: str) -> bool:
        """Such a frame follows the odometry; the way to any other must not lead through an estimate."""
        if frame not in self._riders:
            tree, line = yaml.load(self._tf.all_frames_as_yaml(), yaml.BaseLoader) or {}, [frame.lstrip("/")]
            while line[-1] in tree and len(line) <= len(tree):
                line.append(tree[line[-1]]["parent"])
            rides = (self._body or self._sensor).lstrip("/") in line
            if not (rides or self._world in line):
                return False  # its links may still arrive
            self._riders[frame] = rides
        return self._riders[frame]

    def _on_odometry(self, message: Odometry) -> None:
        """A buffer of its own interpolates the poses, and keeps them apart from any estimate on TF."""
        edge, pose, self._body = (
            TransformStamped(child_frame_id=_BODY),
            message.pose.pose,
            message.child_frame_id,
        )
        edge.header.stamp, edge.header.frame_id, move = message.header.stamp, self._world, edge.transform
        move.translation.x, move.translation.y, move.translation.z = (
            pose.position.x,
            pose.position.y,
            pose.position.z,
        )
        move.rotation = pose.orientation
        assert self._odometry
        self._odometry.set_transform(edge, "odometry")


def _look_up(buffer: Buffer, parent: str, child: str, nanoseconds: int) -> Array:
    parent, child = parent.lstrip("/"), child.lstrip("/")
    if parent == child:
        return np.eye(4)
    found = buffer.lookup_transform(parent, child, Time(nanoseconds=nanoseconds)).transform
    t, q = found.translation, found.rotation
    return pose_from_quaternion((t.x, t.y, t.z), (q.x, q.y, q.z, q.w))
