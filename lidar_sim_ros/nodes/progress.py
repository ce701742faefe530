"""A stage's reports to the simulator's own clock."""

import json
from collections.abc import Callable

from std_msgs.msg import String

from lidar_sim_ros.nodes.base_node import STEADY
from lidar_sim_ros.nodes.settings_node import SettingsNode
from lidar_sim_ros.simulation.options import ClockSettings
from lidar_sim_ros.simulation.pacing import Progress

PROGRESS = "/lidar_sim/progress"
HEARTBEAT_SECONDS = 0.25
# A clock in this process takes the reports directly: each message would cost the executor a round.
clocks_here: list[Callable[[Progress], None]] = []


def is_recorded(node: SettingsNode, topic: str) -> bool:
    """Whether `ros2 bag record` listens to a topic, or is not waited for."""
    if not node.settings(ClockSettings).wait_for_recorder:
        return True
    listeners = node.get_subscriptions_info_by_topic(topic)
    return any(listener.node_name.startswith("rosbag2_recorder") for listener in listeners)


class ProgressReports:
    """It keeps silent, and so the clock does not start, until the stage's output `is_connected`."""

    def __init__(
        self, node: SettingsNode, progress: Callable[[], Progress], is_connected: Callable[[], bool]
    ) -> None:
        self._progress = progress
        self._is_connected = is_connected
        self._said: Progress | None = None
        self._publisher = node.create_publisher(String, PROGRESS, 10)
        node.create_timer(HEARTBEAT_SECONDS, lambda: self._say(progress()), clock=STEADY)

    def update(self) -> None:
        """Report at once if there is news other than the time."""
        progress = self._progress()
        if self._said and progress._replace(now_ns=self._said.now_ns) != self._said:
            self._say(progress)

    def _say(self, progress: Progress) -> None:
        if not (self._said or self._is_connected()):
            return
        self._said = progress
        if clocks_here:
            clocks_here[0](progress)
        else:
            self._publisher.publish(String(data=json.dumps(progress._asdict())))
