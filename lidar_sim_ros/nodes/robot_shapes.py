"""Publishes the robots' shapes for viewers."""

from rclpy.qos import DurabilityPolicy, QoSProfile
from visualization_msgs.msg import MarkerArray

from lidar_sim_ros.io.messages.views import ROBOT_MARKERS, robot_markers
from lidar_sim_ros.nodes.base_node import STEADY, BaseNode
from lidar_sim_ros.nodes.live_world import LiveWorld

LOOK_SECONDS = 2.0


class RobotShapes:
    """They are latched, and sent again when a further joint begins to move or a viewer has joined.

    rviz gets a latched marker before its first TF, and then flags the display until the next marker comes.
    """

    def __init__(self, node: BaseNode, world: LiveWorld) -> None:
        self._world = world
        qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._publisher = node.create_publisher(MarkerArray, ROBOT_MARKERS.name, qos)
        self._joints: list[set[str]] | None = None  # for each robot, those that have positions
        self._viewers = 0
        self._revision = 0
        self._is_owed = False
        self._look()
        node.create_timer(LOOK_SECONDS, self._look, clock=STEADY)

    def _look(self) -> None:
        vehicles = self._world.truth.vehicles
        joints = [set(vehicle.joints) for vehicle in vehicles]
        if joints != self._joints:
            self._joints = joints
            self._raw = bytes(robot_markers(vehicles, 0).raw)
            self._is_owed = True
        if self._is_owed:
            self._publisher.publish(self._raw)
        viewers = self._publisher.get_subscription_count()
        # A localiser publishes the world's frame only after `initialpose`, which counts as an edit.
        is_localised = any(not vehicle.edges.publish_map_tf for vehicle in vehicles)
        revision = self._world.feed.revision if is_localised else 0
        self._is_owed = viewers > self._viewers or revision != self._revision
        self._viewers = viewers
        self._revision = revision
