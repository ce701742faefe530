"""Weather, and the extinction that it causes."""

import math
from typing import Literal

from lidar_sim_ros.settings import Settings, setting

MOR_CONTRAST = math.log(20)  # meteorological optical range: 5% of the light is left
KIM_CONTRAST = 3.91  # Kim's visibility: 2% is left
HUANG_CONSTANT = 3.316  # eq. 6, for 905 nm


class Weather(Settings):
    visibility: float = setting(
        math.inf, "Meteorological optical range in metres; inf is clear air.", ge=1, allow_inf_nan=True
    )
    visibility_spread: float = setting(
        0.1, "Standard deviation of visibility from ray to ray, as a share of it.", ge=0, lt=0.49
    )
    rain: float = setting(0.0, "Rainfall in mm/h.", ge=0, le=500)
    snow: float = setting(0.0, "Snowfall in mm/h of water.", ge=0, le=100)
    law: Literal["kim", "huang"] = setting(
        "kim", "From visibility to extinction: ln 20 / V with Kim's wavelength term, or Huang's 3.316 / V."
    )

    def fog_extinction(self, wavelength_nm: float = 905) -> float:
        """Per metre, at the mean visibility."""
        if self.law == "huang":
            return HUANG_CONSTANT / self.visibility
        exponent = kim_exponent(self.visibility * KIM_CONTRAST / MOR_CONTRAST / 1000)
        return MOR_CONTRAST / self.visibility * (wavelength_nm / 550) ** -exponent

    def precipitation_extinction(self) -> float:
        """Per metre, for exponential size distributions of particles much larger than the wavelength."""
        kinds = [(self.rain, 8000, 0, 4.1, -0.21), (self.snow, 7600, -0.87, 2.55, -0.48)]
        return sum(
            1e-6 * math.pi * count / slope**3 * rate ** (count_power - 3 * slope_power)
            for rate, count, count_power, slope, slope_power in kinds
        )


def kim_exponent(visibility_km: float) -> float:
    if visibility_km > 6:
        return 1.6 if visibility_km > 50 else 1.3
    return 0.16 * visibility_km + 0.34 if visibility_km > 1 else max(visibility_km - 0.5, 0)
