"""SDF poses, and the named frames that they can be relative to."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.poses import pose_from_quaternion, pose_from_rpy
from lidar_sim_ros.scene.loaders.meshes.parts import blamed_on
from lidar_sim_ros.scene.loaders.meshes.xml_tree import child_numbers
from lidar_sim_ros.scene.loaders.sdf.resources import MissingResourceError


class RelativePose(NamedTuple):
    pose: Array  # (4, 4)
    relative_to: str  # the name of a frame; empty for the default one


def is_true(text: str) -> bool:
    """The value of an SDF boolean."""
    return text.strip().lower() in ("true", "1")


def read_pose(element: Element, default_frame: str = "") -> RelativePose:
    """What an element's <pose> says."""
    tag = element.find("pose")
    options = {} if tag is None else tag.attrib
    rotation = options.get("rotation_format", "euler_rpy")
    if rotation == "quat_xyzw":
        values = child_numbers(element, "pose", (0, 0, 0, 0, 0, 0, 1))
        pose = pose_from_quaternion(values[:3], values[3:])
    elif rotation == "euler_rpy":
        values = child_numbers(element, "pose", (0, 0, 0, 0, 0, 0))
        if is_true(options.get("degrees", "")):
            values[3:] = np.radians(values[3:])
        pose = pose_from_rpy(*values) if values.any() else np.eye(4)
    else:
        raise InputError(f"rotation_format must be euler_rpy or quat_xyzw, not {rotation!r}")
    # `frame` is the attribute's name before SDF 1.7.
    return RelativePose(pose, options.get("relative_to") or options.get("frame") or default_frame)


@dataclass
class Model:
    """A model or a world, with its includes read."""

    name: str  # as its own file has it
    files: tuple[Path, ...]  # from the file that was opened to the one that defines this
    element: Element = field(default_factory=lambda: Element("model"))
    links: list[Element] = field(default_factory=list)
    frames: dict[str, RelativePose] = field(default_factory=dict)  # links, joints, frames and nested models
    children: dict[str, Model] = field(default_factory=dict)
    merged: list[str] = field(default_factory=list)  # children whose frames need no prefix
    suffixes: dict[str, Iterator[int]] = field(default_factory=dict)  # the next numbers for repeated names
    missing: MissingResourceError | None = None  # set if it stands in for an include that was not found
    size: int = 1  # how many models and visuals it comes to

    def pose_of(self, relative: RelativePose, via: tuple[str, ...] = ()) -> Array:
        """A relative pose as a (4, 4) pose in this model's frame. `via` is as in `frame`."""
        with blamed_on(self.files[-1]):
            return self.frame(relative.relative_to, via) @ relative.pose

    def frame(self, name: str, via: tuple[str, ...] = ()) -> Array:
        """The (4, 4) pose of a named frame in this model's. `via` names the frames that led to it."""
        if name in via:
            raise InputError(f"poses are relative to each other in a circle: {' -> '.join((*via, name))}")
        if name in self.frames:
            return self.pose_of(self.frames[name], (*via, name))
        if name in ("", "__model__", "world") or self.missing:
            return np.eye(4)
        child, _, inner = name.partition("::")
        if child not in self.children:
            child = next((merged for merged in self.merged if self.children[merged].has_frame(name)), "")
            inner = name
        if not child:
            raise InputError(f"a pose is relative to {name!r}, which is not a frame of {self.name!r}")
        return self.frame(child, (*via, name)) @ self.children[child].frame(inner)

    def has_frame(self, name: str) -> bool:
        if name.partition("::")[0] in self.frames:
            return True
        return any(self.children[child].has_frame(name) for child in self.merged)
