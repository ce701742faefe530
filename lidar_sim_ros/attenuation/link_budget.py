"""How strong an echo is, in units of the faintest that the sensor detects."""

from __future__ import annotations

import math
from typing import NamedTuple

from scipy.special import lambertw

from lidar_sim_ros.kernels import inline


class LinkBudget(NamedTuple):
    """Signal = constant x reflectance x exp(-2 x extinction x R) / R ** exponent (eq. 7)."""

    constant: float
    extinction: float  # per metre: a fit to the instrument, to which the weather's adds
    exponent: float

    @staticmethod
    def calibrate(range_at_10: float, range_at_80: float) -> LinkBudget:
        """Fit the two ranges that a datasheet gives, on targets of 10% and 80% reflectance."""
        gain, stretch = math.log(8), math.log(range_at_80 / range_at_10)
        extinction, exponent = (gain - 2 * stretch) / (2 * (range_at_80 - range_at_10)), 2.0
        if extinction < 0:  # range grows faster than an inverse square allows
            extinction, exponent = 0.0, gain / stretch
        return LinkBudget(
            range_at_10**exponent * math.exp(2 * extinction * range_at_10) / 0.1, extinction, exponent
        )

    def max_range(self, reflectance: float, weather_extinction: float = 0.0) -> float:
        """The range in metres at which the signal is 1."""
        lossless = (self.constant * reflectance) ** (1 / self.exponent)
        rate = 2 * (self.extinction + weather_extinction) / self.exponent
        return float(lambertw(rate * lossless).real / rate) if rate else lossless


@inline
def clear_signal(link: LinkBudget, reflectance: float, distance: float) -> float:
    spreading = distance * distance if link.exponent == 2 else distance**link.exponent
    return link.constant * reflectance * math.exp(-(link.extinction + link.extinction) * distance) / spreading
