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
    """Centred, with the top row at +y. As in Gazebo, black is at zero and the brightest pixel at size z."""
    with blamed_on(path), Image.open(as_input(path)) as picture:
        if not 1 <= 2 * (picture.width - 1) * (picture.height - 1) <= MAX_TRIANGLES:
            raise InputError(f"a heightmap must give 1 to {MAX_TRIANGLES:,} triangles, two a pixel")
        level = np.asarray(picture.convert("F"))
    x, y = np.meshgrid(np.linspace(-0.5, 0.5, level.shape[1]), np.linspace(0.5, -0.5, level.shape[0]))
    p = (np.dstack([x, y, level / (level.max() or 1)]) * size).astype(np.float32)
    return np.stack([p[1:, :-1], p[1:, 1:], p[:-1, 1:], p[1:, :-1], p[:-1, 1:], p[:-1, :-1]], 2).reshape(
        -1, 3, 3
    )
