"""The simulator's own /clock, which waits for the stages and can be stepped."""

import json
import math
import time
from collections.abc import Callable

from rclpy.task import Future
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_msgs.msg import String

from lidar_sim_ros.nodes.base_node import STEADY
from lidar_sim_ros.nodes.live_world import LiveWorld
from lidar_sim_ros.nodes.progress import HEARTBEAT_SECONDS, PROGRESS, clocks_here, is_recorded
from lidar_sim_ros.nodes.settings_node import SettingsNode
from lidar_sim_ros.simulation.options import PaceSettings
from lidar_sim_ros.simulation.pacing import STAGES, Allowance, Progress, Stages

ROUND_SECONDS = 0.01  # Nav2 gives its servers 20 ms by /clock to answer, so that must move in smaller steps
DISCOVERY_SECONDS = 1.0  # for subscribers to find the topics, once the stages are there
STALL_SECONDS = 20.0  # without any progress, after which a step fails
DRAIN_SECONDS = 3.0  # the same, before the clock is put back
IN_TRANSIT_SECONDS = 0.1  # for the last poses to arrive


class StepFailed(Exception):
    """The message names the cause."""


class OwnClock:
    def __init__(self, node: SettingsNode, world: LiveWorld) -> None:
        self._node = node
        self._world = world
        self._stages = Stages()
        self._allowance = Allowance()
        self._starts_at = math.inf
        self._target_ns = 0  # the simulated time that a paused clock is being stepped to
        self._holders = 0
        self._restarts = 0
        self._waiting: list[tuple[Callable[[], bool], Future]] = []
        self._publisher = node.create_publisher(Clock, "/clock", 10)
        node.create_subscription(String, PROGRESS, self._on_progress, 100)
        self._news = node.create_guard_condition(self._run)
        clocks_here.append(self._hear)
        self._tick_stamp_ns = 0  # the world's, when /clock was last published
        self._shown_ns = 0  # on /clock
        for each in node.executor.get_nodes():
            each.take_time_from(lambda: self._tick_stamp_ns)
        node.create_timer(ROUND_SECONDS, self._run, clock=STEADY)
        node.create_timer(HEARTBEAT_SECONDS, self._repeat, clock=STEADY)

    @property
    def is_paused(self) -> bool:
        return self._node.settings(PaceSettings).paused

    async def step(self, steps: int) -> None:
        """Run a paused clock on, and return once the clouds of all sweeps that ended are out."""
        if not self.is_paused:
            raise StepFailed("the clock is running: pause it first")
        if self._holders:
            raise StepFailed("the simulation is being reset")
        world = self._world
        restarts = self._restarts
        self._target_ns = world.times.after_steps(max(world.time_ns, self._target_ns), steps)
        stamp_ns = world.times.origin_ns + self._target_ns
        await self._until(lambda: time.monotonic() >= self._starts_at)
        pending = await self._until_out(stamp_ns, STALL_SECONDS, lambda: self._restarts != restarts)
        if self._restarts != restarts:
            raise StepFailed("the simulation was reset during the step")
        if pending:
            self._target_ns = world.time_ns
            raise StepFailed(f"nothing has moved for {STALL_SECONDS:g} s: {'; '.join(pending)}")

    async def put_back(self, restart: Callable[[], None]) -> None:
        """Let the scans in flight come out, and then `restart` the world at time zero."""
        self._holders += 1
        self._restarts += 1
        try:
            if self._world.time_ns:
                await self._until_out(self._world.stamp_ns, DRAIN_SECONDS)
                settled = time.monotonic() + IN_TRANSIT_SECONDS
                await self._until(lambda: time.monotonic() > settled)
            restart()
            self._target_ns = 0
            self._allowance = Allowance()
            self._stages.restart()
            self._shown_ns = 0
            self._publish()
        finally:
            self._holders -= 1

    async def _until_out(
        self, stamp_ns: int, patience: float, is_moot: Callable[[], bool] = lambda: False
    ) -> list[str]:
        """Wait for the sweeps that end by that stamp. If they stall, return the reasons."""
        last_seen = None
        deadline = 0.0

        def is_over() -> bool:
            nonlocal last_seen, deadline
            pending = self._stages.pending(stamp_ns)
            if (self._world.time_ns, pending) != last_seen:
                last_seen = self._world.time_ns, pending
                deadline = time.monotonic() + patience
            is_out = not pending and self._world.stamp_ns >= stamp_ns
            return is_out or is_moot() or time.monotonic() > deadline

        await self._until(is_over)
        return self._stages.pending(stamp_ns)

    async def _until(self, condition: Callable[[], bool]) -> None:
        if not condition():
            future = Future(executor=self._node.executor)
            self._waiting.append((condition, future))
            self._news.trigger()
            await future

    def _on_progress(self, message: String) -> None:
        self._hear(Progress(**json.loads(message.data)))

    def _hear(self, progress: Progress) -> None:
        self._stages.hear(progress)
        if self._starts_at == math.inf and len(self._stages) >= STAGES and is_recorded(self._node, "/tf"):
            self._starts_at = time.monotonic() + DISCOVERY_SECONDS
        self._news.trigger()

    def _run(self) -> None:
        world = self._world
        pace = self._node.settings(PaceSettings)
        may_run = time.monotonic() >= self._starts_at and not self._holders
        factor = pace.real_time_factor if may_run and not pace.paused else 0
        allowed_ns = self._allowance.until(world.time_ns, factor, world.times.step_ns)
        until_ns = self._stages.limit(world.stamp_ns, world.feed.revision) - world.times.origin_ns
        if pace.paused:
            until_ns = min(until_ns, self._target_ns)
        elif pace.real_time_factor:
            until_ns = min(until_ns, allowed_ns)
        if may_run and world.times.last_pose_time(until_ns) > world.time_ns:
            world.advance(until_ns, before_sweeps=self._publish)
        if factor and world.times.origin_ns + until_ns > self._shown_ns + ROUND_SECONDS * 1e9 * factor / 2:
            self._show(world.times.origin_ns + until_ns)  # between two poses
        for condition, future in list(self._waiting):
            if condition():
                self._waiting.remove((condition, future))
                future.set_result(None)

    def _repeat(self) -> None:
        """For those who join while the clock stands."""
        self._publish()
        if self.is_paused and not (self._waiting or self._holders):
            self._world.repeat_poses()

    def _publish(self) -> None:
        self._tick_stamp_ns = self._world.stamp_ns
        self._show(self._tick_stamp_ns)

    def _show(self, stamp_ns: int) -> None:
        self._shown_ns = max(self._shown_ns, stamp_ns)
        self._publisher.publish(Clock(clock=Time(nanoseconds=self._shown_ns).to_msg()))
