"""A URDF, SDF or xacro file as a RobotModel."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.loaders.clones import forget_listings
from lidar_sim_ros.scene.loaders.meshes.parts import blamed_on
from lidar_sim_ros.scene.loaders.meshes.xml_tree import child_numbers, is_xml, text_of
from lidar_sim_ros.scene.loaders.robot.sensor_tags import (
    LIDAR_TYPES,
    imu_tag,
    is_proximity_switch,
    lidar_tag,
    plugin_files,
)
from lidar_sim_ros.scene.loaders.sdf.frames import Model, is_true, read_pose
from lidar_sim_ros.scene.loaders.sdf.macros import Arguments, parse_expanded, read_expanded
from lidar_sim_ros.scene.loaders.sdf.models import read_world
from lidar_sim_ros.scene.loaders.sdf.resources import MissingResourceError, resolve, sdf_file
from lidar_sim_ros.scene.loaders.sdf.visuals import Owner, Visuals
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.mesh import Mesh, check_size
from lidar_sim_ros.scene.robot_model import (
    FIXED,
    PRISMATIC,
    REVOLUTE,
    ImuTag,
    Joint,
    LidarTag,
    RobotModel,
    Shapes,
)

_log = logging.getLogger(__name__)
FIXED_LINKS = "world", "map", "odom"  # these stand for the ground that a robot is bolted to or drives on
_JOINT_KINDS = {"revolute": REVOLUTE, "continuous": REVOLUTE, "prismatic": PRISMATIC}
_DRIVES = {  # by a word in a plugin's file name, with its hyphens and underscores left out
    "diffdrive": "differential",
    "skidsteer": "differential",
    "mecanum": "holonomic",
    "planarmove": "holonomic",
    "multicopter": "flying",
}


class _Link(NamedTuple):
    element: Element
    model: Model  # the innermost that holds it
    model_pose: Array  # that model's, in the outermost

    def pose_of(self, element: Element) -> Array:
        """That of its joint, or of a visual, a collision or a sensor of it; in the outermost model."""
        return self.model_pose @ self.model.pose_of(read_pose(element, self.element.get("name", "link")))

    @property
    def pose(self) -> Array:
        return self.model_pose @ self.model.frame(self.element.get("name", "link"))

    def local_pose_of(self, element: Element) -> Array:
        return np.linalg.inv(self.pose) @ self.pose_of(element)


def read_robot(source: str, arguments: Arguments | None = None) -> RobotModel:
    """Read a robot's description.

    Args:
        source: The path or URI of a URDF, SDF or xacro file or of a model's folder; or the XML itself.
        arguments: The values of a xacro file's arguments, by name.
    """
    forget_listings()
    if is_xml(source):
        path = Path("robot_description")
    else:
        path = sdf_file(resolve(source, ()) if "://" in source else Path(source).expanduser())
    with blamed_on(path):
        if is_xml(source):
            root = parse_expanded(source.encode(), path, arguments)
        else:
            root = read_expanded(path, arguments)
        world, _ = read_world(path, root)
        if len(world.children) != 1:
            raise InputError(f"a robot's description must hold one model, not {len(world.children)}")
        return _robot(next(iter(world.children.values())))


def _robot(model: Model) -> RobotModel:
    scopes = list(_scopes(model, "", np.eye(4)))
    links: dict[str, _Link] = {}
    names = {}  # of the links, by their scoped names
    for prefix, scope, pose in scopes:
        for element in scope.links:
            own = element.get("name", "link")
            if own not in FIXED_LINKS:
                names[prefix + own] = name = f"{prefix}{own}".replace("::", "/") if own in links else own
                links[name] = _Link(element, scope, pose)
    if not links:
        raise InputError("the robot has no link")
    holders: dict[str, tuple[Element, str]] = {}  # each link's joint element and parent
    for prefix, scope, _ in scopes:
        for joint in scope.element.iterfind("joint"):
            parent, child = (text_of(joint, end) for end in ("parent", "child"))
            parent, child = (names.get(prefix + end, end) for end in (parent, child))
            if parent in links and child in links:
                holders.setdefault(child, (joint, parent))
    root, joints = _tree(links, holders)
    lidars, imu = _sensors(links)
    return RobotModel(model.name, root, joints, lidars, imu, _drive(model), partial(_shapes, model, links))


def _scopes(model: Model, prefix: str, pose: Array) -> Iterator[tuple[str, Model, Array]]:
    """A model and all that are nested in it, each with the prefix of its names and its pose."""
    if model.missing:
        raise model.missing
    yield prefix, model, pose
    for name, child in model.children.items():
        yield from _scopes(child, f"{prefix}{name}::", pose @ model.frame(name))


def _tree(links: dict[str, _Link], holders: dict[str, tuple[Element, str]]) -> tuple[str, dict[str, Joint]]:
    """The root, and the joints from it outwards. SDF allows loose links, which are fixed to the root."""
    parents = {parent for _, parent in holders.values()}
    loose = [name for name in links if name not in holders] or list(links)
    root = next((name for name in loose if name in parents), loose[0])
    children: dict[str, list[tuple[str, Element]]] = {}
    for name in links:
        element, parent = holders.get(name, (Element("joint"), root))
        if name != root:
            children.setdefault(parent, []).append((name, element))
    joints = {}
    reached = [root]
    for parent in reached:  # which grows, breadth first
        for name, element in children.get(parent, ()):
            joints[name] = _joint(element, parent, links[parent], links[name])
            reached.append(name)
    if unreached := links.keys() - set(reached):
        raise InputError(f"its joints form a circle through {', '.join(sorted(unreached))}")
    return root, joints


def _joint(element: Element, parent: str, holder: _Link, link: _Link) -> Joint:
    kind = _JOINT_KINDS.get(element.get("type", ""), FIXED)
    at_zero = np.linalg.inv(holder.pose) @ link.pose
    if kind == FIXED:
        return Joint(element.get("name", ""), kind, parent, at_zero, np.zeros(3), np.zeros(3))
    frame = link.local_pose_of(element)
    expressed_in = next((xyz.get("expressed_in") for xyz in element.iterfind("axis/xyz")), None)
    axes = frame
    if expressed_in or is_true(text_of(element, "axis/use_parent_model_frame")):
        axes = np.linalg.inv(link.pose) @ link.model_pose @ link.model.frame(expressed_in or "")
    axis = axes[:3, :3] @ child_numbers(element, "axis/xyz", (0, 0, 1))
    mimic = next(element.iterfind("axis/mimic"), Element("mimic"))
    return Joint(
        name=element.get("name", ""),
        kind=kind,
        parent=parent,
        at_zero=at_zero,
        anchor=frame[:3, 3],
        axis=axis / (np.linalg.norm(axis) or 1),
        leader=mimic.get("joint", ""),
        multiplier=child_numbers(mimic, "multiplier", (1,))[0],
        offset=child_numbers(mimic, "offset", (0,))[0],
    )


def _sensors(links: dict[str, _Link]) -> tuple[list[LidarTag], ImuTag | None]:
    lidars: dict[str, LidarTag] = {}
    imu = None
    switches = []
    for name, link in links.items():
        for tag in link.element.iterfind("sensor"):
            if tag.get("type") == "imu":
                imu = imu or imu_tag(tag, name, link.local_pose_of(tag))
            elif tag.get("type") in LIDAR_TYPES and is_proximity_switch(tag):
                switches.append(tag.get("name", name))
            elif tag.get("type") in LIDAR_TYPES:
                lidar = lidar_tag(tag, name, link.local_pose_of(tag))
                unique = (
                    f"{name}_{lidar.name}" if lidar.name in lidars else lidar.name
                )  # a macro may repeat it
                lidars[unique] = lidar._replace(name=unique)
    if switches:
        _log.info("the robot's proximity sensors are not simulated: %s", ", ".join(switches))
    return list(lidars.values()), imu


def _drive(model: Model) -> str:
    letters = plugin_files(model.element).lower().replace("-", "").replace("_", "")
    return next((kind for word, kind in _DRIVES.items() if word in letters), "")


def _shapes(model: Model, links: dict[str, _Link], table: MaterialTable) -> Shapes:
    reader = Visuals(table)
    triangles = 0

    def meshes(name: str, tag: str) -> list[tuple[str, Mesh]]:
        nonlocal triangles
        link = links[name]
        owner = Owner(link.element, parts=(), wholes=(name,), files=link.model.files)
        found = []
        for element in link.element.iterfind(tag):
            if piece := reader.read(element, owner):
                triangles += len(piece.mesh)
                check_size(triangles)
                found.append((name, piece.mesh.transformed(link.local_pose_of(element) @ piece.matrix)))
        return found

    shapes = Shapes([], [])
    with blamed_on(model.files[-1]):
        for name in links:
            collisions = meshes(name, "collision")
            shapes.collisions.extend(collisions)
            try:
                shapes.visuals.extend(meshes(name, "visual"))
            except MissingResourceError as error:
                if not collisions:
                    raise
                _log.warning("cannot find %s: rays hit the collision shapes of %s instead", error.uri, name)
                shapes.visuals.extend(collisions)
    return shapes
