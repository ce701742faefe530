"""The rays that a vehicle's own body blanks. No mask applies unless the user names one."""

from pathlib import Path

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.inputs import as_input
from lidar_sim_ros.core.scan import Rays
from lidar_sim_ros.io.clouds.npz import read_array
from lidar_sim_ros.raydrop.canvas import COLUMNS, column_position, elevation_of

OF_MODEL = "model"


def read_mask(path: Path) -> Array:
    """Beams x columns, True where blanked: a picture's light pixels, or a .npz's array `shadow`."""
    if path.suffix.lower() == ".npz":
        return np.atleast_2d(read_array(path, "shadow")).astype(bool)
    from PIL import Image

    try:
        with Image.open(as_input(path)) as picture:
            return np.asarray(picture.convert("L")) > 127
    except OSError as error:
        raise InputError(f"cannot read the shadow mask {path}: {error}") from error


def blanked(mask: Array, elevation: Array, rays: Rays) -> Array:
    """For each ray, by its direction. The mask has a row for each elevation, and columns from the rear."""
    if mask.ndim != 2 or len(mask) != len(elevation):
        raise InputError(
            f"the shadow mask is {mask.shape}, but needs one row for each of the {len(elevation)} beams"
        )
    row = np.searchsorted(-(elevation[1:] + elevation[:-1]) / 2, -elevation_of(rays.direction))
    return mask[row, (column_position(rays.direction) * mask.shape[1] / COLUMNS).astype(int)]
