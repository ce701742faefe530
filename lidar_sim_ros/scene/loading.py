"""Scene files in, scenes out."""

from pathlib import Path

from lidar_sim_ros.errors import InputError
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.readers.mesh_file import MESH_SUFFIXES, load_mesh
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.scene.scene_file import YAML_SUFFIXES, read_scene_file
from lidar_sim_ros.scene.sdf.assembly import load_sdf
from lidar_sim_ros.scene.sdf.resources import SDF_SUFFIXES


def load_scene(path: Path, table: MaterialTable) -> Scene:
    """A mesh file is one object; an SDF world, model or model folder has one for each top-level model."""
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in SDF_SUFFIXES:
        return Scene(load_sdf(path, table), materials=table)
    if suffix in MESH_SUFFIXES:
        return Scene([SceneObject(path.stem, 0, load_mesh(path, table))], materials=table)
    if suffix in YAML_SUFFIXES:
        return read_scene_file(path, table)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    known = ", ".join(MESH_SUFFIXES + SDF_SUFFIXES + YAML_SUFFIXES)
    raise InputError(f"{path}: not a scene file: use one of {known}")
