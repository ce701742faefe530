"""The user's robot in the scene: it rides with the sensor and blocks its rays."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.frames import FrameSettings
from lidar_sim_ros.core.labels import Label
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.objects import SceneObject, Transforms
from lidar_sim_ros.scene.scene import Scene

if TYPE_CHECKING:
    from lidar_sim_ros.scene.loaders.urdf import Robot

FIRST_ID = 1_000_000_000  # of the robot's parts
HOUSING = 0.4  # metres: a part round the sensor that is no larger than this is the sensor itself
Locate = Callable[[str], Array | None]  # a frame's pose in the sensor's, if it is known


class Body:
    def __init__(self, robot: Robot, frames: FrameSettings) -> None:
        self._robot, self._frames = robot, frames
        self._rest = {self._frame(link): pose for link, pose in robot.rest.items()}  # by TF frame
        self._base = self._rest.get(frames.base_frame, np.eye(4))
        self._links: dict[str, str] | None = None  # of each object, once they are in the scene

    def mount(self, *, required: bool) -> Array | None:
        """The sensor on the base: at the link of its frame, or else at the robot's only LiDAR."""
        sensor = self._rest.get(self._frames.sensor_frame)
        lidars = self._robot.lidars
        if sensor is None and not required:
            return None
        if sensor is None and len(lidars) != 1:
            choices = ", ".join([link for link, _ in lidars] or self._robot.rest)
            raise InputError(
                f"the robot has no link {self._frames.sensor_frame!r}: "
                f"give a `mount`, or set `sensor_frame` to one of {choices}"
            )
        if sensor is None:
            link, offset = lidars[0]
            sensor = self._robot.rest[link] @ offset
        return np.linalg.inv(self._base) @ sensor

    def clearance(self) -> float:
        """Metres from the ground up to the base, if the robot has a `base_footprint` to tell it."""
        return float(self._base[2, 3] - self._robot.rest.get("base_footprint", self._base)[2, 3])

    def place(self, scene: Scene, start: Array, end: Array, period: float, locate: Locate) -> None:
        """For the sweep between two poses of the sensor. A link that `locate` does not know is at rest."""
        rest = self._robot.rest
        known = {link: pose for link in rest if (pose := locate(self._frame(link))) is not None}
        link = next(iter(known), "")
        root = known[link] @ np.linalg.inv(rest[link]) if known else locate(self._frames.base_frame)
        if root is None:
            raise InputError(f"no transform leads from {self._frames.sensor_frame!r} to a link of the robot")
        on_sensor = {link: root @ pose for link, pose in rest.items()} | known
        if self._links is None:
            self._links = {}
            for number, (link, mesh) in enumerate(self._robot.parts):
                if not _is_housing(mesh, np.linalg.inv(on_sensor[link])[:3, 3]):
                    name = f"own robot/{link}/{number}"
                    scene.put(SceneObject(name, FIRST_ID + number, mesh, label=Label.OTHER_OBJECT))
                    self._links[name] = link
        poses = np.array([on_sensor[link] for link in self._links.values()]).reshape(-1, 4, 4)
        scene.move_all(self._links, Transforms.between(start @ poses, end @ poses, period))

    def leave(self, scene: Scene) -> None:
        for name in self._links or ():
            scene.remove(name)
        self._links = None

    def _frame(self, link: str) -> str:
        named = link in (self._frames.sensor_frame, self._frames.base_frame)
        return link if named else self._frames.prefix + link


def _is_housing(mesh: Mesh, eye: Array) -> bool:
    low, high = mesh.bounds if len(mesh) else (eye, eye)
    return bool((high - low <= HOUSING).all() and (low - 0.01 <= eye).all() and (eye <= high + 0.01).all())
