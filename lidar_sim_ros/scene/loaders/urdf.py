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
from lidar_sim_ros.scene.loaders.meshes.xml_tree import parse_xml, read_xml
from lidar_sim_ros.scene.loaders.sdf.frames import placement_of
from lidar_sim_ros.scene.loaders.sdf.visuals import Visuals
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.mesh import Mesh

_LIDARS = ("ray", "gpu_ray", "lidar", "gpu_lidar")


class Robot(NamedTuple):
    rest: dict[str, Array]  # each link's pose on the root with all joints at zero; the root is first
    parts: list[tuple[str, Mesh]]  # each visual, in its link's frame
    lidars: list[tuple[str, Array]]  # the link of each of Gazebo's ray sensors, and its pose on that


def read_urdf(source: str, table: MaterialTable) -> Robot:
    """From a file's name, or from the XML itself."""
    is_text = source.lstrip("\ufeff \t\r\n").startswith("<")
    path = Path("robot_description.urdf") if is_text else Path(source).expanduser()
    with blamed_on(path):
        root = parse_xml(source.encode()) if is_text else read_xml(path)
        if root.tag != "robot":
            raise InputError(f"not a URDF: its root is <{root.tag}>")
        if any(element.tag.startswith("xacro:") for element in root.iter()):
            raise InputError("expand it with xacro first, or give robot_state_publisher's topic")
        visuals, parts = Visuals(table, upright_gltf=True), []  # as in rviz
        for link in root.iterfind("link"):
            for visual in link.findall("visual") or link.findall("collision"):
                name = link.get("name", "")
                if shape := visuals.shape(_as_sdf(visual), link, (), (name,), (path,)):
                    parts.append((name, shape[0].transformed(_origin(visual) @ shape[1])))
        rest = _rest_poses(root)
        lidars = [
            (link_name, placement_of(sensor).pose)
            for tags in root.iterfind("gazebo")
            for sensor in tags.iterfind("sensor")
            if (link_name := tags.get("reference", "")) in rest and sensor.get("type") in _LIDARS
        ]
        return Robot(rest, parts, lidars)


def _as_sdf(visual: Element) -> Element:
    """SDF has the same shapes, with elements where URDF has attributes."""
    result = Element("visual", visual.attrib)
    for shape in visual.iterfind("geometry/*"):
        converted = SubElement(SubElement(result, "geometry"), shape.tag)
        for key, value in shape.items():
            SubElement(converted, key).text = value
    for material in visual.iterfind("material"):
        SubElement(SubElement(SubElement(result, "material"), "script"), "name").text = material.get("name")
    return result


def _origin(element: Element) -> Array:
    origin = next(element.iterfind("origin"), Element("origin"))
    xyz, rpy = (finite_array(f"an origin's {k}", origin.get(k, "0 0 0").split(), 3) for k in ("xyz", "rpy"))
    return pose_from_rpy(*xyz, *rpy)


def _rest_poses(root: Element) -> dict[str, Array]:
    def end(joint: Element, tag: str) -> str:
        return next(joint.iterfind(tag), Element(tag)).get("link", "")

    joints = {end(joint, "child"): joint for joint in root.iterfind("joint")}
    links = [link.get("name", "") for link in root.iterfind("link")]
    reached = [name for name in links if name not in joints][:1]
    rest = dict.fromkeys(reached, np.eye(4))
    for parent in reached:
        for child, joint in joints.items():
            if end(joint, "parent") == parent:
                rest[child] = rest[parent] @ _origin(joint)
                reached.append(child)
    if not links or set(links) - set(rest):
        raise InputError(
            f"its links must form one tree, but not {', '.join(set(links) - set(rest)) or 'any'}"
        )
    return rest
