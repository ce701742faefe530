"""The node of the learned stage, which publishes the finished cloud."""

from std_msgs.msg import Header

from lidar_sim_ros.errors import InputError
from lidar_sim_ros.formats.points import pack_points
from lidar_sim_ros.nodes.stage_node import FilterNode, cloud_message
from lidar_sim_ros.raydrop.options import RayDropSettings
from lidar_sim_ros.raydrop.stage import RayDrop
from lidar_sim_ros.scan import Scan


class RayDropNode(FilterNode):
    INPUT = "points_attenuated"

    def __init__(self) -> None:
        super().__init__("ray_drop", "points", fixed=[RayDropSettings])
        if self.settings(RayDropSettings).ray_drop == "tuned":
            raise InputError(
                "ray_drop: pivotal tuning takes seconds a scan, so only `lidar-sim run` offers it"
            )
        self._ray_drop = RayDrop.from_settings(self.settings(RayDropSettings))
        pack_points(self.process(Scan.of_sky(self.sensor.rays)))  # compile now, not when a scan is waiting

    def process(self, scan: Scan) -> Scan:
        return (
            self._ray_drop.apply(scan, self.sensor.datasheet, seed=self.options.seed)
            if self._ray_drop
            else scan
        )

    def emit(self, scan: Scan, header: Header) -> None:
        self.output.publish(cloud_message(pack_points(scan), header, dense=True))


NODE = RayDropNode
