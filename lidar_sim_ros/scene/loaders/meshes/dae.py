"""Collada.

pycollada decodes the primitives. The nodes and positions are read here, because it rounds them to float32,
and loses a whole mesh to a broken reference in its texture or skeleton.
"""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import collada
import numpy as np
from scipy.spatial.transform import Rotation

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.loaders.meshes.parts import MeshFile, Part, corners_of
from lidar_sim_ros.scene.loaders.meshes.polygons import triangulate
from lidar_sim_ros.scene.loaders.meshes.xml_tree import child_numbers, numbers, read_xml, text_of
from lidar_sim_ros.scene.mesh import check_size
from lidar_sim_ros.scene.surfaces import placed, scaling

_log = logging.getLogger(__name__)
_NUMBER_TAGS = ("float_array", "matrix", "translate", "rotate", "scale", "bind_shape_matrix")


def read_collada(path: Path) -> MeshFile:
    root = read_xml(path)
    if root.tag != "COLLADA":
        raise InputError(f"not a Collada file: its root is <{root.tag}>")
    # Exporters in some locales write decimal commas.
    for element in root.iter():
        if element.tag in _NUMBER_TAGS and element.text and "," in element.text:
            element.text = re.sub(r"(?<=\d),(?=\d)", ".", element.text)
    unit = root.find("asset/unit")
    metres = 1.0 if unit is None else float(unit.get("meter", "1").replace(",", "."))
    if not 0 < metres < np.inf:
        raise InputError(f"its unit must be a positive number of metres, not {metres}")
    document = _Document(path, root)
    chosen = root.find("scene/instance_visual_scene")
    scene = root.find(".//visual_scene") if chosen is None else document.find("visual_scene", chosen, "url")
    if scene is None:
        return MeshFile([])
    document.size(scene, ())
    parts = list(document.parts(scene, scaling(metres), ""))
    return MeshFile(parts, {"X_UP": "X", "Y_UP": "Y"}.get(text_of(root, "asset/up_axis").upper(), "Z"))


class _Document:
    def __init__(self, path: Path, root: Element) -> None:
        self._path = path
        self._by_id = {(item.tag, f"#{item.get('id')}"): item for item in root.iterfind(".//*[@id]")}
        self._decoded: dict[Element, list[tuple[Array, str]]] = {}
        self._sizes: dict[Element, tuple[int, int]] = {}
        self._decoder = collada.Collada()
        self._decoder.tag = str  # our tags carry no namespace

    def find(self, tag: str, referrer: Element, attribute: str) -> Element:
        url = referrer.get(attribute, "")
        if (tag, url) not in self._by_id:
            raise InputError(f"<{referrer.tag}> refers to the {tag} {url!r}, which is not in the file")
        return self._by_id[tag, url]

    def size(self, node: Element, above: tuple[Element, ...]) -> tuple[int, int]:
        """The triangles and nodes under a node, checked: instances of instances multiply."""
        if node in above:
            raise InputError(f"the node {node.get('id')!r} contains itself")
        if node not in self._sizes:
            own = sum(
                len(x) for child in _instances(node) for x, _ in self._primitives(self._geometry(child)[0])
            )
            sizes = [(own, 1), *(self.size(inner, (*above, node)) for inner in self._inner(node))]
            self._sizes[node] = sum(size[0] for size in sizes), sum(size[1] for size in sizes)
            check_size(*self._sizes[node])
        return self._sizes[node]

    def parts(self, node: Element, matrix: Array, name: str) -> Iterator[Part]:
        """Everything under a node. As in Gazebo, a part has the name of the nearest named node."""
        if not self._sizes[node][0]:  # SketchUp leaves views behind with a matrix of NaN
            return
        if node.tag == "node":
            name = node.get("name") or name or node.get("id", "")
        for child in node:
            matrix = matrix @ self._transform(child)
        for child in _instances(node):
            geometry, bind = self._geometry(child)
            for triangles, symbol in self._primitives(geometry):
                yield Part(placed(triangles, matrix @ bind), name, self._material_name(child, symbol))
        for inner in self._inner(node):
            yield from self.parts(inner, matrix, name)

    def _inner(self, node: Element) -> list[Element]:
        return [*node.findall("node"), *(self.find("node", x, "url") for x in node.findall("instance_node"))]

    def _transform(self, element: Element) -> Array:
        matrix = np.eye(4)
        if element.tag == "matrix":
            matrix = numbers(element, 16).reshape(4, 4)
        elif element.tag == "translate":
            matrix[:3, 3] = numbers(element, 3)
        elif element.tag == "scale":
            matrix = scaling(numbers(element, 3))
        elif element.tag == "rotate":
            axis, degrees = np.split(numbers(element, 4), [3])
            turn = axis / (np.linalg.norm(axis) or 1) * np.radians(degrees)
            matrix[:3, :3] = Rotation.from_rotvec(turn).as_matrix()
        elif element.tag in ("skew", "lookat"):
            _log.warning("%s: a node's <%s> is not applied", self._path, element.tag)
        return matrix

    def _geometry(self, instance: Element) -> tuple[Element, Array]:
        """The geometry that an instance shows, and the matrix that puts a skin in its bind pose."""
        if instance.tag == "instance_geometry":
            return self.find("geometry", instance, "url"), np.eye(4)
        control = self.find("controller", instance, "url").findall("*[@source]")[0]
        bind = child_numbers(control, "bind_shape_matrix", *np.eye(4).flat).reshape(4, 4)
        if (morph := self._by_id.get(("controller", control.attrib["source"]))) is not None:
            control = morph.findall("*[@source]")[0]
        return self.find("geometry", control, "source"), bind

    def _primitives(self, geometry: Element) -> list[tuple[Array, str]]:
        """The triangles and the material symbol of each of a geometry's surfaces."""
        if geometry not in self._decoded:
            self._decoded[geometry] = []
            if geometry.find("mesh") is None or geometry.find("mesh/polygons/ph") is not None:
                name = geometry.get("id")
                _log.warning("%s: the curves or holed polygons of %r are left out", self._path, name)
            if geometry.find("mesh") is not None:
                self._decoded[geometry] = list(self._decode(geometry))
        return self._decoded[geometry]

    def _decode(self, geometry: Element) -> Iterator[tuple[Array, str]]:
        vertices = None
        for primitive in collada.geometry.Geometry.load(self._decoder, {}, geometry).primitives:
            if isinstance(primitive, collada.lineset.LineSet) or primitive.vertex_index is None:
                continue
            if vertices is None:
                vertices = _positions(primitive)
            indices = primitive.vertex_index
            if isinstance(primitive, collada.polylist.Polylist):
                yield triangulate(vertices, indices, np.asarray(primitive.vcounts)), primitive.material or ""
            else:
                yield corners_of(vertices, indices), primitive.material or ""

    def _material_name(self, instance: Element, symbol: str) -> str:
        for bound in instance.iter("instance_material"):
            material = self._by_id.get(("material", bound.get("target", "")))
            if bound.get("symbol") == symbol and material is not None:
                return material.get("name") or material.attrib["id"]
        return symbol


def _instances(node: Element) -> list[Element]:
    return node.findall("instance_geometry") + node.findall("instance_controller")


def _positions(primitive: Any) -> Array:
    source = primitive.sources["VERTEX"][0][4]
    return np.fromstring(source.xmlnode.findtext("float_array"), sep=" ").reshape(source.data.shape)
