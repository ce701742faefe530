"""What the three stages share: how a Scan comes in and goes out."""

from __future__ import annotations

from collections.abc import Sequence

from sensor_msgs.msg import PointCloud2, PointField
from sensor_msgs_py.point_cloud2 import read_points
from std_msgs.msg import Header

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.formats.points import cloud_arguments, point_fields
from lidar_sim_ros.formats.scan_records import from_records, to_records
from lidar_sim_ros.nodes.settings_node import SettingsNode
from lidar_sim_ros.options import SensorSettings
from lidar_sim_ros.scan import Scan
from lidar_sim_ros.sensor.sensor import Sensor
from lidar_sim_ros.settings import Settings

QUEUE = 20  # scans; with a plain depth, ROS makes a topic reliable


def cloud_message(records: Array, header: Header, *, dense: bool) -> PointCloud2:
    fields = [PointField(**field) for field in point_fields(records.dtype)]
    message = PointCloud2(header=header, fields=fields, **cloud_arguments(records, dense=dense))
    message.data.frombytes(records.reshape(-1).view("u1").data)  # assigning would check every byte in Python
    return message


class StageNode(SettingsNode):
    def __init__(
        self, name: str, output: str, fixed: Sequence[type[Settings]], live: Sequence[type[Settings]] = ()
    ) -> None:
        super().__init__(name, [SensorSettings, *fixed], live)
        self.options = self.settings(SensorSettings)
        self.sensor = Sensor.named(self.options.sensor)
        self.output = self.create_publisher(PointCloud2, output, QUEUE)
        self._downstream: FilterNode | None = None

    def hand_over_to(self, downstream: FilterNode) -> None:
        self._downstream, downstream.fed_in_memory = downstream, True

    def emit(self, scan: Scan, header: Header) -> None:
        if self._downstream:
            self._downstream.receive(scan, header)
        if self.output.get_subscription_count():
            self.output.publish(cloud_message(to_records(scan), header, dense=False))


class FilterNode(StageNode):
    """A stage that takes scans from the one before it."""

    INPUT: str
    fed_in_memory = False

    def process(self, scan: Scan) -> Scan:
        raise NotImplementedError

    def receive(self, scan: Scan, header: Header) -> None:
        self.emit(self.process(scan), header)

    def start(self) -> None:
        self._rays = self.sensor.rays
        if not self.fed_in_memory:
            self.create_subscription(PointCloud2, self.INPUT, self._on_cloud, QUEUE)

    def _on_cloud(self, message: PointCloud2) -> None:
        try:
            scan = from_records(_records(message), self._rays)
            self._rays = scan.rays
            self.receive(scan, message.header)
        except InputError as error:
            self.warn_once(f"a cloud on {self.INPUT} is ignored: {error}")


def _records(message: PointCloud2) -> Array:
    try:
        return read_points(message).reshape(message.height, message.width)
    except (AssertionError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"its fields do not describe its data: {error}") from error
