"""A robot's shape, as objects that move with it and block rays."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.frames import FrameSettings
from lidar_sim_ros.core.labels import Label
from lidar_sim_ros.core.poses import transform
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.objects import SceneObject, Transforms
from lidar_sim_ros.scene.scene import Scene

if TYPE_CHECKING:
    from lidar_sim_ros.scene.loaders.urdf import RobotModel

FIRST_ID = 1_000_000_000  # the object id of the first robot; the others count on from it
HOUSING = 0.4  # metres: a part round a sensor that is no larger than this is the sensor itself
Locate = Callable[[str], Array | None]  # a TF frame's 4x4 pose in a reference frame, if it is known


class Body:
    """`scene` holds an empty object at the robot's base, and then one for each part. All share one id."""

    def __init__(
        self, model: RobotModel, frames: FrameSettings, object_id: int, materials: MaterialTable
    ) -> None:
        self._model = model
        self._frames = frames
        self._rest = {self._frame(link): pose for link, pose in model.rest.items()}
        self._base = self._rest.get(frames.base_frame, np.eye(4))
        parts = [("base", Mesh(np.empty((0, 3, 3)))), *model.parts]
        objects = [
            SceneObject(f"robot {object_id}/{link}/{number}", object_id, mesh, label=Label.OTHER_OBJECT)
            for number, (link, mesh) in enumerate(parts)
        ]
        self._names = [item.name for item in objects]
        self.scene = Scene(objects, materials=materials)

    def mount(self, sensor_frame: str, *, required: bool) -> Array | None:
        """A sensor's 4x4 pose on the base: at the link of its frame, or else at the robot's only LiDAR."""
        sensor = self._rest.get(sensor_frame)
        lidars = self._model.lidars
        if sensor is None and not required:
            return None
        if sensor is None and len(lidars) != 1:
            choices = ", ".join([link for link, _ in lidars] or self._model.rest)
            raise InputError(
                f"the robot has no link {sensor_frame.removeprefix(self._frames.prefix)!r}: "
                f"give a `mount`, or set `sensor_frame` to one of {choices}"
            )
        if sensor is None:
            link, offset = lidars[0]
            sensor = self._model.rest[link] @ offset
        return np.linalg.inv(self._base) @ sensor

    def clearance(self) -> float:
        """Metres from the ground up to the base, if the robot has a `base_footprint` to tell it."""
        return float(self._base[2, 3] - self._model.rest.get("base_footprint", self._base)[2, 3])

    def move(self, reference: Array, period: float, locate: Locate) -> None:
        """Move the parts for one sweep.

        Args:
            reference: 2 x 4 x 4 poses in the world of a frame on the robot, at the sweep's start and end.
            period: The sweep's length in seconds.
            locate: Gives frames in that reference frame. A link that it does not know is at rest.
        """
        rest = self._model.rest
        known = {link: pose for link in rest if (pose := locate(self._frame(link))) is not None}
        first = next(iter(known), "")
        root = known[first] @ np.linalg.inv(rest[first]) if known else locate(self._frames.base_frame)
        if root is None:
            raise InputError(f"no transform leads from {self._frames.sensor_frame!r} to a link of the robot")
        links = {link: root @ pose for link, pose in rest.items()} | known
        poses = np.array([root @ self._base, *(links[link] for link, _ in self._model.parts)])
        start, end = reference
        self.scene.move_all(self._names, Transforms.between(start @ poses, end @ poses, period))

    def housing(self, sensor_position: Array) -> list[str]:
        """The names of the small parts that now enclose a point of the world."""
        return [item.name for item in self.scene.objects.values() if _is_housing(item, sensor_position)]

    def _frame(self, link: str) -> str:
        is_named = link in (self._frames.sensor_frame, self._frames.base_frame)
        return link if is_named else self._frames.prefix + link


def _is_housing(part: SceneObject, sensor_position: Array) -> bool:
    if not len(part.mesh):
        return False
    low, high = part.mesh.bounds
    eye = transform(np.linalg.inv(part.pose), sensor_position)
    return bool((high - low <= HOUSING).all() and (low - 0.01 <= eye).all() and (eye <= high + 0.01).all())
