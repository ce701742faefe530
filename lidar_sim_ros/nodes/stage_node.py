"""What the three stages share: how a Scan goes out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rclpy.time import Time
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.core.settings import Settings
from lidar_sim_ros.io.clouds.fields import as_bytes
from lidar_sim_ros.io.clouds.scan_records import to_records
from lidar_sim_ros.io.messages.clouds import CLOUD_TYPE, cloud_arguments, point_fields
from lidar_sim_ros.io.messages.serialization import Topic
from lidar_sim_ros.nodes.health import Health
from lidar_sim_ros.nodes.own_clock import ClockHold
from lidar_sim_ros.nodes.settings_node import SettingsNode
from lidar_sim_ros.simulation.options import ClockSettings, MaterialSettings, SensorSettings

if TYPE_CHECKING:
    from lidar_sim_ros.nodes.filter_node import FilterNode


def with_data(message: PointCloud2, data: Array) -> PointCloud2:
    message.data.frombytes(data.ravel().data)  # assigning would check every byte in Python
    return message


def _cloud_message(records: Array, header: Header) -> PointCloud2:
    fields = [PointField(**field) for field in point_fields(records.dtype)]
    return with_data(
        PointCloud2(header=header, fields=fields, **cloud_arguments(records, dense=False)), as_bytes(records)
    )


class StageNode(SettingsNode):
    def __init__(
        self, name: str, output: str, fixed: Sequence[type[Settings]], live: Sequence[type[Settings]] = ()
    ) -> None:
        super().__init__(name, [SensorSettings, MaterialSettings, ClockSettings, *fixed], live)
        self.options, self.materials = self.settings(SensorSettings), self.settings(MaterialSettings).load()
        self.sensor = self.options.load()
        self.advertise(topic := Topic(output, CLOUD_TYPE))
        self.output, self.period_ns = self._outlets[topic], self.sensor.datasheet.period_ns
        self.health, self.hold = (
            Health(self, self.period_ns),
            ClockHold(self, self.settings(ClockSettings).own_clock, self.is_connected),
        )
        self.downstream: FilterNode | None = None

    def hand_over_to(self, downstream: FilterNode) -> None:
        self.downstream, downstream.fed_in_memory = downstream, True

    def is_connected(self) -> bool:
        """Whether a scan that went out now would reach the next stage."""
        return bool(self.downstream or self.output.get_subscription_count())

    def emit(self, scan: Scan, header: Header) -> None:
        self.health.count(Time.from_msg(header.stamp).nanoseconds)
        self.publish(scan, header)

    def publish(self, scan: Scan, header: Header) -> None:
        if self.downstream:
            self.downstream.receive(scan, header)
        if self.output.get_subscription_count():
            self.output.publish(_cloud_message(to_records(scan), header))
