"""A mesh file of any format, as parts or as one upright mesh."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.loaders.meshes.dae import read_collada
from lidar_sim_ros.scene.loaders.meshes.gltf import read_gltf
from lidar_sim_ros.scene.loaders.meshes.obj import read_obj
from lidar_sim_ros.scene.loaders.meshes.parts import MeshFile, Part, blamed_on, check_not_empty
from lidar_sim_ros.scene.loaders.meshes.ply import read_ply
from lidar_sim_ros.scene.loaders.meshes.stl import read_stl
from lidar_sim_ros.scene.materials import MATERIALS, MaterialTable, Surface
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.surfaces import transform_triangles

_log = logging.getLogger(__name__)
_READERS = {
    ".obj": read_obj,
    ".stl": read_stl,
    ".ply": read_ply,
    ".gltf": read_gltf,
    ".glb": read_gltf,
    ".dae": read_collada,
}
MESH_SUFFIXES = tuple(_READERS)
TO_Z_UP = {  # the (4, 4) rotation for each axis that a file can have up
    "X": np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]]),
    "Y": np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1.0]]),
    "Z": np.eye(4),
}


def load_mesh(path: Path, table: MaterialTable = MATERIALS) -> Mesh:
    """The whole file, in metres with z up."""
    parts, up = read_mesh_file(path)
    parts = [part._replace(triangles=transform_triangles(part.triangles, TO_Z_UP[up])) for part in parts]
    surfaces = [table.surface([part.material_name], [part.name], [path.stem]) for part in parts]
    with blamed_on(path):
        return join_parts(parts, surfaces)


def read_mesh_file(path: Path) -> MeshFile:
    """The file's parts that have triangles, along its own axes."""
    suffix = path.suffix.lower()
    with blamed_on(path):
        if suffix not in _READERS:
            raise InputError(f"not a mesh file: use one of {', '.join(MESH_SUFFIXES)}")
        check_not_empty(path)
        parts, up = _READERS[suffix](path)
        total = sum(len(part.triangles) for part in parts)
        broken = sum(int((~np.isfinite(part.triangles).all(axis=(1, 2))).sum()) for part in parts)
        if broken == total:
            raise InputError("holds no faces: a scene needs surfaces, not a point cloud or lines")
        if broken:
            _log.warning("%s: %d triangles with a NaN or infinite corner are left out", path, broken)
    return MeshFile([part for part in parts if len(part.triangles)], up)


def join_parts(parts: Sequence[Part], surfaces: Sequence[Surface]) -> Mesh:
    """One mesh from parts and a surface for each."""
    meshes = [Mesh(part.triangles, *surface) for part, surface in zip(parts, surfaces, strict=True)]
    return meshes[0] if len(meshes) == 1 else Mesh.join(meshes)
