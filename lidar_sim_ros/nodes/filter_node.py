"""A stage that takes scans from the one before it, or anybody's clouds."""

from collections.abc import Sequence

from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.core.settings import Settings
from lidar_sim_ros.io.clouds.external import ExternalCloud, ExternalSettings
from lidar_sim_ros.io.clouds.intensity_scale import IntensityScale
from lidar_sim_ros.io.clouds.scan_records import from_records, holds_a_scan
from lidar_sim_ros.io.messages.clouds import records_of, rewritten
from lidar_sim_ros.nodes.own_clock import IN_FLIGHT
from lidar_sim_ros.nodes.settings_node import QUEUE, STEADY
from lidar_sim_ros.nodes.stage_node import StageNode, with_data

IDLE_SECONDS = 2.0
_MEMBERS = [name for name in PointCloud2.get_fields_and_field_types() if name != "data"]


class FilterNode(StageNode):
    fed_in_memory = False
    _is_idle = False

    def __init__(
        self,
        name: str,
        source: str,
        output: str,
        fixed: Sequence[type[Settings]],
        live: Sequence[type[Settings]] = (),
    ) -> None:
        super().__init__(name, output, [ExternalSettings, *fixed], live)
        self._source, self._rays, self.clouds = source, self.sensor.rays, 0
        self.scale = IntensityScale(self.settings(ExternalSettings).intensity_scale)

    def process(self, scan: Scan, *, external: bool = False) -> Scan:
        raise NotImplementedError

    def as_external(self, records: Array) -> ExternalCloud | None:
        """Somebody else's cloud with what this stage needs to know of it, or None if it passes as it is."""
        raise NotImplementedError

    def receive(self, scan: Scan, header: Header) -> None:
        self.emit(self.process(scan), header)
        self._is_idle = False
        self.hold.until(Time.from_msg(header.stamp).nanoseconds + (1 + IN_FLIGHT) * self.period_ns)

    def receive_external(self, scan: Scan, cloud: ExternalCloud, original: PointCloud2) -> None:
        scan = self.process(scan, external=True)
        if self.downstream:
            self.downstream.receive_external(scan, cloud, original)
        if self.output.get_subscription_count():
            data, changes = rewritten(original, cloud.written_back(scan).records)
            self.output.publish(
                with_data(PointCloud2(**{n: getattr(original, n) for n in _MEMBERS} | changes), data)
            )

    def start(self) -> None:
        self.hold.start()
        if not self.fed_in_memory:
            self._input = self.create_subscription(PointCloud2, self._source, self._on_cloud, QUEUE)
            self.create_timer(0.5, self._match_publishers, clock=STEADY)
        self.create_timer(IDLE_SECONDS, self._release_clock, clock=STEADY)

    def _release_clock(self) -> None:
        """If the scans in flight were lost, as in a respawn, the clock and this stage wait for each other."""
        if self._is_idle and (now := self.get_clock().now().nanoseconds):
            self.hold.until(now + IN_FLIGHT * self.period_ns)
        self._is_idle = True

    def _match_publishers(self) -> None:
        """A reliable subscription hears no best-effort publisher; a best-effort one loses large clouds."""
        offered = {
            p.qos_profile.reliability for p in self.get_publishers_info_by_topic(self._input.topic_name)
        }
        wanted = (
            ReliabilityPolicy.BEST_EFFORT
            if ReliabilityPolicy.BEST_EFFORT in offered
            else ReliabilityPolicy.RELIABLE
        )
        if offered and wanted != self._input.qos_profile.reliability:
            self.destroy_subscription(self._input)
            qos = QoSProfile(depth=QUEUE, reliability=wanted)
            self._input = self.create_subscription(PointCloud2, self._source, self._on_cloud, qos)

    def _on_cloud(self, message: PointCloud2) -> None:
        try:
            records = records_of(message)
            if holds_a_scan(records):
                if message.header.stamp.sec < 0:
                    raise InputError("its stamp is negative")
                scan = from_records(records, self._rays)
                self._rays = scan.rays
                self.receive(scan, message.header)
            elif cloud := self.as_external(records):
                self.receive_external(cloud.scan, cloud, message)
            else:
                self.output.publish(message)
            self.clouds += 1
        except InputError as error:
            self.warn_once(f"a cloud on {self._input.topic_name} is ignored: {error}", str(error)[:20])
