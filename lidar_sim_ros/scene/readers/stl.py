"""STL, text or binary, through trimesh's parser."""

from pathlib import Path

from trimesh.exchange.stl import load_stl

from lidar_sim_ros.errors import InputError
from lidar_sim_ros.scene.readers.parts import MeshFile, Part


def read_stl(path: Path) -> MeshFile:
    with path.open("rb") as file:
        loaded = load_stl(file)
    solids = loaded.get("geometry", {"": loaded}).values()
    if not solids:
        raise InputError("holds no complete solid: it is cut short or not an STL file")
    return MeshFile([Part(s["vertices"].reshape(-1, 3, 3), s["metadata"].get("name", "")) for s in solids])
