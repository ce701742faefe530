"""What the intensities in somebody else's clouds mean."""

import logging

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.clouds.fields import BRIGHTNESS, CALIBRATED, RING, find, plain

UNKNOWN = 30.0  # percent
STRAY = 0.001  # the share of points that may lie beyond a scale without changing it


class IntensityScale:
    """The value that means 100% reflectance. The first cloud with any intensity fixes it for its stream."""

    def __init__(self, given: float | None = None) -> None:
        self._white, self._top = given, np.inf

    def percent(self, records: Array) -> Array:
        """Each point's calibrated intensity."""
        name = next(iter(find(records, BRIGHTNESS)), "")
        values = records[name].astype(np.float32).ravel() if name else np.zeros(records.size, np.float32)
        if np.count_nonzero(values < 0) > len(values) / 2:
            raise InputError(f"`{name}` is mostly negative, as decibels are: it must grow from zero")
        if not self._white and (values > 0).any():
            self._top = 1 if records.dtype[name].kind == "f" and not _exceeds(values, 1) else 255
            # Drivers that name the beam also calibrate; data sets like KITTI use the whole scale.
            calibrated = plain(name) == CALIBRATED or find(records, RING)
            self._white = self._top * (100 / 255 if calibrated else 1)
            if not _exceeds(values, self._top):
                message = "taking `%s` %.3g as 100%% reflectance; set intensity_scale if that is wrong"
                logging.getLogger(__name__).info(message, name, self._white)
        if not (self._white and name):  # as from a simulator that does not model it
            return np.full(records.size, UNKNOWN, np.float32)
        if _exceeds(values, self._top):
            raise InputError(
                f"`{name}` reaches {np.nanmax(values):g} (mean {np.nanmean(values):.3g}), so its scale is "
                "unknown: set intensity_scale to the value that means 100% reflectance"
            )
        values *= np.float32(100 / self._white)
        return values


def _exceeds(values: Array, top: float) -> bool:
    return bool(np.count_nonzero(values > 1.1 * top) > STRAY * len(values))
