"""Collada.

pycollada decodes the primitives. The nodes and positions are read here, because it rounds them to float32,
and loses a whole mesh to a broken reference in its texture or skeleton.
"""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement

import collada
import numpy as np
from scipy.spatial.transform import Rotation

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.loaders.meshes.parts import MeshFile, Part, corners_of
from lidar_sim_ros.scene.loaders.meshes.polygons import fill_outline, triangulate
from lidar_sim_ros.scene.loaders.meshes.xml_tree import child_numbers, numbers, read_xml, text_of
from lidar_sim_ros.scene.mesh import check_size
from lidar_sim_ros.scene.surfaces import scaling, transform_triangles

_log = logging.getLogger(__name__)
_UP_AXES = {"X_UP": "X", "Y_UP": "Y"}
_NUMBER_TAGS = ("float_array", "matrix", "translate", "rotate", "scale", "bind_shape_matrix")


class _Primitive(NamedTuple):
    triangles: Array  # (n, 3, 3) in its geometry's frame
    symbol: str  # which each instance of the geometry binds to a material


class _Size(NamedTuple):
    triangles: int
    nodes: int


def read_collada(path: Path) -> MeshFile:
    """One part for each primitive of each instance of a geometry."""
    root = read_xml(path)
    if root.tag != "COLLADA":
        raise InputError(f"not a Collada file: its root is <{root.tag}>")
    _replace_decimal_commas(root)
    to_metres = scaling(_unit_in_metres(root))
    document = _Document(path, root)
    chosen = root.find("scene/instance_visual_scene")
    scene = root.find(".//visual_scene") if chosen is None else document.find("visual_scene", chosen, "url")
    if scene is None:
        return MeshFile([])
    document.measure(scene)
    up = _UP_AXES.get(text_of(root, "asset/up_axis").upper(), "Z")
    return MeshFile(list(document.parts(scene, to_metres)), up)


def _replace_decimal_commas(root: Element) -> None:
    """Exporters in some locales write them."""
    for element in root.iter():
        if element.tag in _NUMBER_TAGS and element.text and "," in element.text:
            element.text = re.sub(r"(?<=\d),(?=\d)", ".", element.text)


def _unit_in_metres(root: Element) -> float:
    unit = root.find("asset/unit")
    metres = 1.0 if unit is None else float(unit.get("meter", "1").replace(",", "."))
    if not 0 < metres < np.inf:
        raise InputError(f"its unit must be a positive number of metres, not {metres}")
    return metres


class _Document:
    """A Collada file's elements. Each geometry is decoded once."""

    def __init__(self, path: Path, root: Element) -> None:
        self._path = path
        self._by_id = {(item.tag, f"#{item.get('id')}"): item for item in root.iterfind(".//*[@id]")}
        self._decoded: dict[Element, list[_Primitive]] = {}
        self._sizes: dict[Element, _Size] = {}
        self._decoder = collada.Collada()
        self._decoder.tag = str  # our tags carry no namespace

    def find(self, tag: str, referrer: Element, attribute: str) -> Element:
        """The element with this tag that an attribute of `referrer` points to."""
        url = referrer.get(attribute, "")
        if (tag, url) not in self._by_id:
            raise InputError(f"<{referrer.tag}> refers to the {tag} {url!r}, which is not in the file")
        return self._by_id[tag, url]

    def measure(self, node: Element, ancestors: tuple[Element, ...] = ()) -> _Size:
        """Count what is under a node, and refuse too much: instances of instances multiply."""
        if node in ancestors:
            raise InputError(f"the node {node.get('id')!r} contains itself")
        if node not in self._sizes:
            triangles = 0
            nodes = 1
            for instance in _instances(node):
                geometry, _ = self._geometry(instance)
                triangles += sum(len(primitive.triangles) for primitive in self._primitives(geometry))
            for child in self._children(node):
                size = self.measure(child, (*ancestors, node))
                triangles += size.triangles
                nodes += size.nodes
            check_size(triangles, nodes)
            self._sizes[node] = _Size(triangles, nodes)
        return self._sizes[node]

    def parts(self, node: Element, matrix: Array, name: str = "") -> Iterator[Part]:
        """The parts under a measured node. As in Gazebo, each has the name of the nearest named node."""
        if not self._sizes[node].triangles:  # SketchUp leaves views behind with a matrix of NaN
            return
        if node.tag == "node":
            name = node.get("name") or name or node.get("id", "")
        for element in node:
            matrix = matrix @ self._transform(element)
        for instance in _instances(node):
            geometry, bind_matrix = self._geometry(instance)
            for triangles, symbol in self._primitives(geometry):
                transformed = transform_triangles(triangles, matrix @ bind_matrix)
                yield Part(transformed, name, self._material_name(instance, symbol))
        for child in self._children(node):
            yield from self.parts(child, matrix, name)

    def _children(self, node: Element) -> list[Element]:
        instanced = [self.find("node", instance, "url") for instance in node.findall("instance_node")]
        return node.findall("node") + instanced

    def _transform(self, element: Element) -> Array:
        """The (4, 4) matrix of one of a node's elements; the identity for one that is no transform."""
        matrix = np.eye(4)
        if element.tag == "matrix":
            matrix = numbers(element, 16).reshape(4, 4)
        elif element.tag == "translate":
            matrix[:3, 3] = numbers(element, 3)
        elif element.tag == "scale":
            matrix = scaling(numbers(element, 3))
        elif element.tag == "rotate":
            axis, degrees = np.split(numbers(element, 4), [3])
            rotation_vector = axis / (np.linalg.norm(axis) or 1) * np.radians(degrees)
            matrix[:3, :3] = Rotation.from_rotvec(rotation_vector).as_matrix()
        elif element.tag in ("skew", "lookat"):
            _log.warning("%s: a node's <%s> is not applied", self._path, element.tag)
        return matrix

    def _geometry(self, instance: Element) -> tuple[Element, Array]:
        """The geometry that an instance shows, and the matrix that puts a skin in its bind pose."""
        if instance.tag == "instance_geometry":
            return self.find("geometry", instance, "url"), np.eye(4)
        skin = self.find("controller", instance, "url").findall("*[@source]")[0]  # or a morph
        bind_matrix = child_numbers(skin, "bind_shape_matrix", np.eye(4).ravel().tolist()).reshape(4, 4)
        inner_controller = self._by_id.get(("controller", skin.attrib["source"]))  # a skin may wrap a morph
        referrer = skin if inner_controller is None else inner_controller.findall("*[@source]")[0]
        return self.find("geometry", referrer, "source"), bind_matrix

    def _primitives(self, geometry: Element) -> list[_Primitive]:
        if geometry not in self._decoded:
            is_mesh = geometry.find("mesh") is not None
            if not is_mesh:
                _log.warning("%s: the curves of %r are left out", self._path, geometry.get("id"))
            self._decoded[geometry] = list(self._decode(geometry)) if is_mesh else []
        return self._decoded[geometry]

    def _decode(self, geometry: Element) -> Iterator[_Primitive]:
        for polygons in geometry.iterfind("mesh/polygons[ph]"):
            self._fill_holed(polygons)
        vertices = None
        for primitive in collada.geometry.Geometry.load(self._decoder, {}, geometry).primitives:
            if isinstance(primitive, collada.lineset.LineSet) or primitive.vertex_index is None:
                continue
            if vertices is None:
                vertices = _positions(primitive)
            if isinstance(primitive, collada.polylist.Polylist):
                triangles = triangulate(vertices, primitive.vertex_index, np.asarray(primitive.vcounts))
            else:
                triangles = corners_of(vertices, primitive.vertex_index)
            yield _Primitive(triangles, primitive.material or "")

    def _fill_holed(self, polygons: Element) -> None:
        """Replace each polygon that has holes, which pycollada skips, by its triangles."""
        inputs = polygons.findall("input")
        stride = max(int(entry.get("offset", 0)) for entry in inputs) + 1
        vertex = next(entry for entry in inputs if entry.get("semantic") == "VERTEX")
        (position,) = self.find("vertices", vertex, "source").findall("input[@semantic='POSITION']")
        points = np.fromstring(text_of(self.find("source", position, "source"), "float_array"), sep=" ")
        for holed in polygons.findall("ph"):
            rings = [np.array((ring.text or "").split(), int).reshape(-1, stride) for ring in holed]
            outline, *holes = (
                corners_of(points.reshape(-1, 3), ring[:, int(vertex.get("offset", 0))]) for ring in rings
            )
            polygons.remove(holed)
            for triangle in np.concatenate(rings)[fill_outline(outline, holes)]:
                SubElement(polygons, "p").text = " ".join(map(str, triangle.ravel().tolist()))

    def _material_name(self, instance: Element, symbol: str) -> str:
        for bound in instance.iter("instance_material"):
            material = self._by_id.get(("material", bound.get("target", "")))
            if bound.get("symbol") == symbol and material is not None:
                return material.get("name") or material.attrib["id"]
        return symbol


def _instances(node: Element) -> list[Element]:
    return node.findall("instance_geometry") + node.findall("instance_controller")


def _positions(primitive: Any) -> Array:
    """A pycollada primitive's vertices, (n, 3), read again from the XML as float64."""
    source = primitive.sources["VERTEX"][0][4]
    return np.fromstring(source.xmlnode.findtext("float_array"), sep=" ").reshape(source.data.shape)
