"""Publishes the robots' shapes for viewers."""

from rclpy.qos import DurabilityPolicy, QoSProfile
from visualization_msgs.msg import MarkerArray

from lidar_sim_ros.io.messages.serialization import Message
from lidar_sim_ros.nodes.base_node import STEADY, BaseNode

LOOK_SECONDS = 2.0


class RobotShapes:
    """They are latched, and sent once more after a viewer has joined.

    rviz gets a latched marker before its first TF, and then flags the display until the next marker comes.
    """

    def __init__(self, node: BaseNode, markers: Message) -> None:
        self._raw = bytes(markers.raw)
        qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._publisher = node.create_publisher(MarkerArray, markers.topic.name, qos)
        self._publisher.publish(self._raw)
        self._viewers = 0
        self._is_owed = False
        node.create_timer(LOOK_SECONDS, self._look, clock=STEADY)

    def _look(self) -> None:
        if self._is_owed:
            self._publisher.publish(self._raw)
        viewers = self._publisher.get_subscription_count()
        self._is_owed = viewers > self._viewers
        self._viewers = viewers
