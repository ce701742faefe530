"""The rays that a vehicle's own body blanks. The setting `shadow` or the sensor file gives the mask."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.angles import column_azimuths, column_position, elevation_of, nearest_row
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.inputs import as_input
from lidar_sim_ros.core.scan import Rays
from lidar_sim_ros.io.clouds.npz import read_array
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.sensor.sensor import Sensor

OF_MODEL = "model"  # the value of `shadow` that means the training vehicle's mask
DRAWN_COLUMNS = 7200


class EgoMask(NamedTuple):
    pixels: Array | None = None  # rows x columns bool, True where blanked; clockwise from the rear
    elevation: Array | None = None  # of each row in radians; None if the rows are the sensor's own beams

    @staticmethod
    def named(shadow: str | Path, model: Model) -> "EgoMask":
        """What a user means by `shadow`: no mask, the training vehicle's, or a file."""
        if not shadow:
            return EgoMask()
        if shadow == OF_MODEL:
            # The default model was trained on many mounts, and has no vehicle of its own.
            trained_on = (Model.load("kitti") if model.name == "default" else model).domain
            return EgoMask(trained_on.ego_mask, trained_on.elevation)
        return EgoMask(_read_pixels(Path(shadow).expanduser()))

    def blanked_rays(self, rays: Rays, sensor: Sensor) -> Array:
        """The indices of the rays that the mask covers. Without one, the sensor file's applies."""
        if self.pixels is None:
            return _blanked_by_sensor_file(rays, sensor)
        elevation = beam_elevations(sensor) if self.elevation is None else self.elevation
        if self.pixels.ndim != 2 or len(self.pixels) != len(elevation):
            raise InputError(
                f"the shadow mask is {self.pixels.shape}, "
                f"but needs one row for each of the {len(elevation)} beams"
            )
        row = nearest_row(elevation, elevation_of(rays.direction))
        column = column_position(rays.direction, self.pixels.shape[1]).astype(int)
        return np.flatnonzero(self.pixels[row, column])


def beam_elevations(sensor: Sensor) -> Array:
    """In radians, top first. Rays that form no grid count as one beam."""
    return sensor.head.elevation if sensor.head else np.zeros(1)


def _blanked_by_sensor_file(rays: Rays, sensor: Sensor) -> Array:
    if not sensor.datasheet.shadow:
        return np.zeros(0, np.int64)
    return EgoMask(_drawn(sensor.datasheet.shadow, len(beam_elevations(sensor)))).blanked_rays(rays, sensor)


@lru_cache(maxsize=8)
def _drawn(shadow: tuple[tuple[int, float, float], ...], beams: int) -> Array:
    """The pixels of a sensor file's `shadow`."""
    pixels = np.zeros((beams, DRAWN_COLUMNS), bool)
    azimuth_deg = np.degrees(column_azimuths(DRAWN_COLUMNS))
    for ring, from_deg, to_deg in shadow:
        width_deg = 360 if to_deg - from_deg >= 360 else (to_deg - from_deg) % 360
        pixels[beams - 1 - ring] |= (azimuth_deg - from_deg) % 360 <= width_deg
    return pixels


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
