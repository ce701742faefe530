"""Robots' descriptions for the nodes of one process, each read once."""

import time

from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import String

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.nodes.base_node import LATCHED, BaseNode
from lidar_sim_ros.nodes.inputs import watch_type
from lidar_sim_ros.scene.robot_model import RobotModel
from lidar_sim_ros.simulation.options import RobotSettings
from lidar_sim_ros.simulation.scenario import read_from_file

QUIET_SECONDS = 3.0  # before saying what the node is waiting for
_models: dict[RobotSettings, RobotModel | None] = {}
first_texts: dict[str, str] = {}  # by topic: the XML that the nodes started with


def read_description(node: BaseNode, settings: RobotSettings) -> RobotModel | None:
    """One on a topic is waited for, since it tells which sensors there are."""
    if settings not in _models:
        topic = settings.robot_description
        _models[settings] = _wait_for(node, topic) if settings.is_topic else read_from_file(settings)
    return _models[settings]


def _wait_for(node: BaseNode, topic: str) -> RobotModel:
    from lidar_sim_ros.scene.loaders.robot.description import read_robot  # trimesh is slow to import

    texts: list[str] = []
    subscription = node.create_subscription(
        String, topic, lambda message: texts.append(message.data), LATCHED
    )
    watch_type(node, topic, String)
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    quiet_until = time.monotonic() + QUIET_SECONDS
    try:
        while True:
            executor.spin_once(0.1)
            if texts:
                first_texts[topic] = texts.pop()
                try:
                    return read_robot(first_texts[topic])
                except InputError as error:
                    node.warn_once(f"the robot's description is ignored: {error}")
            elif time.monotonic() > quiet_until:
                node.warn_once(f"waiting for a URDF on `{topic}`")
    finally:
        node.destroy_subscription(subscription)
        executor.remove_node(node)
        executor.shutdown()
