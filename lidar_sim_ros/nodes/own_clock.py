"""The simulator's own /clock. Each stage says how far it may run, so that no scan is ever skipped."""

import math
import time
from collections.abc import Callable

from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from lidar_sim_ros.io.messages.timetable import Timetable
from lidar_sim_ros.nodes.settings_node import STEADY, SettingsNode
from lidar_sim_ros.simulation.options import ClockSettings, PaceSettings

HOLDS = "/lidar_sim/clock_holds"
STAGES = 3  # that must be there before the clock starts
IN_FLIGHT = 3  # sweeps that the clock may be ahead of a later stage
HEARTBEAT, SETTLING, SILENCE = 0.25, 1.0, 10.0  # seconds: to repeat, to be discovered, and to count as gone


def is_recorded(node: SettingsNode, topic: str) -> bool:
    """Whether `ros2 bag record` listens to a topic, or is not waited for."""
    if not node.settings(ClockSettings).wait_for_recorder:
        return True
    listeners = node.get_subscriptions_info_by_topic(topic)
    return any(listener.node_name.startswith("rosbag2_recorder") for listener in listeners)


class ClockHold:
    """A stage's say. Zero means that it is ready and has not begun."""

    def __init__(self, node: SettingsNode, active: bool, is_connected: Callable[[], bool]) -> None:
        """It keeps silent, and so the clock does not start, until the stage's output `is_connected`."""
        self._node, self._limit = node, 0
        self._is_connected = is_connected
        self._has_spoken = False
        self._publisher = node.create_publisher(Header, HOLDS, 10) if active else None

    def start(self) -> None:
        if self._publisher:
            self._node.create_timer(HEARTBEAT, self._say, clock=STEADY)

    def until(self, nanoseconds: int) -> None:
        if self._publisher and nanoseconds != self._limit:
            self._limit = nanoseconds
            self._say()

    def _say(self) -> None:
        assert self._publisher
        if not (self._has_spoken or self._is_connected()):
            return
        self._has_spoken = True
        stamp = Time(nanoseconds=self._limit).to_msg()
        self._publisher.publish(Header(stamp=stamp, frame_id=self._node.get_fully_qualified_name()))


class OwnClock:
    """Calls `advance` with each tick that it is about to publish."""

    def __init__(self, node: SettingsNode, times: Timetable, advance: Callable[[int], None]) -> None:
        self._node, self._times, self._advance = node, times, advance
        self._holds: dict[str, tuple[int, float]] = {}  # each stage's last tick, and when it said so
        self._tick, self._stepping_to, self._starts_at = 0, 0, math.inf
        self._credit, self._looked = 0.0, time.monotonic()  # in ticks
        self._publisher = node.create_publisher(Clock, "/clock", 10)
        node.create_subscription(Header, HOLDS, self._on_hold, 100)
        node.create_service(Trigger, "~/step", self._step)
        node.create_timer(0.005, self._run, clock=STEADY)
        node.create_timer(HEARTBEAT, self._publish, clock=STEADY)  # for those who join while it stands

    def _on_hold(self, hold: Header) -> None:
        limit, times = Time.from_msg(hold.stamp).nanoseconds, self._times
        begun = self._holds.get(hold.frame_id, (self._tick + IN_FLIGHT * times.per_sweep, 0))[0]
        self._holds[hold.frame_id] = times.tick(limit) if limit else begun, time.monotonic()
        if self._starts_at == math.inf and len(self._holds) >= STAGES and is_recorded(self._node, "/tf"):
            self._starts_at = time.monotonic() + SETTLING
        self._run()

    def _step(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if not self._node.settings(PaceSettings).paused:
            response.message = "the clock is running: set `paused` first"
            return response
        sweep = self._times.per_sweep
        self._stepping_to = (max(self._tick, self._stepping_to) // sweep + 1) * sweep
        response.success, response.message = (
            True,
            f"running to {self._times.stamp(self._stepping_to) / 1e9} s",
        )
        return response

    def _run(self) -> None:
        now, pace, times = time.monotonic(), self._node.settings(PaceSettings), self._times
        earned = (now - self._looked) * pace.real_time_factor * 1e9 * times.per_sweep / times.period_ns
        self._looked, self._credit = now, min(self._credit + earned, 2 * times.per_sweep)
        if now < self._starts_at:
            self._credit = 0
            return
        newest = max(
            heard for _, heard in self._holds.values()
        )  # a stall of this process is nobody's silence
        limits = [limit for limit, heard in self._holds.values() if heard > newest - SILENCE]
        if pace.paused:
            limits.append(self._stepping_to)
        elif pace.real_time_factor:
            limits.append(self._tick + int(self._credit))
        if (tick := min(limits)) > self._tick:
            self._credit, self._tick = max(0, self._credit - (tick - self._tick)), tick
            self._advance(tick)
            self._publish()

    def _publish(self) -> None:
        self._publisher.publish(Clock(clock=Time(nanoseconds=self._times.stamp(self._tick)).to_msg()))
