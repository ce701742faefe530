"""The node of the physical stage."""

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.stage import attenuate
from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.nodes.stage_node import FilterNode
from lidar_sim_ros.scan import Scan


class AttenuationNoiseNode(FilterNode):
    INPUT = "points_ideal"

    def __init__(self) -> None:
        super().__init__("attenuation_noise", "points_attenuated", fixed=[], live=[Weather, Physics])
        self.process(Scan.of_sky(self.sensor.rays))  # compile now, not when a scan is waiting

    def process(self, scan: Scan) -> Scan:
        weather, physics, options = self.settings(Weather), self.settings(Physics), self.options
        return attenuate(
            scan, self.sensor.datasheet, weather, physics, seed=options.seed, threads=options.threads
        )


NODE = AttenuationNoiseNode
