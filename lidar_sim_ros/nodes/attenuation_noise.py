"""The node of the physical stage."""

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.io.clouds.external import ExternalCloud, ExternalSettings
from lidar_sim_ros.nodes.filter_node import FilterNode, Stream


class AttenuationNoiseNode(FilterNode):
    def __init__(self) -> None:
        super().__init__(
            "attenuation_noise",
            source="points_ideal",
            output="points_attenuated",
            fixed=[],
            live=[Weather, Physics],
        )
        self._source = self.settings(ExternalSettings).source
        self.use_settings()
        self.warm_up()

    def use_settings(self) -> None:
        for sensor, stream in self.streams.items():
            stream.chain.weather = self.settings(Weather)
            stream.chain.physics = self.plans[sensor].settings(self.settings(Physics))

    def as_external(self, stream: Stream, records: Array) -> ExternalCloud | None:
        has_ray_drop = bool(self.downstream)
        if stream.chain.weather.is_clear and self._source == "recorded" and not has_ray_drop:
            return None
        return stream.chain.read_external(records, stream.scale, stream.clouds, for_ray_drop=has_ray_drop)

    def process(self, stream: Stream, scan: Scan, *, external: bool = False) -> Scan:
        return stream.chain.attenuate(scan, self._source if external else "raycaster")


NODE = AttenuationNoiseNode
