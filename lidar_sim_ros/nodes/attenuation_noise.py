"""The node of the physical stage."""

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.stage import attenuate
from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.formats.foreign import ForeignCloud, ForeignSettings
from lidar_sim_ros.nodes.filter_node import FilterNode
from lidar_sim_ros.scan import Scan


class AttenuationNoiseNode(FilterNode):
    def __init__(self) -> None:
        super().__init__(
            "attenuation_noise", "points_ideal", "points_attenuated", fixed=[], live=[Weather, Physics]
        )
        self.process(Scan.of_sky(self.sensor.rays))  # compile now, not when a scan is waiting

    def as_foreign(self, records: Array) -> ForeignCloud | None:
        weather, chained = self.settings(Weather), bool(self.downstream)
        if weather.is_clear and self.settings(ForeignSettings).source == "recorded" and not chained:
            return None
        return ForeignCloud(
            records,
            self.scale,
            self.clouds,
            max_range=self.sensor.datasheet.max_range,
            find_ground=weather.ground_water > 0,
            name_patches=chained,
        )

    def process(self, scan: Scan, *, foreign: bool = False) -> Scan:
        return attenuate(
            scan,
            self.sensor.datasheet,
            self.settings(Weather),
            self.settings(Physics),
            materials=self.materials,
            origin=self.settings(ForeignSettings).source if foreign else "raycaster",
            seed=self.options.seed,
            threads=self.options.threads,
        )


NODE = AttenuationNoiseNode
