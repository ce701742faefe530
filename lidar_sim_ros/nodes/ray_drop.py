"""The node of the learned stage, which publishes the finished cloud."""

from rclpy.time import Time
from std_msgs.msg import Header

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.frames import FrameSettings
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.core.settings import Settings
from lidar_sim_ros.io.clouds.external import ExternalCloud
from lidar_sim_ros.io.clouds.intensity_scale import IntensityScale
from lidar_sim_ros.io.clouds.point_types import ExtraSettings, OutputSettings
from lidar_sim_ros.io.messages.scans import ScanMessages
from lidar_sim_ros.io.packets.udp import PacedSender, PacketSettings
from lidar_sim_ros.io.packets.velodyne import PacketEncoder
from lidar_sim_ros.nodes.filter_node import FilterNode
from lidar_sim_ros.nodes.own_clock import is_recorded
from lidar_sim_ros.nodes.settings_node import QUEUE
from lidar_sim_ros.raydrop.options import RayDropSettings
from lidar_sim_ros.raydrop.stage import RayDrop


class RayDropNode(FilterNode):
    def __init__(self) -> None:
        super().__init__(
            "ray_drop",
            "points_attenuated",
            "points",
            fixed=[RayDropSettings, ExtraSettings, PacketSettings, FrameSettings],
            live=[OutputSettings],
        )
        if self.settings(RayDropSettings).ray_drop == "tuned":
            raise InputError(
                "ray_drop: pivotal tuning takes seconds a scan, so only the command line offers it"
            )
        self._ray_drop = RayDrop.from_settings(self.settings(RayDropSettings))
        self._messages = ScanMessages(self.sensor, self.settings(ExtraSettings), self.settings(FrameSettings))
        self.advertise(*self._messages.extra_topics)
        self.check(self.settings(OutputSettings))
        self.process(Scan.of_sky(self.sensor.rays))  # compile now, not when a scan is waiting
        udp = self.settings(PacketSettings)
        self._udp = (PacketEncoder(self.sensor), PacedSender(udp.udp_address, QUEUE)) if udp.packets else None

    def check(self, settings: Settings) -> None:
        if isinstance(settings, OutputSettings):
            self._messages.check(settings)
            settings.pack(Scan.of_sky(self.sensor.rays), self.sensor.head)

    def is_connected(self) -> bool:
        return is_recorded(self, self.output.topic_name)

    def as_external(self, records: Array) -> ExternalCloud | None:
        scale = IntensityScale(1)  # this stage reads no intensity
        reach = self.sensor.datasheet.max_range
        return ExternalCloud(records, scale, self.clouds, max_range=reach, name_patches=True)

    def process(self, scan: Scan, *, external: bool = False) -> Scan:
        if not self._ray_drop:
            return scan
        return self._ray_drop.apply(
            scan, self.sensor, materials=self.materials, seed=self.options.seed, threads=self.options.threads
        )

    def publish(self, scan: Scan, header: Header) -> None:
        stamp = Time.from_msg(header.stamp).nanoseconds
        self.send(self._messages.of(scan, self.settings(OutputSettings), stamp, header.frame_id))
        if self._udp:
            encoder, sender = self._udp
            for packets in encoder.encode(scan.on_host(), stamp):
                sender.send(packets)


NODE = RayDropNode
