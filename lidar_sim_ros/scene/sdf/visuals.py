"""An SDF <visual> to a mesh."""

import logging
from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.poses import pose_from_rpy
from lidar_sim_ros.scene import primitives
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.readers.mesh_file import MESH_SUFFIXES, join_parts, read_mesh_file
from lidar_sim_ros.scene.readers.parts import Part
from lidar_sim_ros.scene.readers.xml_tree import child_numbers, text_of
from lidar_sim_ros.scene.sdf.frames import is_true
from lidar_sim_ros.scene.sdf.heightmap import PICTURE_SUFFIXES, terrain
from lidar_sim_ros.scene.sdf.resources import resolve
from lidar_sim_ros.scene.surfaces import scaling

_log = logging.getLogger(__name__)
# Each primitive's elements with SDF's defaults, and its mesh from their values and a material.
_PRIMITIVES: dict[str, tuple[dict[str, tuple[float, ...]], Callable[..., Mesh]]] = {
    "box": ({"size": (1, 1, 1)}, lambda x, y, z, m: primitives.box((x, y, z), m)),
    "plane": ({"size": (1, 1)}, lambda x, y, m: primitives.plane((x, y), m)),
    "sphere": ({"radius": (1,)}, lambda r, m: primitives.ellipsoid([2 * r] * 3, m)),
    "ellipsoid": ({"radii": (1, 1, 1)}, lambda x, y, z, m: primitives.ellipsoid((2 * x, 2 * y, 2 * z), m)),
    "cylinder": ({"radius": (1,), "length": (1,)}, lambda r, h, m: primitives.cylinder((2 * r, 2 * r, h), m)),
    "cone": ({"radius": (0.5,), "length": (1,)}, lambda r, h, m: primitives.cone((2 * r, 2 * r, h), m)),
    "capsule": ({"radius": (0.5,), "length": (1,)}, lambda r, h, m: primitives.capsule(2 * r, h, m)),
}


class Visuals:
    """Reads each mesh file once, and returns one Mesh for all visuals that are alike."""

    def __init__(self, table: MaterialTable) -> None:
        self._table = table
        self._files: dict[Path, list[Part]] = {}
        self._meshes: dict[tuple[object, ...], Mesh] = {}

    def shape(
        self, visual: Element, owners: tuple[str, ...], files: tuple[Path, ...]
    ) -> tuple[Mesh, Array] | None:
        """A visual's mesh and its matrix in the visual's frame. `owners` names its link and its models."""
        shape = visual.find("geometry/*")
        if shape is None or shape.tag == "empty":
            return None
        script, names = text_of(visual, "material/script/name"), (visual.get("name", ""), *owners)
        if shape.tag in _PRIMITIVES:
            return self._primitive(shape, self._table.match(script, *names))
        what = shape.tag
        if shape.tag == "mesh":
            path = resolve(text_of(shape, "uri") or text_of(shape, "filename"), files).resolve()
            if path.suffix.lower() in MESH_SUFFIXES:
                return self._file(path, shape, script, names), scaling(child_numbers(shape, "scale", 1, 1, 1))
            what = f"mesh {path.name}"
        elif shape.tag == "heightmap":
            path = resolve(text_of(shape, "uri"), files)
            if path.suffix.lower() in PICTURE_SUFFIXES:
                triangles = terrain(path, child_numbers(shape, "size", 1, 1, 1))
                material = self._table.match(script, *names) or self._table.id("soil")
                return Mesh(triangles, material), pose_from_rpy(*child_numbers(shape, "pos", 0, 0, 0))
            what = f"elevation model {path.name}"
        _log.warning("%s: the %s of %r is not supported and is left out", files[-1], what, owners[-1])
        return None

    def _primitive(self, shape: Element, material: int) -> tuple[Mesh, Array]:
        defaults, build = _PRIMITIVES[shape.tag]
        values = [value for tag, default in defaults.items() for value in child_numbers(shape, tag, *default)]
        if min(values) < 0:
            raise InputError(f"a <{shape.tag}> has the negative size {min(values):g}")
        key = (shape.tag, *values, material)
        if key not in self._meshes:
            self._meshes[key] = build(*values, material)
        return self._meshes[key], _facing(child_numbers(shape, "normal", 0, 0, 1))

    def _file(self, path: Path, shape: Element, script: str, names: tuple[str, ...]) -> Mesh:
        if path not in self._files:
            self._files[path] = read_mesh_file(path).parts  # Gazebo ignores the up axis
        parts, wanted = self._files[path], text_of(shape, "submesh/name")
        if wanted:
            known = ", ".join(dict.fromkeys(repr(part.name) for part in parts))
            if not (parts := [part for part in parts if part.name == wanted]):
                raise InputError(f"{path.name} has no submesh {wanted!r}: it has {known}")
        centred = bool(wanted) and is_true(text_of(shape, "submesh/center"))
        materials = [self._table.match(script, p.material_name, p.name, *names, path.stem) for p in parts]
        key = (path, wanted, centred, *materials)
        if key not in self._meshes:
            self._meshes[key] = join_parts(_centred(parts) if centred else parts, materials)
        return self._meshes[key]


def _centred(parts: list[Part]) -> list[Part]:
    corners = np.concatenate([part.triangles for part in parts]).reshape(-1, 3)
    centre = (np.nanmin(corners, axis=0) + np.nanmax(corners, axis=0)) / 2
    return [part._replace(triangles=part.triangles - centre) for part in parts]


def _facing(normal: Array) -> Array:
    """The shortest turn of +z onto `normal`."""
    if not normal.any():
        raise InputError("a plane's <normal> must not be 0 0 0")
    x, y, z = normal
    heading, matrix = np.arctan2(y, x), np.eye(4)
    axis = np.array([-np.sin(heading), np.cos(heading), 0])
    matrix[:3, :3] = Rotation.from_rotvec(axis * np.arctan2(np.hypot(x, y), z)).as_matrix()
    return matrix
