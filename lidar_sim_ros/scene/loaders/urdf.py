"""A URDF's links and what can be seen of them."""

from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.checks import finite_array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.poses import pose_from_rpy
from lidar_sim_ros.scene.loaders.meshes.parts import blamed_on
from lidar_sim_ros.scene.loaders.meshes.xml_tree import is_xml, parse_xml, read_xml
from lidar_sim_ros.scene.loaders.sdf.frames import read_pose
from lidar_sim_ros.scene.loaders.sdf.visuals import Owner, Visuals
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.mesh import Mesh

_LIDAR_TYPES = ("ray", "gpu_ray", "lidar", "gpu_lidar")


class RobotModel(NamedTuple):
    """What a URDF says about a robot. Poses are (4, 4)."""

    rest: dict[str, Array]  # each link's pose on the root with all joints at zero; the root is first
    parts: list[tuple[str, Mesh]]  # the link of each visual, and its mesh in that link's frame
    lidars: list[tuple[str, Array]]  # the link of each of Gazebo's ray sensors, and its pose on that link


def read_urdf(source: str, table: MaterialTable) -> RobotModel:
    """Read a robot's description.

    Args:
        source: The path of a URDF file, or the XML itself.
        table: The materials that the names in it choose from.
    """
    is_text = is_xml(source)
    path = Path("robot_description.urdf") if is_text else Path(source).expanduser()
    with blamed_on(path):
        root = parse_xml(source.encode()) if is_text else read_xml(path)
        if root.tag != "robot":
            raise InputError(f"not a URDF: its root is <{root.tag}>")
        if any(element.tag.startswith("xacro:") for element in root.iter()):
            raise InputError("expand it with xacro first, or give robot_state_publisher's topic")
        parts = _parts(root, path, table)
        rest = _rest_poses(root)
        return RobotModel(rest, parts, _lidars(root, rest))


def _parts(root: Element, path: Path, table: MaterialTable) -> list[tuple[str, Mesh]]:
    """Each link's visuals, or its collisions if it has none."""
    visuals = Visuals(table, upright_gltf=True)  # as in rviz
    parts = []
    for link in root.iterfind("link"):
        name = link.get("name", "")
        owner = Owner(link, parts=(), wholes=(name,), files=(path,))
        for visual in link.findall("visual") or link.findall("collision"):
            if piece := visuals.read(_as_sdf(visual), owner):
                parts.append((name, piece.mesh.transformed(_origin(visual) @ piece.matrix)))
    return parts


def _lidars(root: Element, rest: dict[str, Array]) -> list[tuple[str, Array]]:
    lidars = []
    for extension in root.iterfind("gazebo"):
        link = extension.get("reference", "")
        for sensor in extension.iterfind("sensor"):
            if link in rest and sensor.get("type") in _LIDAR_TYPES:
                lidars.append((link, read_pose(sensor).pose))
    return lidars


def _as_sdf(visual: Element) -> Element:
    """SDF has the same shapes, with elements where URDF has attributes."""
    result = Element("visual", visual.attrib)
    for shape in visual.iterfind("geometry/*"):
        converted = SubElement(SubElement(result, "geometry"), shape.tag)
        for key, value in shape.items():
            SubElement(converted, key).text = value
    for material in visual.iterfind("material"):
        script = SubElement(SubElement(result, "material"), "script")
        SubElement(script, "name").text = material.get("name")
    return result


def _child_attribute(element: Element, tag: str, attribute: str, default: str) -> str:
    child = element.find(tag)
    return default if child is None else child.get(attribute, default)


def _origin(element: Element) -> Array:
    """The pose in an element's <origin>."""
    xyz = finite_array("an origin's xyz", _child_attribute(element, "origin", "xyz", "0 0 0").split(), 3)
    rpy = finite_array("an origin's rpy", _child_attribute(element, "origin", "rpy", "0 0 0").split(), 3)
    return pose_from_rpy(*xyz, *rpy)


def _rest_poses(root: Element) -> dict[str, Array]:
    joint_of = {_child_attribute(joint, "child", "link", ""): joint for joint in root.iterfind("joint")}
    links = [link.get("name", "") for link in root.iterfind("link")]
    roots = [link for link in links if link not in joint_of]
    reached = roots[:1]
    rest = dict.fromkeys(reached, np.eye(4))
    for parent in reached:  # which grows, breadth first
        for child, joint in joint_of.items():
            if _child_attribute(joint, "parent", "link", "") == parent:
                rest[child] = rest[parent] @ _origin(joint)
                reached.append(child)
    unreached = [link for link in dict.fromkeys(links) if link not in rest]
    if unreached or not links:
        raise InputError(f"its links must form one tree, but not {', '.join(unreached) or 'any'}")
    return rest
