"""Scene files in, objects out."""

from pathlib import Path

from lidar_sim_ros.errors import InputError
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.readers.mesh_file import MESH_SUFFIXES, load_mesh
from lidar_sim_ros.scene.sdf.assembly import load_sdf
from lidar_sim_ros.scene.sdf.resources import SDF_SUFFIXES


def load_objects(path: Path, table: MaterialTable) -> list[SceneObject]:
    """One object for a mesh file, or one for each top-level model of an SDF world, model or model folder."""
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in SDF_SUFFIXES:
        return load_sdf(path, table)
    if suffix in MESH_SUFFIXES:
        return [SceneObject(path.stem, 0, load_mesh(path, table))]
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    raise InputError(f"{path}: not a scene file: use one of {', '.join(MESH_SUFFIXES + SDF_SUFFIXES)}")
