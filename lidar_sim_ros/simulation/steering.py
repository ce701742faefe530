"""A vehicle that follows its path until somebody takes the wheel."""

import math
from collections import OrderedDict

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import expm

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.checks import finite_array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.poses import velocities
from lidar_sim_ros.scene.motion import Trajectory

LAG = 0.15  # seconds in which the velocity follows a command, so that an IMU sees no jumps
FASTEST = 1000.0  # m/s or rad/s
REMEMBERED = 100  # poses, for callers that look back a little


class Steering:
    """A trajectory that must be asked for its poses in order of time."""

    def __init__(self, path: Trajectory) -> None:
        self._path, self._latest = path, 0.0
        self._poses: OrderedDict[float, Array] = OrderedDict()  # since the first command
        self._twist, self._command = np.zeros(6), np.zeros(6)

    def command(self, twist: ArrayLike) -> None:
        """Linear and angular velocity in the vehicle's axes, which hold until the next command."""
        wanted = finite_array("a velocity command", twist, 6)
        if np.abs(wanted).max() > FASTEST:
            raise InputError(f"a velocity command must be within {FASTEST:g} m/s and rad/s")
        if not self._poses:
            now, soon = self._path([self._latest, self._latest + 1e-3])
            self._poses[self._latest] = now
            self._twist = (np.array(velocities(now, soon, 1e-3)) @ now[:3, :3]).ravel()
        self._command = wanted

    def __call__(self, seconds: ArrayLike) -> Array:
        times = np.asarray(seconds, float)
        if not self._poses:
            self._latest = max(self._latest, float(times.max()))
            return self._path(times)
        return np.reshape([self._at(time) for time in times.ravel().tolist()], (*times.shape, 4, 4))

    def _at(self, time: float) -> Array:
        if time > self._latest:
            span, before = time - self._latest, self._twist
            self._twist = self._command + (before - self._command) * math.exp(-span / LAG)
            x, y, z, p, q, r = self._command * span + (before - self._twist) * LAG
            step = expm(np.array([[0, -r, q, x], [r, 0, -p, y], [-q, p, 0, z], [0, 0, 0, 0]]))
            self._poses[time], self._latest = self._poses[self._latest] @ step, time
            if len(self._poses) > REMEMBERED:
                self._poses.popitem(last=False)
        return self._poses[time] if time in self._poses else self._path(time)
