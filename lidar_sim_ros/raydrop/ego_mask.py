"""The rays that a vehicle's own body blanks. No mask applies unless the user names one as `shadow`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.inputs import as_input
from lidar_sim_ros.core.scan import Rays
from lidar_sim_ros.io.clouds.npz import read_array
from lidar_sim_ros.raydrop.model import Domain
from lidar_sim_ros.raydrop.range_image import COLUMNS, column_position, elevation_of, nearest_row
from lidar_sim_ros.sensor.sensor import Sensor

OF_MODEL = "model"  # the value of `shadow` that means the training vehicle's mask


class EgoMask(NamedTuple):
    pixels: Array | None = (
        None  # rows x columns bool, True where blanked; columns run clockwise from the rear
    )
    elevation: Array | None = None  # of each row in radians; None if the rows are the sensor's own beams

    @staticmethod
    def named(shadow: str | Path, trained_on: Domain) -> "EgoMask":
        """What a user means by `shadow`: no mask, the training vehicle's, or a file."""
        if not shadow:
            return EgoMask()
        if shadow == OF_MODEL:
            return EgoMask(trained_on.ego_mask, trained_on.elevation)
        return EgoMask(_read_pixels(Path(shadow).expanduser()))

    def blanked_rays(self, rays: Rays, sensor: Sensor) -> Array:
        """The indices of the rays whose direction the mask covers."""
        if self.pixels is None:
            return np.zeros(0, np.int64)
        elevation = self.elevation
        if elevation is None:
            elevation = sensor.head.elevation if sensor.head else np.zeros(1)
        if self.pixels.ndim != 2 or len(self.pixels) != len(elevation):
            raise InputError(
                f"the shadow mask is {self.pixels.shape}, "
                f"but needs one row for each of the {len(elevation)} beams"
            )
        row = nearest_row(elevation, elevation_of(rays.direction))
        column = (column_position(rays.direction) * self.pixels.shape[1] / COLUMNS).astype(int)
        return np.flatnonzero(self.pixels[row, column])


def _read_pixels(path: Path) -> Array:
    """A picture's light pixels, or the array `shadow` of a .npz."""
    if path.suffix.lower() == ".npz":
        return np.atleast_2d(read_array(path, "shadow")).astype(bool)
    from PIL import Image

    try:
        with Image.open(as_input(path)) as picture:
            return np.asarray(picture.convert("L")) > 127
    except OSError as error:
        raise InputError(f"cannot read the shadow mask {path}: {error}") from error
