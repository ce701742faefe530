"""The last two stages in a row, for somebody else's clouds."""

from typing import Literal

import numpy as np

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.stage import attenuate
from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.attributes import Checked, whole_number
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.clouds.external import ChangedCloud, ExternalCloud, ExternalSettings
from lidar_sim_ros.io.clouds.intensity_scale import IntensityScale
from lidar_sim_ros.raydrop.stage import RayDrop
from lidar_sim_ros.sensor.sensor import Sensor
from lidar_sim_ros.simulation.stages import LaterStages


class Augmenter(LaterStages):
    """Puts weather on one stream of clouds. `sensor` gives the optics; its beams do not matter.

    A recorded cloud gets the weather only. One from an ideal simulator gets noise and ray-drop too.
    `intensity_scale` is the value that means 100% reflectance, if the data do not tell it.
    """

    sensor = Checked[Sensor](Sensor, "a Sensor, such as Sensor.preset(name)")
    threads = whole_number()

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
        ExternalSettings(source=source, intensity_scale=intensity_scale)  # checks them
        self.sensor = sensor
        self.weather = weather
        self.physics = physics
        self.ray_drop = source == "ideal" and ray_drop
        self.seed = seed
        self.threads = threads
        self.next_frame = 0
        self._source = source
        self._scale = IntensityScale(intensity_scale)

    @property
    def source(self) -> str:
        """A stream keeps it."""
        return self._source

    def augment(self, records: Array) -> Array:
        """Takes records with x, y and z in the sensor's frame: flat, or rows x columns if organised."""
        if not isinstance(records, np.ndarray) or not records.dtype.names or records.ndim not in (1, 2):
            raise InputError("a cloud must be a numpy record array with the fields x, y and z")
        changed = self.change(np.atleast_2d(records)).records
        return changed[0] if records.ndim == 1 else changed

    def change(self, records: Array) -> ChangedCloud:
        """As `augment` for rows x columns, with what became of each point, so that its label can follow."""
        with self._frames(1) as (frame,):
            if not records.size or (self._source == "recorded" and self.weather.is_clear):
                return ChangedCloud.unchanged(records)
            return self._changed(records, frame)

    def _changed(self, records: Array, frame: int) -> ChangedCloud:
        ray_drop = self.ray_drop if self._source == "ideal" else None
        cloud = ExternalCloud(
            records,
            self._scale,
            frame,
            max_range=self.sensor.datasheet.max_range,
            find_ground=self.weather.ground_water > 0,
            name_patches=bool(ray_drop),
        )
        scan = attenuate(
            cloud.scan,
            self.sensor.datasheet,
            self.weather,
            self.physics,
            origin=self._source,
            seed=self.seed,
            threads=self.threads,
        )
        if ray_drop:
            scan = ray_drop.apply(scan, self.sensor, seed=self.seed, threads=self.threads)
        return cloud.written_back(scan)
