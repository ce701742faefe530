"""Where the vehicle and its sensor are at each moment."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.scene.paths import MotionPath

Trajectory = Callable[[ArrayLike], Array]  # from seconds to a pose, or from n of them to n poses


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
