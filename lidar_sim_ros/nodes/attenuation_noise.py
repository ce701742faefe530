"""The node of the physical stage."""

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.stage import attenuate
from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.io.clouds.external import ExternalCloud, ExternalSettings
from lidar_sim_ros.nodes.filter_node import FilterNode


class AttenuationNoiseNode(FilterNode):
    def __init__(self) -> None:
        super().__init__(
            "attenuation_noise", "points_ideal", "points_attenuated", fixed=[], live=[Weather, Physics]
        )
        self.process(Scan.of_sky(self.sensor.rays))  # compile now, not when a scan is waiting

    def as_external(self, records: Array) -> ExternalCloud | None:
        weather, chained = self.settings(Weather), bool(self.downstream)
        if weather.is_clear and self.settings(ExternalSettings).source == "recorded" and not chained:
            return None
        return ExternalCloud(
            records,
            self.scale,
            self.clouds,
            max_range=self.sensor.datasheet.max_range,
            find_ground=weather.ground_water > 0,
            name_patches=chained,
        )

    def process(self, scan: Scan, *, external: bool = False) -> Scan:
        return attenuate(
            scan,
            self.sensor.datasheet,
            self.settings(Weather),
            self.settings(Physics),
            materials=self.materials,
            origin=self.settings(ExternalSettings).source if external else "raycaster",
            seed=self.options.seed,
            threads=self.options.threads,
        )


NODE = AttenuationNoiseNode
