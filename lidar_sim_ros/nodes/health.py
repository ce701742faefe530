"""A stage's rate, latency and skipped scans, on /diagnostics."""

import time

from lidar_sim_ros.io.messages.serialization import Topic, header, make
from lidar_sim_ros.nodes.settings_node import STEADY, SettingsNode

DIAGNOSTICS = Topic("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
OK, WARN = 0, 1


class Health:
    """Silent until the first scan, so that a stage on somebody else's clouds reports nothing."""

    def __init__(self, node: SettingsNode, period_ns: int) -> None:
        self._node, self._period = node, period_ns
        self._last = self._scans = self._skipped = self._latency = 0
        self._reported = 0, 0, 0.0  # scans, skipped scans and the time

    def count(self, stamp_ns: int) -> None:
        if not self._scans:
            self._reported = 1, 0, time.monotonic()
            self._node.advertise(DIAGNOSTICS)
            self._node.create_timer(max(1, 2 * self._period / 1e9), self._report, clock=STEADY)
        elif stamp_ns > self._last:
            self._skipped += max(0, round((stamp_ns - self._last) / self._period) - 1)
        self._last, self._scans = stamp_ns, self._scans + 1
        self._latency = self._node.get_clock().now().nanoseconds - stamp_ns - self._period

    def _report(self) -> None:
        node, (scans, skipped, since) = self._node, self._reported
        self._reported = self._scans, self._skipped, time.monotonic()
        trouble = "no scans" if scans == self._scans else "skipping scans" if skipped < self._skipped else ""
        values = {
            "rate_hz": f"{(self._scans - scans) / (self._reported[2] - since):.2f}",
            "latency_s": f"{self._latency / 1e9:.4f}",
            "scans": str(self._scans),
            "skipped_scans": str(self._skipped),
        }
        status = make(
            "diagnostic_msgs/msg/DiagnosticStatus",
            level=WARN if trouble else OK,
            name=f"{node.get_fully_qualified_name().lstrip('/')}: scans",
            message=trouble or "running",
            hardware_id="lidar_sim_ros",
            values=[make("diagnostic_msgs/msg/KeyValue", key=k, value=v) for k, v in values.items()],
        )
        now = node.get_clock().now().nanoseconds
        node.send([DIAGNOSTICS.message(now, header=header(now, ""), status=[status])])
