"""The last two stages in a row, for somebody else's clouds."""

from typing import Literal

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.stage import attenuate
from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.formats.foreign import ForeignCloud, ForeignSettings
from lidar_sim_ros.formats.intensity_scale import IntensityScale
from lidar_sim_ros.raydrop.stage import RayDrop
from lidar_sim_ros.sensor.sensor import Sensor


class Augmenter:
    """Puts weather on one stream of clouds. `sensor` gives the optics; its beams do not matter.

    A recorded cloud gets the weather only. One from an ideal simulator gets noise and ray-drop too.
    `intensity_scale` is the value that means 100% reflectance, if the data do not tell it.
    """

    def __init__(
        self,
        sensor: Sensor,
        weather: Weather,
        *,
        source: Literal["recorded", "ideal"] = "recorded",
        intensity_scale: float | None = None,
        physics: Physics | None = None,
        ray_drop: RayDrop | bool = True,
        seed: int = 0,
        threads: int = 0,
    ) -> None:
        ForeignSettings(source=source, intensity_scale=intensity_scale)  # checks them
        self.sensor = sensor
        self.weather, self.physics, self.source = (
            weather,
            physics or Physics(),
            source,
        )
        self.ray_drop = source == "ideal" and (RayDrop.load() if ray_drop is True else ray_drop)
        self.seed, self.threads, self.next_frame, self._scale = (
            seed,
            threads,
            0,
            IntensityScale(intensity_scale),
        )

    def augment(self, records: Array) -> Array:
        """Takes records with x, y and z in the sensor's frame: flat, or rows x columns if organised."""
        if records.ndim == 1:
            return self.augment(records[None])[0]
        frame, self.next_frame = self.next_frame, self.next_frame + 1
        if not records.size or (self.source == "recorded" and self.weather.is_clear):
            return records
        cloud = ForeignCloud(
            records,
            self._scale,
            frame,
            find_ground=self.weather.ground_water > 0,
            name_patches=bool(self.ray_drop),
        )
        scan = attenuate(
            cloud.scan,
            self.sensor.datasheet,
            self.weather,
            self.physics,
            origin=self.source,
            seed=self.seed,
            threads=self.threads,
        )
        if self.ray_drop:
            scan = self.ray_drop.apply(scan, self.sensor, seed=self.seed, threads=self.threads)
        return cloud.written_back(scan)
