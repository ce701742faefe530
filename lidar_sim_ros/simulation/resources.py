"""Models and worlds that are named by a URI or given as text, as a spawn request has them."""

import tempfile
from pathlib import Path

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.loaders.meshes.xml_tree import is_xml
from lidar_sim_ros.scene.loaders.sdf.resources import resolve
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.scene import Scene


def local_path(uri: str) -> Path:
    """The file or folder that a path, or a file://, package:// or model:// URI, leads to."""
    return resolve(uri, ()) if "://" in uri else Path(uri).expanduser()


def read_scene(source: str, materials: MaterialTable) -> Scene:
    """From the path or URI of any scene file, or from the text of SDF or a URDF."""
    if not is_xml(source):
        return Scene.load(local_path(source), materials=materials)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "resource_string.sdf")
        file.write_text(source.lstrip(), "utf-8")
        try:
            return Scene.load(file, materials=materials)
        except InputError as error:
            raise InputError(str(error).replace(str(file), "the model's text")) from None


def read_model(source: str, materials: MaterialTable) -> tuple[str, Mesh]:
    """Its own name and one rigid mesh in its own frame. `source` is as in `read_scene`."""
    scene = read_scene(source, materials)
    is_single = len(scene.members) == 1
    mesh = scene.members[0].mesh if is_single else scene.as_mesh()
    if not len(mesh):
        raise InputError("the model has no surface that rays could hit")
    return scene.members[0].name if is_single else "", mesh
