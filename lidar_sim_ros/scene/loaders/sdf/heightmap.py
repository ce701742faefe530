"""An SDF heightmap's picture as triangles."""

from pathlib import Path

import numpy as np
from PIL import Image

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.inputs import as_input
from lidar_sim_ros.scene.loaders.meshes.parts import blamed_on
from lidar_sim_ros.scene.mesh import MAX_TRIANGLES

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm")


def terrain(path: Path, size: Array) -> Array:
    """The (n, 3, 3) float32 triangles of a picture, over `size`, (3,) metres.

    It is centred, with the top row at +y. As in Gazebo, black is at zero and the brightest pixel at the top.
    """
    with blamed_on(path), Image.open(as_input(path)) as picture:
        if not 1 <= 2 * (picture.width - 1) * (picture.height - 1) <= MAX_TRIANGLES:
            raise InputError(f"a heightmap must give 1 to {MAX_TRIANGLES:,} triangles, two a pixel")
        brightness = np.asarray(picture.convert("F"))
    rows, columns = brightness.shape
    x, y = np.meshgrid(np.linspace(-0.5, 0.5, columns), np.linspace(0.5, -0.5, rows))
    z = brightness / (brightness.max() or 1)
    grid = (np.dstack([x, y, z]) * size).astype(np.float32)
    north_west, north_east = grid[:-1, :-1], grid[:-1, 1:]
    south_west, south_east = grid[1:, :-1], grid[1:, 1:]
    corners = [south_west, south_east, north_east, south_west, north_east, north_west]
    return np.stack(corners, axis=2).reshape(-1, 3, 3)
