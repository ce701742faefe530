"""Where the sensor and the markers' frames truly are, from TF or an Odometry topic. Nothing here waits."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.time import Time
from tf2_ros import ExtrapolationException, TransformException, TransformListener

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.frames import FrameSettings
from lidar_sim_ros.core.poses import pose_from_quaternion
from lidar_sim_ros.io.messages.ground_truth import ODOMETRY
from lidar_sim_ros.nodes.settings_node import SettingsNode
from lidar_sim_ros.nodes.tf_history import TfHistory

LATEST = 0
ALIVE_NS = 5 * 10**8  # a frame whose last transform is older has stopped
_BODY = "odometry_body"


class Lagging(Exception):
    """A frame's transform for that time is probably on its way."""


class TruePose:
    """Lookups raise TransformException until they can be answered."""

    def __init__(
        self, node: SettingsNode, frames: FrameSettings, topic: str, on_odometry: Callable[[], None]
    ) -> None:
        self._world, self._sensor, self._after_odometry = frames.world_frame, frames.sensor_frame, on_odometry
        self._tf, self._odometry, self._body = TfHistory(), TfHistory() if topic else None, ""
        self._last: dict[str, tuple[int, Array]] = {}  # one sweep's end is the next one's start
        self._warn_once = node.warn_once
        self._listener = TransformListener(self._tf, node)
        if topic:  # only a best-effort subscription hears any publisher
            reliability = (
                ReliabilityPolicy.RELIABLE if topic == ODOMETRY.name else ReliabilityPolicy.BEST_EFFORT
            )
            node.create_subscription(
                Odometry, topic, self._on_odometry, QoSProfile(depth=200, reliability=reliability)
            )

    def sensor(self, nanoseconds: int) -> Array:
        return self._in_world(self._sensor, nanoseconds)

    def is_outage(self, start: int, end: int) -> bool:
        """Whether the sensor's poses paused then, so that those in between are guesses."""
        world, sensor = self._world.lstrip("/"), self._sensor.lstrip("/")
        if not self._odometry:
            return self._tf.is_outage(world, sensor, start, end)
        return self._odometry.is_outage(world, _BODY, start, end) or self._tf.is_outage(
            self._body.lstrip("/") or sensor, sensor, start, end
        )

    def frame(self, name: str, nanoseconds: int, *, patient: bool) -> Array:
        """A marker's frame. If its transforms have stopped, or lag too long, it stays where it was last."""
        if name in ("", self._world):
            return np.eye(4)
        if (known := self._last.get(name)) and known[0] == nanoseconds:
            return known[1]
        try:
            self._last[name] = nanoseconds, self._in_world(name, nanoseconds)
            return self._last[name][1]
        except ExtrapolationException:
            if patient and 0 < nanoseconds - self._newest(name) < ALIVE_NS:
                raise Lagging from None
            return self._in_world(name, LATEST)

    def on_sensor(self, name: str, nanoseconds: int) -> Array | None:
        """A link of the robot in the sensor's frame, then or else lately."""
        for time in (nanoseconds, LATEST):
            with contextlib.suppress(TransformException):
                return _look_up(self._tf, self._sensor, name, time)
        return None

    def forget(self) -> None:
        self._last.clear()
        for buffer in filter(None, (self._tf, self._odometry)):
            buffer.forget()

    def _newest(self, frame: str) -> int:
        parent = self._body if self._odometry and self._rides_on_body(frame) else self._world
        stamp = self._tf.lookup_transform(parent.lstrip("/"), frame.lstrip("/"), Time()).header.stamp
        return Time.from_msg(stamp).nanoseconds

    def _in_world(self, frame: str, nanoseconds: int) -> Array:
        if self._odometry and (frame == self._sensor or self._rides_on_body(frame)):
            on_body = _look_up(self._tf, self._body or self._sensor, frame, nanoseconds)
            return _look_up(self._odometry, self._world, _BODY, nanoseconds) @ on_body
        return _look_up(self._tf, self._world, frame, nanoseconds)

    def _rides_on_body(self, frame: str) -> bool:
        """Such a frame follows the odometry; the way to any other must not lead through an estimate."""
        return (self._body or self._sensor).lstrip("/") in self._tf.line(frame.lstrip("/"))

    def _on_odometry(self, message: Odometry) -> None:
        """A buffer of its own interpolates the poses, and keeps them apart from any estimate on TF."""
        edge, pose = TransformStamped(child_frame_id=_BODY), message.pose.pose
        edge.header.stamp, edge.header.frame_id, move = message.header.stamp, self._world, edge.transform
        move.translation.x, move.translation.y, move.translation.z = _xyz(pose.position)
        q = move.rotation = pose.orientation
        if not (abs(math.hypot(q.x, q.y, q.z, q.w) - 1) < 0.005 and math.isfinite(sum(_xyz(pose.position)))):
            self._warn_once(
                "odometry is ignored while its position is not finite or its quaternion is not of length 1"
            )
            return
        assert self._odometry
        self._body = message.child_frame_id
        self._odometry.set_transform(edge, "odometry")
        self._after_odometry()


def _look_up(buffer: TfHistory, parent: str, child: str, nanoseconds: int) -> Array:
    parent, child = parent.lstrip("/"), child.lstrip("/")
    if parent == child:
        return np.eye(4)
    found = buffer.lookup_transform(parent, child, Time(nanoseconds=nanoseconds)).transform
    return pose_from_quaternion(_xyz(found.translation), (*_xyz(found.rotation), found.rotation.w))


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z
