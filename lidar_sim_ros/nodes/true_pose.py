"""Where a frame truly is: by TF, or by a robot's true pose and the TF from there. Nothing here waits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np
from geometry_msgs.msg import Transform, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from tf2_ros import ExtrapolationException, LookupException, TransformException

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.nodes.base_node import SMALL_QUEUE, BaseNode
from lidar_sim_ros.nodes.conversions import is_pose, to_vector, xyz
from lidar_sim_ros.nodes.inputs import watch_type
from lidar_sim_ros.nodes.tf_history import LATEST, TfHistory
from lidar_sim_ros.simulation.simulation import Simulation

_WORLD = "world"
_BODY = "body"
_AT_ORIGIN = np.broadcast_to(np.eye(4), (2, 4, 4))


class Anchor(Protocol):
    """A frame whose pose in the world is known without TF, so that no estimate there can change it."""

    frame: str

    def poses(self, start_ns: int, end_ns: int) -> Array:
        """2 x 4 x 4. Raises TransformException until they are known."""

    def newest(self) -> int:
        """The stamp of its latest pose, or LATEST if any can be asked for."""

    def is_outage(self, start_ns: int, end_ns: int) -> bool: ...


class WorldAnchor:
    """The world itself, for frames that TF alone places."""

    def __init__(self, frame: str) -> None:
        self.frame = frame

    def poses(self, start_ns: int, end_ns: int) -> Array:
        return _AT_ORIGIN

    def newest(self) -> int:
        return LATEST

    def is_outage(self, start_ns: int, end_ns: int) -> bool:
        return False


class SimulatedAnchor(WorldAnchor):
    """The base of a robot that a Simulation in this process moves."""

    def __init__(self, simulation: Simulation, robot: str) -> None:
        self._simulation = simulation
        self._robot = simulation.robots[robot]
        super().__init__(self._robot.frames.base_frame)

    def poses(self, start_ns: int, end_ns: int) -> Array:
        origin_ns = self._simulation.loop.timetable.origin_ns
        return self._robot.motion([max(stamp_ns - origin_ns, 0) / 1e9 for stamp_ns in (start_ns, end_ns)])


class OdometryAnchor:
    """The child frame of an Odometry topic, or `frame` if the messages name none."""

    def __init__(
        self, node: BaseNode, topic: str, frame: str, on_pose: Callable[[], None], *, reliable: bool
    ) -> None:
        self.frame = self._unnamed = frame
        self.history = TfHistory()  # it interpolates the poses
        self.topic = node.resolve_topic_name(topic)
        self._node = node
        self._on_pose = on_pose
        # Only a best-effort subscription hears any publisher.
        reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=SMALL_QUEUE, reliability=reliability)
        node.create_subscription(Odometry, topic, self._receive, qos)
        watch_type(node, topic, Odometry)

    def poses(self, start_ns: int, end_ns: int) -> Array:
        with self._naming_the_topic():
            return self.history.poses(_WORLD, _BODY, start_ns, end_ns)

    def newest(self) -> int:
        with self._naming_the_topic():
            return self.history.newest(_WORLD, _BODY)

    @contextmanager
    def _naming_the_topic(self) -> Iterator[None]:
        """tf2's own words would be about this buffer's private frames."""
        try:
            yield
        except ExtrapolationException:
            raise ExtrapolationException(
                f"{self.topic} has stopped, or its stamps follow another clock"
            ) from None
        except TransformException:
            raise LookupException(f"no usable Odometry message has come on {self.topic}") from None

    def is_outage(self, start_ns: int, end_ns: int) -> bool:
        return self.history.is_outage(_WORLD, _BODY, start_ns, end_ns)

    def _receive(self, message: Odometry) -> None:
        pose = message.pose.pose
        if not is_pose(pose.position, pose.orientation):
            self._node.warn_once(
                "odometry is ignored while its position is not finite or its quaternion is not of length 1"
            )
            return
        moved = Transform(translation=to_vector(np.array(xyz(pose.position))), rotation=pose.orientation)
        edge = TransformStamped(child_frame_id=_BODY, transform=moved)
        edge.header.stamp = message.header.stamp
        edge.header.frame_id = _WORLD
        self.frame = message.child_frame_id or self._unnamed
        self.history.set_transform(edge, "odometry")
        self._on_pose()


class TruePose:
    """One frame, by way of an anchor. Lookups raise TransformException until they can be answered."""

    def __init__(self, tf: TfHistory, anchor: Anchor, frame: str) -> None:
        self._tf = tf
        self._anchor = anchor
        self._frame = frame

    def during(self, start_ns: int, end_ns: int) -> Array:
        """Its poses in the world at both stamps, 2 x 4 x 4."""
        on_anchor = self._tf.poses(self._anchor.frame, self._frame, start_ns, end_ns)
        return self._anchor.poses(start_ns, end_ns) @ on_anchor

    def lately(self, start_ns: int, end_ns: int) -> Array:
        """The same for a frame whose transforms have stopped: it stays where it was last."""
        newest_ns = self._anchor.newest()
        stamps = (min(stamp_ns, newest_ns or stamp_ns) for stamp_ns in (start_ns, end_ns))
        return self._anchor.poses(*stamps) @ self._tf.pose(self._anchor.frame, self._frame, LATEST)

    def newest(self) -> int:
        """The stamp of its latest pose, or LATEST if any can be asked for."""
        stamps = self._anchor.newest(), self._tf.newest(self._anchor.frame, self._frame)
        return min((stamp for stamp in stamps if stamp != LATEST), default=LATEST)

    def is_outage(self, start_ns: int, end_ns: int) -> bool:
        """Whether its poses paused then, so that those in between are guesses."""
        on_anchor = self._tf.is_outage(self._anchor.frame, self._frame, start_ns, end_ns)
        return on_anchor or self._anchor.is_outage(start_ns, end_ns)
