"""The topics that move one robot: `cmd_vel`, `initialpose` and `joint_states`."""

import math

from geometry_msgs.msg import PoseWithCovarianceStamped, Twist, TwistStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.nodes.base_node import STEADY
from lidar_sim_ros.nodes.conversions import is_pose, to_matrix, xyz
from lidar_sim_ros.nodes.inputs import type_name, watch_type
from lidar_sim_ros.nodes.live_world import LiveWorld
from lidar_sim_ros.nodes.settings_node import SettingsNode
from lidar_sim_ros.simulation.robot import Robot

LOOK_SECONDS = 0.1  # between looks at the type that is published on cmd_vel
QUEUE = 10


class RobotInputs:
    def __init__(self, node: SettingsNode, world: LiveWorld, name: str) -> None:
        self._node = node
        self._world = world
        self._name = name
        prefix = f"{name}/" if name else ""
        self._commands = f"{prefix}cmd_vel"
        self._subscription = node.create_subscription(Twist, self._commands, self._steer, QUEUE)
        node.create_timer(LOOK_SECONDS, self._follow_type, clock=STEADY)
        node.create_subscription(TwistStamped, f"{self._commands}_stamped", self._steer, QUEUE)
        watch_type(node, f"{self._commands}_stamped", TwistStamped)
        node.create_subscription(PoseWithCovarianceStamped, f"{prefix}initialpose", self._put, QUEUE)
        if self._robot.body and self._robot.body.articulated:
            node.create_subscription(JointState, f"{prefix}joint_states", self._bend, qos_profile_sensor_data)

    @property
    def _robot(self) -> Robot:
        return self._world.simulation.robots[self._name]

    def _follow_type(self) -> None:
        """A process can subscribe to a topic with only one type, so it takes the one that is published."""
        node = self._node
        topic = node.resolve_topic_name(self._commands)
        published = {publisher.topic_type for publisher in node.get_publishers_info_by_topic(topic)}
        read = type_name(self._subscription.msg_type)
        other = TwistStamped if self._subscription.msg_type is Twist else Twist
        if type_name(other) in published and read not in published:
            node.destroy_subscription(self._subscription)
            self._subscription = node.create_subscription(other, self._commands, self._steer, QUEUE)
        elif unread := published - {read}:
            node.warn_once(
                f"{topic} is published as {min(unread)}, which is not read there: it must be "
                + (
                    f"{read}, as its other publishers have it"
                    if read in published
                    else "a Twist or a TwistStamped"
                )
            )

    def _steer(self, message: Twist | TwistStamped) -> None:
        twist = getattr(message, "twist", message)
        try:
            self._robot.command(xyz(twist.linear), xyz(twist.angular))
        except InputError as error:
            self._node.warn_once(f"cmd_vel is ignored: {error}")

    def _put(self, message: PoseWithCovarianceStamped) -> None:
        try:
            self._robot.teleport(self._wanted_pose(message))
        except InputError as error:
            self._node.warn_once(f"initialpose is ignored: {error}")
        else:
            self._world.edited(self._name)

    def _wanted_pose(self, message: PoseWithCovarianceStamped) -> Array:
        frames = self._robot.frames
        given = message.pose.pose
        if not is_pose(given.position, given.orientation):
            raise InputError("it needs a finite position and a quaternion of length 1")
        pose = to_matrix(given.position, given.orientation)
        if message.header.frame_id == frames.odom_frame:
            pose = self._world.truth.odom_pose(self._name) @ pose
        elif message.header.frame_id.lstrip("/") not in ("", frames.world_frame):
            raise InputError(f"its frame must be {frames.world_frame!r}, not {message.header.frame_id!r}")
        if not given.position.z:  # rviz knows no heights
            pose[2, 3] = self._robot.pose[2, 3]
        return pose

    def _bend(self, message: JointState) -> None:
        """Other robots' joints may share the topic, and the wheels' are our own."""
        body = self._robot.body
        positions = zip(message.name, message.position, strict=False)
        own = {name: value for name, value in positions if body and name in body.articulated}
        if not all(map(math.isfinite, own.values())):
            self._node.warn_once("joint_states is ignored while a position is not finite")
        elif own:
            self._robot.set_joints(own)
