"""An SDF <visual> to a mesh."""

import logging
import re
from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.poses import pose_from_rpy
from lidar_sim_ros.scene import primitives
from lidar_sim_ros.scene.loaders.meshes.mesh_file import MESH_SUFFIXES, TO_Z_UP, join_parts, read_mesh_file
from lidar_sim_ros.scene.loaders.meshes.parts import Part
from lidar_sim_ros.scene.loaders.meshes.xml_tree import child_numbers, text_of
from lidar_sim_ros.scene.loaders.sdf.frames import is_true
from lidar_sim_ros.scene.loaders.sdf.heightmap import PICTURE_SUFFIXES, terrain
from lidar_sim_ros.scene.loaders.sdf.resources import resolve
from lidar_sim_ros.scene.materials import MaterialTable, Surface
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.surfaces import scaling

_log = logging.getLogger(__name__)
Names = tuple[str, ...]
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

    def __init__(self, table: MaterialTable, *, upright_gltf: bool = False) -> None:
        """Gazebo ignores every file's up axis. With `upright_gltf`, glTF's y is turned to z."""
        self._table, self._upright_gltf = table, upright_gltf
        self._files: dict[Path, list[Part]] = {}
        self._meshes: dict[tuple[object, ...], Mesh] = {}

    def shape(
        self, visual: Element, link: Element, parts: Names, wholes: Names, files: tuple[Path, ...]
    ) -> tuple[Mesh, Array] | None:
        """A visual's mesh and its matrix in the visual's frame, unless no ray can meet it.

        `parts` names its link and the nested models round that, and `wholes` the top-level model.
        """
        shape = visual.find("geometry/*")
        if (
            shape is None
            or shape.tag == "empty"
            or re.fullmatch(r"0+|0x0+", text_of(visual, "visibility_flags"))
        ):
            return None
        script = text_of(visual, "material/script/name")
        # Gazebo Classic's rays read it from collisions.
        tagged = [visual] if text_of(visual, "laser_retro") else link.findall("collision")
        retro = min((child_numbers(element, "laser_retro", 0)[0] for element in tagged), default=0)

        def surface_of(part: Part | None = None, file: str = "") -> Surface:
            materials, name = ([script, part.material_name], part.name) if part else ([script], "")
            surface = self._table.surface(materials, (name, visual.get("name", ""), *parts), (*wholes, file))
            return self._table.retroreflective(surface, retro) if retro > 0 else surface

        if shape.tag in _PRIMITIVES:
            return self._primitive(shape, surface_of())
        what = shape.tag
        if shape.tag == "mesh":
            path = resolve(text_of(shape, "uri") or text_of(shape, "filename"), files).resolve()
            if path.suffix.lower() in MESH_SUFFIXES:
                matrix = scaling(child_numbers(shape, "scale", 1, 1, 1))
                if self._upright_gltf and path.suffix.lower() in (".gltf", ".glb"):
                    matrix = matrix @ TO_Z_UP["Y"]
                return self._file(path, shape, surface_of), matrix
            what = f"mesh {path.name}"
        elif shape.tag == "heightmap":
            path = resolve(text_of(shape, "uri"), files)
            if path.suffix.lower() in PICTURE_SUFFIXES:
                triangles, (material, label) = (
                    terrain(path, child_numbers(shape, "size", 1, 1, 1)),
                    surface_of(),
                )
                mesh = Mesh(triangles, material or self._table.id("soil"), label)
                return mesh, pose_from_rpy(*child_numbers(shape, "pos", 0, 0, 0))
            what = f"elevation model {path.name}"
        _log.warning("%s: the %s of %r is not supported and is left out", files[-1], what, wholes[-1])
        return None

    def _primitive(self, shape: Element, surface: Surface) -> tuple[Mesh, Array]:
        defaults, build = _PRIMITIVES[shape.tag]
        values = [value for tag, default in defaults.items() for value in child_numbers(shape, tag, *default)]
        if min(values) < 0:
            raise InputError(f"a <{shape.tag}> has the negative size {min(values):g}")
        key = (shape.tag, *values, surface)
        if key not in self._meshes:
            self._meshes[key] = build(*values, surface.material).dressed(*surface, forced=True)
        return self._meshes[key], _facing(child_numbers(shape, "normal", 0, 0, 1))

    def _file(self, path: Path, shape: Element, surface_of: Callable[[Part, str], Surface]) -> Mesh:
        if path not in self._files:
            self._files[path] = read_mesh_file(path).parts
        parts, wanted = self._files[path], text_of(shape, "submesh/name")
        if wanted:
            known = ", ".join(dict.fromkeys(repr(part.name) for part in parts))
            if not (parts := [part for part in parts if part.name == wanted]):
                raise InputError(f"{path.name} has no submesh {wanted!r}: it has {known}")
        centred = bool(wanted) and is_true(text_of(shape, "submesh/center"))
        surfaces = [surface_of(part, path.stem) for part in parts]
        key = (path, wanted, centred, *surfaces)
        if key not in self._meshes:
            self._meshes[key] = join_parts(_centred(parts) if centred else parts, surfaces)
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
