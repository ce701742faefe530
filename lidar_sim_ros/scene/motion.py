"""Where the vehicle and its sensor are at each moment."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.poses import pose_from_rpy, transform
from lidar_sim_ros.scene.paths import MotionPath
from lidar_sim_ros.scene.scene import Scene

Trajectory = Callable[[ArrayLike], Array]  # from seconds to a pose, or from n of them to n poses
ROOM = 6.0  # metres: a scene narrower than this is an object to look at, not a place to stand in
STANDING_HEIGHT = 1.0


class Ride(NamedTuple):
    base: Trajectory
    mount: Array  # the sensor on the base

    @staticmethod
    def of_sensor(path: Trajectory, mount: Array) -> "Ride":
        inverse = np.linalg.inv(mount)
        return Ride(lambda seconds: path(seconds) @ inverse, mount)

    def sensor(self, seconds: ArrayLike) -> Array:
        return self.base(seconds) @ self.mount


def still(pose: Array) -> Trajectory:
    return lambda seconds: np.broadcast_to(pose, (*np.shape(seconds), 4, 4))


def drive(route: Array, speed: float, ramp: float = 0) -> Trajectory:
    """Laps of a closed route at a steady speed, facing forward."""
    laps = MotionPath.through(route, speed=speed or 1, loop=True)
    return replace(laps, ramp=ramp) if speed else still(laps(0))


def extent(scene: Scene) -> Array:
    """The lowest and the highest corner of all that it holds; zeros if it is empty."""
    corners = [transform(item.pose, item.mesh.corners()) for item in scene.objects.values() if len(item.mesh)]
    return (
        np.array([np.min(corners, axis=(0, 1)), np.max(corners, axis=(0, 1))])
        if corners
        else np.zeros((2, 3))
    )


def viewpoint(scene: Scene) -> Array:
    """A pose from which a scene can be seen: above its origin, or else its middle, or beside it if small."""
    low, high = extent(scene)
    if (low == high).all():
        return pose_from_rpy(z=STANDING_HEIGHT)
    x, y, z = (low + high) / 2
    if (high - low)[:2].min() < ROOM:
        return pose_from_rpy(low[0] - max(1.5, (high - low)[1:].max()), y, z)
    if (low[:2] < 0).all() and (high[:2] > 0).all() and low[2] < STANDING_HEIGHT:
        return pose_from_rpy(z=STANDING_HEIGHT)
    return pose_from_rpy(x, y, low[2] + STANDING_HEIGHT)
