"""A robot's links in its base's frame, and its shape as objects that move with it and block rays."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.frames import FOOTPRINT, FrameSettings
from lidar_sim_ros.core.labels import Label
from lidar_sim_ros.core.poses import transform
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.objects import SceneObject, Transforms
from lidar_sim_ros.scene.robot_model import FIXED, REVOLUTE, RobotModel
from lidar_sim_ros.scene.scene import Scene

FIRST_ID = 1_000_000_000  # the object id of the first robot; the others count on from it
HOUSING = 0.4  # metres: a part round a sensor that is no larger than this is the sensor itself
ROUND = 0.15  # the fraction by which a wheel's extents about its axis may differ from its height
Locate = Callable[[str], Array | None]  # a TF frame's 4x4 pose in a reference frame, if it is known


class Wheel(NamedTuple):
    joint: str
    left: float  # metres from the base
    radius: float  # metres; negative if a positive angle rolls it backwards


class Body:
    """A description with its meshes. The base is the link that `base_frame` names, or else the root.

    Attributes:
        model: The description.
        base_link: The name of that link.
        rest: Each link's 4x4 pose on the base, with all joints at zero.
        scene: An empty object at the base, and then one for each visual. All share one id.
    """

    def __init__(
        self, model: RobotModel, frames: FrameSettings, object_id: int, materials: MaterialTable
    ) -> None:
        self.model = model
        self.frames = frames
        self._links = {self.frame_of(link): link for link in (model.root, *model.joints)}
        self.base_link = self._links.get(frames.base_frame, model.root)
        self.rest = self._on_base({})
        self.visuals, self._collisions = model.load_shapes(materials)
        parts = [("base", Mesh(np.empty((0, 3, 3)))), *self.visuals]
        objects = [
            SceneObject(f"robot {object_id}/{link}/{number}", object_id, mesh, label=Label.OTHER_OBJECT)
            for number, (link, mesh) in enumerate(parts)
        ]
        self._names = [item.name for item in objects]
        self.scene = Scene(objects, materials=materials)

    def frame_of(self, link: str) -> str:
        """A link's TF frame."""
        return self.frames.of_link(link)

    def link_of(self, frame: str) -> str | None:
        """The link that has this TF frame, if any does."""
        return self._links.get(frame)

    def link_poses(self, positions: Mapping[str, float]) -> dict[str, Array]:
        """Each link's 4x4 pose on the base, for these positions of the joints."""
        return self._on_base(positions) if positions else self.rest

    def _on_base(self, positions: Mapping[str, float]) -> dict[str, Array]:
        on_root = self.model.link_poses(positions)
        to_base = np.linalg.inv(on_root[self.base_link])
        return {link: to_base @ pose for link, pose in on_root.items()}

    @cached_property
    def solids(self) -> list[tuple[str, Mesh]]:
        """The collision shapes on the base, with their links. A robot that has none uses its visuals."""
        shapes = self._collisions or self.visuals
        return [(link, mesh.transformed(self.rest[link])) for link, mesh in shapes if len(mesh)]

    @cached_property
    def collision_mesh(self) -> Mesh:
        """All of those as one mesh, which is what other robots run into."""
        return Mesh.join(mesh for _, mesh in self.solids)

    @cached_property
    def clearance(self) -> float:
        """Metres from the ground up to the base. The ground is at `base_footprint`, or a lower solid."""
        footprint = self.link_of(self.frame_of(FOOTPRINT)) or self.base_link
        return -float(min([self.rest[footprint][2, 3], *(mesh.bounds[0, 2] for _, mesh in self.solids)]))

    @cached_property
    def wheels(self) -> list[Wheel]:
        """The links that turn about a sideways axis, and are round and reach the ground."""
        wheels = []
        for link, joint in self.model.joints.items():
            axis = self.rest[link][:3, :3] @ joint.axis
            corners = [mesh.bounds for owner, mesh in self.solids if owner == link]
            if joint.kind != REVOLUTE or abs(axis[1]) < 0.9 or not corners:
                continue
            hub = transform(self.rest[link], joint.anchor)
            height = hub[2] + self.clearance
            extents = np.r_[hub - np.min(corners, axis=(0, 1)), np.max(corners, axis=(0, 1)) - hub][
                [0, 2, 3, 5]
            ]
            if height > 0 and np.allclose(extents, height, rtol=ROUND):
                wheels.append(Wheel(joint.name, float(hub[1]), float(extents[1] * np.sign(axis[1]))))
        return wheels

    @cached_property
    def articulated(self) -> dict[str, str]:
        """The TF frame that each moving joint holds, by the joint's name. The wheels are not among them."""
        rolling = {wheel.joint for wheel in self.wheels}
        joints = self.model.joints.items()
        return {
            j.name: self.frame_of(link) for link, j in joints if j.kind != FIXED and j.name not in rolling
        }

    def move(
        self,
        reference: Array,
        period: float,
        locate: Locate,
        positions: Mapping[str, float],
        sensor_frames: Collection[str],
    ) -> None:
        """Move the parts for one sweep.

        Args:
            reference: 2 x 4 x 4 poses in the world of a frame on the robot, at the sweep's start and end.
            period: The sweep's length in seconds.
            locate: Gives frames in that reference frame. A link that it does not know follows its parent.
            positions: Those of the joints that hold such links.
            sensor_frames: These frames are at their sensors, which may be off the links of the same names.
        """
        known = {link: pose for frame, link in self._links.items() if (pose := locate(frame)) is not None}
        base = locate(self.frames.base_frame)
        if base is None and not known:
            raise InputError(f"no transform leads from {self.frames.sensor_frame!r} to a link of the robot")
        on_base = self.link_poses(positions)
        if base is None:
            first = next(iter(known))
            base = known[first] @ np.linalg.inv(on_base[first])
        links = {self.model.root: base @ on_base[self.model.root]}
        for link, joint in self.model.joints.items():
            if link in known and self.frame_of(link) not in sensor_frames:
                links[link] = known[link]
            else:
                links[link] = links[joint.parent] @ joint.link_pose(joint.position(positions))
        poses = np.array([base, *(links[link] for link, _ in self.visuals)])
        start, end = reference
        self.scene.move_all(self._names, Transforms.between(start @ poses, end @ poses, period))

    def housing(self, sensor_position: Array) -> list[str]:
        """The names of the small parts that now enclose a point of the world."""
        return [item.name for item in self.scene.objects.values() if _is_housing(item, sensor_position)]


def _is_housing(part: SceneObject, sensor_position: Array) -> bool:
    if not len(part.mesh):
        return False
    low, high = part.mesh.bounds
    eye = transform(np.linalg.inv(part.pose), sensor_position)
    return bool((high - low <= HOUSING).all() and (low - 0.01 <= eye).all() and (eye <= high + 0.01).all())
