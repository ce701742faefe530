"""A Nav2 map as walls on a floor."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.inputs import as_input
from lidar_sim_ros.core.poses import pose_from_rpy
from lidar_sim_ros.core.settings import Settings, setting
from lidar_sim_ros.scene.loaders.meshes.parts import blamed_on
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.mesh import Mesh, check_size
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.surfaces import box_triangles, rectangle

WALL_HEIGHT = 2.0  # metres
MOST_CELLS = 80_000_000


class MapFile(Settings):
    """The keys of map_server's YAML that decide what is occupied."""

    image: str = setting(..., "The picture, relative to this file.")
    resolution: float = setting(..., "The side of a cell, in metres.", gt=0)
    origin: tuple[float, float, float] = setting(..., "The lower left corner's x, y and yaw.")
    negate: bool = setting(False, "Whether white is occupied.")
    occupied_thresh: float = setting(0.65, "The occupancy above which a cell is a wall.", ge=0, le=1)
    mode: Literal["trinary", "scale", "raw"] = setting("trinary", "With `raw`, a pixel is a percentage.")


def is_map(values: dict[str, Any]) -> bool:
    """Whether a YAML file with these keys is a map."""
    return "image" in values


def load_map(path: Path, values: dict[str, Any], table: MaterialTable) -> list[SceneObject]:
    """The objects `walls` and `floor`, in the map's frame. `values` are the keys of the file at `path`."""
    with blamed_on(path):
        file = MapFile.pick(values | {"mode": str(values.get("mode", "trinary")).lower()})
    picture = path.parent / Path(file.image).expanduser()
    with blamed_on(picture):
        occupied = _occupied(picture, file)[::-1]  # the picture's top row is at +y
    x, y, yaw = file.origin
    pose = pose_from_rpy(x, y, yaw=yaw)
    depth, width = np.multiply(occupied.shape, file.resolution)
    with blamed_on(path):
        left, bottom, right, top = _rectangles(occupied).T * file.resolution
        lows = np.column_stack([left, bottom, np.zeros(len(left))])
        highs = np.column_stack([right, top, np.full(len(left), WALL_HEIGHT)])
        return [
            SceneObject("walls", 0, Mesh(box_triangles(lows, highs), table.id("wall")), pose),
            SceneObject("floor", 1, Mesh(rectangle(0, 0, width, depth), table.id("concrete")), pose),
        ]


def _occupied(path: Path, file: MapFile) -> Array:
    """Rows x columns bool. A transparent pixel is unknown, and no wall."""
    with Image.open(as_input(path)) as picture:
        if picture.width * picture.height > MOST_CELLS:
            raise InputError(f"a map may have {MOST_CELLS:,} cells, not {picture.width} x {picture.height}")
        if picture.mode.startswith("I"):  # 16 bits
            shade = np.asarray(picture, np.float32) / 65535
            is_opaque = np.ones(shade.shape, bool)
        else:
            channels = np.asarray(picture.convert("RGBA"))
            shade = channels[..., :3].mean(axis=2, dtype=np.float32) / 255
            is_opaque = channels[..., 3] == 255
    if file.mode == "raw":
        percent = np.rint(255 * shade)
        return (100 * file.occupied_thresh < percent) & (percent <= 100)
    return is_opaque & ((shade if file.negate else 1 - shade) > file.occupied_thresh)


def _rectangles(occupied: Array) -> Array:
    """(n, 4) left, bottom, right and top in cells. Equal runs in neighbouring rows become one rectangle."""
    row, edge = np.nonzero(np.diff(occupied, axis=1, prepend=False, append=False))
    runs = np.column_stack([edge[::2], edge[1::2], row[::2]])
    runs = runs[np.lexsort(runs.T[::-1])]
    is_first = (np.diff(runs, axis=0, prepend=-2) != (0, 0, 1)).any(axis=1)
    check_size(12 * int(is_first.sum()))
    left, right, bottom = runs[is_first].T
    return np.column_stack([left, bottom, right, runs[np.roll(is_first, -1), 2] + 1])
