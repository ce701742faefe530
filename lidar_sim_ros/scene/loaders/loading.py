"""Chooses the loader for a scene's file."""

from collections.abc import Collection
from pathlib import Path

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.contents import SceneContents
from lidar_sim_ros.scene.loaders.meshes.mesh_file import MESH_SUFFIXES, load_mesh
from lidar_sim_ros.scene.loaders.scene_file import YAML_SUFFIXES, read_scene_file
from lidar_sim_ros.scene.loaders.sdf.assembly import load_sdf
from lidar_sim_ros.scene.loaders.sdf.resources import SDF_SUFFIXES
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.objects import SceneObject

_HINTS = {  # for files that people may take for scenes
    ".xacro": "expand it with xacro first",
    ".erb": "expand it with erb first",
    ".urdf": "a URDF is read only as a `robot_description`",
    ".xml": "MuJoCo's MJCF and other XML are not read",
    **dict.fromkeys([".pcd", ".las", ".laz"], "a scene needs surfaces, not a point cloud"),
}


def load_scene(path: Path, table: MaterialTable, *, left_out: Collection[str] = ()) -> SceneContents:
    """What a file holds. A mesh is one object, and an SDF world has one for each top-level model.

    Args:
        path: A scene YAML, a mesh, an SDF world or model, or a model's folder.
        table: The materials that the names in the file choose from.
        left_out: The objects that the caller will remove. A world's models among them are not read, and
            have empty meshes.
    """
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in SDF_SUFFIXES:
        return SceneContents(load_sdf(path, table, left_out=left_out))
    if suffix in MESH_SUFFIXES:
        return SceneContents([SceneObject(path.stem, 0, load_mesh(path, table))])
    if suffix in YAML_SUFFIXES:
        return read_scene_file(path, table, load_file=load_scene, left_out=left_out)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    known = ", ".join(MESH_SUFFIXES + SDF_SUFFIXES + YAML_SUFFIXES)
    hint = f"{_HINTS[suffix]}; " if suffix in _HINTS else ""
    raise InputError(f"{path}: not a scene file: {hint}use one of {known}")
