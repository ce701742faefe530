"""An SDF heightmap's picture or elevation model as triangles."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.inputs import as_input
from lidar_sim_ros.scene.loaders.meshes.parts import blamed_on
from lidar_sim_ros.scene.mesh import MAX_TRIANGLES
from lidar_sim_ros.scene.surfaces import height_field, height_grid

_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm")
# GDAL's driver for each suffix. Left to choose, it also opens files that only point to a URL.
_DRIVERS = {
    ".tif": "GTiff",
    ".tiff": "GTiff",
    ".dem": "USGSDEM",
    ".asc": "AAIGrid",
    ".hgt": "SRTMHGT",
    ".dt0": "DTED",
    ".dt1": "DTED",
    ".dt2": "DTED",
}
HEIGHTMAP_SUFFIXES = (*_PICTURE_SUFFIXES, *_DRIVERS)
NO_DATA = -9999  # metres; an elevation at or below it is a gap, whatever the file says
METRES_PER_DEGREE = 111_320


def terrain(path: Path, size: Array | None) -> Array:
    """The (n, 3, 3) triangles of a heightmap. It is centred, with the top row at +y.

    Args:
        path: A picture or an elevation model.
        size: The (3,) metres that it spans. If None, a picture spans 1 m and an elevation model its own size.
    """
    with blamed_on(path):
        if path.suffix.lower() in _DRIVERS:
            return height_field(_elevation_grid(as_input(path), size))
        with Image.open(as_input(path)) as picture:
            _check_pixels(picture.height, picture.width)
            brightness = np.asarray(picture.convert("F"))
    width, depth, height = np.ones(3) if size is None else size
    return height_field(height_grid(brightness * (height / (brightness.max() or 1)), width, depth))


def _check_pixels(rows: int, columns: int) -> None:
    if not 1 <= 2 * (rows - 1) * (columns - 1) <= MAX_TRIANGLES:
        raise InputError(f"a heightmap must give 1 to {MAX_TRIANGLES:,} triangles, two a pixel")


def _elevation_grid(path: Path, size: Array | None) -> Array:
    """As in Gazebo, the lowest point keeps its elevation, and `size` spans the raster padded to a square."""
    import rasterio

    with rasterio.open(path.absolute(), driver=_DRIVERS[path.suffix.lower()]) as raster:
        rows, columns = raster.shape
        _check_pixels(*(raster.shape if size is None else [max(raster.shape)] * 2))
        metres = np.ma.masked_invalid(raster.read(1, masked=True, out_dtype=np.float64))
        pixel_width, pixel_depth = _pixel_size(raster)
    metres = np.ma.masked_less_equal(metres, NO_DATA)
    if not metres.count():
        raise InputError("the elevation model holds no elevations")
    lowest = metres.min()
    relief = metres.filled(lowest) - lowest
    if size is None:
        return height_grid(lowest + relief, pixel_width * (columns - 1), pixel_depth * (rows - 1))
    side = max(rows, columns)
    square = np.pad(relief, ((0, side - rows), (0, side - columns)))
    return height_grid(lowest + square * (size[2] / (relief.max() or 1)), size[0], size[1])


def _pixel_size(raster: Any) -> tuple[float, float]:
    """In metres, to the east and to the north."""
    east, north = raster.res
    if raster.crs and raster.crs.is_geographic:
        latitude = math.radians((raster.bounds.top + raster.bounds.bottom) / 2)
        return east * METRES_PER_DEGREE * math.cos(latitude), north * METRES_PER_DEGREE
    unit = raster.crs.linear_units_factor[1] if raster.crs and raster.crs.is_projected else 1
    return east * unit, north * unit
