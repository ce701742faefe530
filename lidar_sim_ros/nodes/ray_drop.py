"""The node of the learned stage, which publishes the finished cloud."""

from functools import partial
from importlib.util import find_spec

from std_msgs.msg import Header

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.io.clouds.external import ExternalCloud
from lidar_sim_ros.io.clouds.intensity_scale import IntensityScale, UnknownScaleError
from lidar_sim_ros.io.clouds.point_types import ExtraSettings, OutputSettings
from lidar_sim_ros.io.clouds.points import pack_points
from lidar_sim_ros.io.messages.livox import CUSTOM_POINTS, LIVOX_PACKAGE, encode_livox
from lidar_sim_ros.io.messages.scans import ScanMessages, cloud_topic
from lidar_sim_ros.io.messages.serialization import Message, Topic
from lidar_sim_ros.io.messages.timetable import sweeps_in
from lidar_sim_ros.io.messages.views import CLASSES, class_cloud
from lidar_sim_ros.io.packets.udp import PacedSender, PacketSettings
from lidar_sim_ros.io.packets.velodyne import PacketEncoder
from lidar_sim_ros.nodes.announcing import announce
from lidar_sim_ros.nodes.base_node import CLOUD_QUEUE
from lidar_sim_ros.nodes.conversions import stamp_of
from lidar_sim_ros.nodes.filter_node import FilterNode, Stream
from lidar_sim_ros.nodes.progress import is_recorded
from lidar_sim_ros.raydrop.options import RayDropSettings
from lidar_sim_ros.simulation.plans import SensorPlan


class RayDropNode(FilterNode):
    def __init__(self) -> None:
        super().__init__(
            "ray_drop",
            source="points_attenuated",
            output="points",
            fixed=[RayDropSettings, ExtraSettings, PacketSettings],
            live=[OutputSettings],
        )
        announce(self.scenario)
        self._messages: dict[str, ScanMessages] = {}
        self._udp: dict[str, tuple[PacketEncoder, PacedSender]] = {}
        for sensor, plan in self.plans.items():
            if self.scenario.settings(plan, RayDropSettings).ray_drop == "tuned":
                raise InputError(
                    "ray_drop: pivotal tuning takes seconds a scan, so only the command line offers it"
                )
            self.streams[sensor].chain.ray_drop = self.scenario.ray_drop(plan)
            self._messages[sensor] = ScanMessages(self.scenario.output(plan))
            for topic in self._messages[sensor].extra_topics:
                self.advertise(topic)
            self.advertise(CLASSES.under(sensor))
            if self.scenario.sensor(plan).pattern and find_spec(LIVOX_PACKAGE):
                self.advertise(CUSTOM_POINTS.under(sensor))
            if (udp := self.scenario.settings(plan, PacketSettings)).packets:
                self._send_packets(sensor, udp.udp_address)
        # Each sensor's number of scans in a run that has a duration, until they are out.
        counts = {
            sensor: sweeps_in(self.scenario.duration_ns, period) for sensor, period in self.periods_ns.items()
        }
        self._to_finish = {sensor: count for sensor, count in counts.items() if count}
        self.use_settings()
        self.warm_up()

    def output_topic(self, plan: SensorPlan, name: str) -> Topic:
        return cloud_topic(self.scenario.output(plan))

    def _send_packets(self, sensor: str, address: str) -> None:
        sender = PacedSender(address, CLOUD_QUEUE)
        if any(other.address == sender.address for _, other in self._udp.values()):
            raise InputError(f"two sensors would send packets to {address}: give each its own udp_address")
        self._udp[sensor] = PacketEncoder(self.streams[sensor].chain.sensor), sender

    def use_settings(self) -> None:
        layouts = {
            sensor: plan.settings(self.settings(OutputSettings)) for sensor, plan in self.plans.items()
        }
        for name, layout in layouts.items():
            sensor = self.streams[name].chain.sensor
            self._messages[name].check(layout)
            layout.pack(Scan.of_sky(sensor.rays), sensor.head)
        self._layouts = layouts

    def is_connected(self) -> bool:
        return all(is_recorded(self, output.topic_name) for output in self.outputs.values())

    def as_external(self, stream: Stream, records: Array) -> ExternalCloud | None:
        read = partial(stream.chain.read_external, records, frame=stream.clouds, for_ray_drop=True)
        try:
            return read(stream.scale)
        except UnknownScaleError as error:
            self.warn_once(f"ray-drop goes by shape alone: {error}", "intensity scale")
            return read(IntensityScale(1))  # on which all points are equally bright

    def process(self, stream: Stream, scan: Scan, *, external: bool = False) -> Scan:
        return stream.chain.drop(scan, external=external)

    def publish(self, sensor: str, scan: Scan, header: Header) -> None:
        stamp_ns = stamp_of(header)
        self.send(self._messages[sensor].of(scan, self._layouts[sensor], stamp_ns, header.frame_id))
        if self.is_heard(livox := CUSTOM_POINTS.under(sensor)):
            self.send([Message(livox, stamp_ns, encode_livox(pack_points(scan), stamp_ns, header.frame_id))])
        if self.is_heard(classes := CLASSES.under(sensor)):
            self.send([class_cloud(scan, classes, stamp_ns, header.frame_id)])
        if sensor in self._udp:
            encoder, sender = self._udp[sensor]
            for packets in encoder.encode(scan.on_host(), stamp_ns):
                sender.send(packets)
        if sensor in self._to_finish and scan.frame + 1 >= self._to_finish[sensor]:
            del self._to_finish[sensor]
            if not self._to_finish:
                self._finish()

    def _finish(self) -> None:
        for encoder, sender in self._udp.values():
            for packets in encoder.finish():
                sender.send(packets)
            sender.close()
        self._udp.clear()
        self.get_logger().info("the run's duration is over")
        self.is_finished = True


NODE = RayDropNode
