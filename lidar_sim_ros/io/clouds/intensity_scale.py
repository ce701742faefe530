"""What the intensities in external clouds mean."""

import logging

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.clouds.fields import BRIGHTNESS, CALIBRATED, RING, find, plain_name

_log = logging.getLogger(__name__)
DEFAULT_PERCENT = 30.0  # the reflectance of every point in a cloud that has no intensities
STRAY_FRACTION = 0.001  # of the points, which may lie beyond a scale without changing it


class UnknownScaleError(InputError):
    """A cloud's intensities do not tell its reflectances."""


class IntensityScale:
    """The intensity that means 100% reflectance in one stream of clouds.

    Args:
        given: That intensity, if it is known. Otherwise the first cloud with any intensity fixes it.
    """

    def __init__(self, given: float | None = None) -> None:
        self._white = given
        self._full_scale = np.inf  # the greatest value that an inferred scale allows

    def percent(self, records: Array) -> Array:
        """A flat float32 array of each point's calibrated intensity, on which 100 is a white surface."""
        names = find(records, BRIGHTNESS)
        if not names:  # as from a simulator that does not model it
            return np.full(records.size, DEFAULT_PERCENT, np.float32)
        name = names[0]
        values = records[name].astype(np.float32).ravel()
        if np.count_nonzero(values < 0) > len(values) / 2:
            raise UnknownScaleError(f"`{name}` is mostly negative, as decibels are: it must grow from zero")
        if not self._white:
            if not (values > 0).any():
                return np.full(records.size, DEFAULT_PERCENT, np.float32)
            self._white = self._infer(records, name, values)
        if _exceeds(values, self._full_scale):
            raise UnknownScaleError(
                f"`{name}` reaches {np.nanmax(values):g} (mean {np.nanmean(values):.3g}), so its scale is "
                "unknown: set intensity_scale to the value that means 100% reflectance"
            )
        values *= np.float32(100 / self._white)
        return values

    def _infer(self, records: Array, name: str, values: Array) -> float:
        """Fix the full scale from the `values` of the field `name`, and return the intensity of white."""
        is_up_to_one = records.dtype[name].kind == "f" and not _exceeds(values, 1)
        self._full_scale = 1 if is_up_to_one else 255
        # Drivers that number the beams also calibrate. Data sets such as KITTI use the whole scale.
        is_calibrated = plain_name(name) == CALIBRATED or find(records, RING)
        white = self._full_scale * (100 / 255) if is_calibrated else self._full_scale
        if not _exceeds(values, self._full_scale):
            _log.info(
                "taking `%s` %.3g as 100%% reflectance; set intensity_scale if that is wrong", name, white
            )
        return white


def _exceeds(values: Array, full_scale: float) -> bool:
    return bool(np.count_nonzero(values > 1.1 * full_scale) > STRAY_FRACTION * len(values))
