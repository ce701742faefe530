"""Scene files in, scenes out."""

from collections.abc import Collection
from pathlib import Path

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.loaders.meshes.mesh_file import MESH_SUFFIXES, load_mesh
from lidar_sim_ros.scene.loaders.scene_file import YAML_SUFFIXES, read_scene_file
from lidar_sim_ros.scene.loaders.sdf.assembly import load_sdf
from lidar_sim_ros.scene.loaders.sdf.resources import SDF_SUFFIXES
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.scene import Scene

_NOT_READ = {
    ".xacro": "expand it with xacro first",
    ".erb": "expand it with erb first",
    ".urdf": "a URDF is read only as a `robot_description`",
    ".xml": "MuJoCo's MJCF and other XML are not read",
    **dict.fromkeys([".pcd", ".las", ".laz"], "a scene needs surfaces, not a point cloud"),
}


def load_scene(path: Path, table: MaterialTable, unwanted: Collection[str] = ()) -> Scene:
    """A mesh file is one object; an SDF world, model or model folder has one for each top-level model.

    A world's models that are named in `unwanted` are not read, and have empty meshes.
    """
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in SDF_SUFFIXES:
        return Scene(load_sdf(path, table, unwanted), materials=table)
    if suffix in MESH_SUFFIXES:
        return Scene([SceneObject(path.stem, 0, load_mesh(path, table))], materials=table)
    if suffix in YAML_SUFFIXES:
        return read_scene_file(path, table, unwanted)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    known = ", ".join(MESH_SUFFIXES + SDF_SUFFIXES + YAML_SUFFIXES)
    hint = f"{_NOT_READ[suffix]}; " if suffix in _NOT_READ else ""
    raise InputError(f"{path}: not a scene file: {hint}use one of {known}")
