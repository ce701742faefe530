"""A robot's base: it follows its path until it is given a velocity command."""

import bisect
import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.checks import finite_array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.motion import Trajectory, velocities_at

LAG = 0.15  # seconds in which the velocity follows a command, so that an IMU sees no jumps
DELAY = 0.005  # seconds until a command acts: the IMU's last sample has looked this far ahead
KNOT = 0.005  # seconds between the poses that are integrated while the velocity changes
SETTLED = round(25 * LAG / KNOT)  # knots after which the velocity is the command's
MEMORY = 60.0  # seconds of the past that can still be asked for
FASTEST = 1000.0  # m/s or rad/s


def checked_twist(linear: ArrayLike, angular: ArrayLike) -> Array:
    """Six numbers from two vectors, in m/s and rad/s."""
    twist = np.r_[
        finite_array("a linear velocity", linear, 3), finite_array("an angular velocity", angular, 3)
    ]
    if np.abs(twist).max() > FASTEST:
        raise InputError(f"a velocity must be within {FASTEST:g} m/s and rad/s")
    return twist


class Manoeuvre:
    """The trajectory from a 4x4 `pose` at the time `start`, as the velocity goes from `twist` to `command`.

    Both are six numbers in the body's own axes. It is integrated at fixed knots, so a pose does not depend on
    which others were asked for.
    """

    def __init__(self, start: float, pose: Array, twist: Array, command: Array) -> None:
        self.command = command
        self._start = start
        self._excess = twist - command
        self._knots = [pose]
        self._last_knot = SETTLED if self._excess.any() else 0

    def __call__(self, seconds: ArrayLike) -> Array:
        elapsed = np.ravel(seconds) - self._start
        knots = np.clip(elapsed // KNOT, 0, self._last_knot).astype(int)
        self._integrate_to(knots.max())
        at_knots = np.array([self._knots[knot] for knot in knots.tolist()])
        poses = at_knots @ _screw(self._travel(elapsed) - self._travel(knots * KNOT))
        return poses.reshape(*np.shape(seconds), 4, 4)

    def _integrate_to(self, knot: int) -> None:
        if knot >= len(self._knots):
            travel = self._travel(np.arange(len(self._knots) - 1, knot + 1) * KNOT)
            for step in _screw(np.diff(travel, axis=0)):
                self._knots.append(self._knots[-1] @ step)

    def _travel(self, elapsed: Array) -> Array:
        """The integral of the twist over each of n spans of seconds, n x 6."""
        faded = -np.expm1(-np.maximum(elapsed, -LAG) / LAG)
        return np.outer(elapsed, self.command) + np.outer(LAG * faded, self._excess)


def _screw(travel: Array) -> Array:
    """The n x 4 x 4 poses that steady twists lead to, from their n x 6 integrals."""
    shift = travel[:, :3]
    turn = travel[:, 3:]
    angle = np.maximum(np.linalg.norm(turn, axis=1, keepdims=True), 1e-4)  # the factors are flat below this
    sideways = np.cross(turn, shift)
    poses = np.tile(np.eye(4), (len(travel), 1, 1))
    poses[:, :3, :3] = Rotation.from_rotvec(turn).as_matrix()
    poses[:, :3, 3] = (
        shift
        + 2 * (np.sin(angle / 2) / angle) ** 2 * sideways
        + (angle - np.sin(angle)) / angle**3 * np.cross(turn, sideways)
    )
    return poses


class Steering:
    """A trajectory in legs: the path, and then a manoeuvre for each command."""

    def __init__(self, path: Trajectory) -> None:
        self.follow(path)

    def follow(self, path: Trajectory) -> None:
        """Replace the whole trajectory, its past too, so that no sweep is smeared across a jump."""
        self._starts = [-math.inf]
        self._legs = [path]

    def command(self, twist: Array, now: float) -> None:
        """From the time `now`, in seconds, steer towards six velocities in the body's own axes."""
        start = now + DELAY
        if self._starts[-1] >= start:
            self._starts.pop()
            self._legs.pop()
        leg = self._legs[-1]
        if isinstance(leg, Manoeuvre) and np.array_equal(leg.command, twist):
            return
        pose = leg(start)
        current = (np.array(velocities_at(leg, start)) @ pose[:3, :3]).ravel()
        self._starts.append(start)
        self._legs.append(Manoeuvre(start, pose, current, twist))
        forgotten = bisect.bisect(self._starts, now - MEMORY) - 1
        del self._starts[1 : forgotten + 1]
        del self._legs[:forgotten]

    def __call__(self, seconds: ArrayLike) -> Array:
        times = np.asarray(seconds, float)
        if len(self._legs) == 1:
            return self._legs[0](times)
        legs = np.array([bisect.bisect(self._starts, time) - 1 for time in times.ravel().tolist()])
        poses = np.empty((times.size, 4, 4))
        for leg in np.unique(legs):
            poses[legs == leg] = self._legs[leg](times.ravel()[legs == leg])
        return poses.reshape(*times.shape, 4, 4)
