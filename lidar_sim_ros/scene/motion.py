"""Where the vehicle and its sensor are at each moment."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.scene.paths import MotionPath, MotionPaths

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


def together(paths: Sequence[Trajectory]) -> Trajectory:
    """One call for many paths, which gives poses of shape (*seconds' shape, paths, 4, 4)."""
    splines = {row: path for row, path in enumerate(paths) if isinstance(path, MotionPath)}
    others = {row: path for row, path in enumerate(paths) if row not in splines}
    batch = MotionPaths(list(splines.values())) if splines else None
    if batch and not others:
        return batch

    def poses_at(seconds: ArrayLike) -> Array:
        poses = np.empty((*np.shape(seconds), len(paths), 4, 4))
        if batch:
            poses[..., list(splines), :, :] = batch(seconds)
        for row, path in others.items():
            poses[..., row, :, :] = path(seconds)
        return poses

    return poses_at
