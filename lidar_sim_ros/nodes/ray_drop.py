"""The node of the learned stage, which publishes the finished cloud."""

from std_msgs.msg import Header

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.formats.foreign import ForeignCloud
from lidar_sim_ros.formats.intensity_scale import IntensityScale
from lidar_sim_ros.formats.point_types import OutputSettings
from lidar_sim_ros.nodes.filter_node import FilterNode
from lidar_sim_ros.nodes.stage_node import cloud_message
from lidar_sim_ros.raydrop.options import RayDropSettings
from lidar_sim_ros.raydrop.stage import RayDrop
from lidar_sim_ros.scan import Scan


class RayDropNode(FilterNode):
    def __init__(self) -> None:
        super().__init__(
            "ray_drop", "points_attenuated", "points", fixed=[RayDropSettings], live=[OutputSettings]
        )
        if self.settings(RayDropSettings).ray_drop == "tuned":
            raise InputError(
                "ray_drop: pivotal tuning takes seconds a scan, so only the command line offers it"
            )
        self._ray_drop = RayDrop.from_settings(self.settings(RayDropSettings))
        self.settings(OutputSettings).pack(self.process(Scan.of_sky(self.sensor.rays)))  # compile now

    def as_foreign(self, records: Array) -> ForeignCloud | None:
        return ForeignCloud(
            records, IntensityScale(1), self.clouds, name_patches=True
        )  # it reads no intensity

    def process(self, scan: Scan, *, foreign: bool = False) -> Scan:
        if not self._ray_drop:
            return scan
        return self._ray_drop.apply(scan, self.sensor, materials=self.materials, seed=self.options.seed)

    def emit(self, scan: Scan, header: Header) -> None:
        layout = self.settings(OutputSettings)
        self.output.publish(cloud_message(layout.pack(scan), header, dense=layout.dense))


NODE = RayDropNode
