"""A stage's rate, latency and skipped scans for one sensor, on /diagnostics."""

import time

from lidar_sim_ros.io.messages.serialization import Topic, header, make
from lidar_sim_ros.nodes.base_node import STEADY, BaseNode

DIAGNOSTICS = Topic("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
OK = 0
WARN = 1


class Health:
    """Silent until the first scan, so that a stage on somebody else's clouds reports nothing."""

    def __init__(self, node: BaseNode, sensor: str, period_ns: int) -> None:
        self.scans = 0
        self._node = node
        self._name = f"{node.get_fully_qualified_name().lstrip('/')}: " + f"{sensor} scans".lstrip()
        self._period_ns = period_ns
        self._last_stamp_ns = 0
        self._skipped = 0
        self._latency_ns = 0
        self._reported = 0, 0, 0.0  # scans, skipped scans and the time

    def count(self, stamp_ns: int) -> None:
        if not self.scans:
            self._reported = 1, 0, time.monotonic()
            self._node.advertise(DIAGNOSTICS)
            self._node.create_timer(max(1, 2 * self._period_ns / 1e9), self._report, clock=STEADY)
        elif stamp_ns > self._last_stamp_ns:
            self._skipped += max(0, round((stamp_ns - self._last_stamp_ns) / self._period_ns) - 1)
        self.scans += 1
        self._last_stamp_ns = stamp_ns
        self._latency_ns = self._node.now_ns() - stamp_ns - self._period_ns

    def _report(self) -> None:
        scans, skipped, since = self._reported
        now = time.monotonic()
        self._reported = self.scans, self._skipped, now
        trouble = ""
        if scans == self.scans:
            trouble = "no scans"
        elif skipped < self._skipped:
            trouble = "skipping scans"
        values = {
            "rate_hz": f"{(self.scans - scans) / (now - since):.2f}",
            "latency_s": f"{self._latency_ns / 1e9:.4f}",
            "scans": str(self.scans),
            "skipped_scans": str(self._skipped),
        }
        status = make(
            "diagnostic_msgs/msg/DiagnosticStatus",
            level=WARN if trouble else OK,
            name=self._name,
            message=trouble or "running",
            hardware_id="lidar_sim_ros",
            values=[make("diagnostic_msgs/msg/KeyValue", key=k, value=v) for k, v in values.items()],
        )
        stamp_ns = self._node.now_ns()
        self._node.send([DIAGNOSTICS.message(stamp_ns, header=header(stamp_ns, ""), status=[status])])
