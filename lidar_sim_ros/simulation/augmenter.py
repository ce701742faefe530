"""The last two stages in a row, for somebody else's clouds."""

from typing import Literal

import numpy as np

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.clouds.external import ChangedCloud, ExternalSettings
from lidar_sim_ros.io.clouds.intensity_scale import IntensityScale
from lidar_sim_ros.raydrop.stage import RayDrop
from lidar_sim_ros.sensor.sensor import Sensor
from lidar_sim_ros.simulation.stages import StageChain


class Augmenter(StageChain):
    """Puts weather on one stream of clouds from a recording or another simulator.

    Args:
        sensor: Gives the optics and the range; its beams do not matter.
        weather: Fog, rain and snow.
        source: A `recorded` cloud gets the weather only. An `ideal` one gets noise and ray-drop too.
        intensity_scale: The intensity that means 100% reflectance; unset, the data must tell it.
        physics: How the receiver detects and measures echoes.
        ray_drop: For an ideal source: True for the shipped model, False for none, or a `RayDrop`.
        seed: With the number of the cloud, it fixes every random draw.
        threads: How many threads to use; 0 for all cores. It never changes a result.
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
        ExternalSettings(source=source, intensity_scale=intensity_scale)  # checks them
        if source == "recorded":
            ray_drop = False
        super().__init__(
            sensor, weather=weather, physics=physics, ray_drop=ray_drop, seed=seed, threads=threads
        )
        self._source = source
        self._scale = IntensityScale(intensity_scale)

    @property
    def source(self) -> str:
        """`recorded` or `ideal`. It cannot change within a stream."""
        return self._source

    def augment(self, records: Array) -> Array:
        """Return the next cloud with weather on it, in the same layout.

        Args:
            records: A record array with x, y and z in metres, in the sensor's frame. It is flat, or rows x
                columns if the cloud is organised.
        """
        if not isinstance(records, np.ndarray) or not records.dtype.names or records.ndim not in (1, 2):
            raise InputError("a cloud must be a numpy record array with the fields x, y and z")
        changed = self.change(np.atleast_2d(records)).records
        return changed[0] if records.ndim == 1 else changed

    def change(self, records: Array) -> ChangedCloud:
        """As `augment` for rows x columns, with what became of each point, so that its label can follow."""
        is_ideal = self._source == "ideal"
        with self._frames(1) as (frame,):
            if not records.size or (self.weather.is_clear and not is_ideal):
                return ChangedCloud.unchanged(records)
            cloud = self.read_external(
                records, self._scale, frame, for_ray_drop=is_ideal and bool(self.ray_drop)
            )
            stages = self.measure if is_ideal else self.attenuate
            return cloud.written_back(stages(cloud.scan, self._source))
