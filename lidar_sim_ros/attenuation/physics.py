"""The choices between realism and the paper as published."""

from typing import Literal

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.scene.materials import MATERIALS
from lidar_sim_ros.settings import Settings, setting

# The share of its reflectance that rough ground keeps at grazing incidence, where a smooth matt surface
# keeps none. Asphalt's lets an HDL-64E see the road to 40 m, as in KITTI; the others are estimates.
ROUGHNESS = {"asphalt": 0.5, "road_paint": 0.3, "concrete": 0.3, "grass": 0.5, "soil": 0.4, "foliage": 0.3}


class Physics(Settings):
    reflectances: Literal["realistic", "huang"] = setting(
        "realistic", "Reflectances as measured outdoors, or the much brighter table of Huang et al."
    )
    detection: Literal["soft", "threshold"] = setting(
        "soft", "Whether returns thin out around the maximum range, or stop at it as in the paper."
    )
    range_noise: bool = setting(True, "Add the sensor's noise to ranges and round them to its step.")

    def surfaces(self) -> Array:
        """Reflectance and roughness, one row a material."""
        if self.reflectances == "huang":
            return np.array([(m.huang_reflectance, 0) for m in MATERIALS], np.float32)
        return np.array([(m.reflectance, ROUGHNESS.get(m.name, 0)) for m in MATERIALS], np.float32)
