"""STL and PLY, through trimesh's parsers without its mesh objects, which would triple the memory."""

from pathlib import Path

import numpy as np
from trimesh.exchange.ply import load_ply
from trimesh.exchange.stl import load_stl

from lidar_sim_ros.errors import InputError
from lidar_sim_ros.scene.readers.parts import MeshFile, Part
from lidar_sim_ros.scene.readers.polygons import triangulate


def read_stl(path: Path) -> MeshFile:
    with path.open("rb") as file:
        loaded = load_stl(file)
    solids = loaded.get("geometry", {"": loaded}).values()
    if not solids:
        raise InputError("holds no complete solid: it is cut short or not an STL file")
    return MeshFile([Part(s["vertices"].reshape(-1, 3, 3), s["metadata"].get("name", "")) for s in solids])


def read_ply(path: Path) -> MeshFile:
    with path.open("rb") as file:
        loaded = load_ply(file, fix_texture=False, skip_materials=True)
    declared = loaded["metadata"]["_ply_raw"].get("face", {}).get("length", 0)
    faces = np.asarray(loaded.get("faces", ()), np.int64)
    if len(faces) < declared:
        raise InputError(f"cut short: it holds {len(faces)} of its {declared} faces")
    if not len(faces):
        return MeshFile([])
    counts = np.full(len(faces), faces.shape[1])
    return MeshFile([Part(triangulate(loaded["vertices"], faces.ravel(), counts))])
