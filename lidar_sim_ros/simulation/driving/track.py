"""The knots of one drive, from where a robot was put or left its path."""

import math

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.poses import pose_from_rpy
from lidar_sim_ros.simulation.driving.rigid import POSE, moved, pose_at, pose_numbers, put_pose
from lidar_sim_ros.simulation.driving.stepping import COLUMNS, KNOT, TWIST, base_poses

MEMORY = round(60 / KNOT)  # knots of the past that can still be asked for


def knot_after(seconds: float) -> int:
    """The number of the first knot that is not before a time. Knot 0 is at time zero."""
    return math.ceil(seconds / KNOT - 1e-6)


class Track:
    """A base's motion.

    Args:
        seconds: When it starts.
        pose: The base's 4x4 pose then.
        twist: Its six velocities then, in its own axes.
        height: The base's above the footprint, in metres.

    Attributes:
        start: The number of its first knot.
        end: The number of the last knot that has been integrated.
    """

    def __init__(self, seconds: float, pose: Array, twist: Array, height: float) -> None:
        self.height = height
        self.start = self.end = math.floor(seconds / KNOT + 1e-6)
        self._first = self.start  # that is still kept
        self._knots = np.zeros((256, COLUMNS))
        knot = self._knots[0]
        knot[:POSE] = pose_numbers(pose @ pose_from_rpy(z=-height))
        knot[TWIST : TWIST + 6] = twist
        back = twist * (self.start * KNOT - seconds)
        put_pose(knot, moved(pose_at(knot), tuple(back[:3]), tuple(back[3:])))

    @property
    def position(self) -> Array:
        """The footprint's at the last knot."""
        return self._knots[self.end - self._first, POSE - 3 : POSE]

    @property
    def twist(self) -> Array:
        """The six velocities at the last knot."""
        return self._knots[self.end - self._first, TWIST : TWIST + 6]

    def foreseen(self, knot: int) -> Array:
        """The base's 4x4 pose at a knot. After the last, it goes straight on."""
        pose = self(np.array([knot * KNOT]))[0]
        pose[:3, 3] += pose[:3, :3] @ self.twist[:3] * (max(knot - self.end, 0) * KNOT)
        return pose

    def extend(self, until: int) -> Array:
        """The rows from the last knot up to the knot `until`, for the caller to fill."""
        if until - self._first >= len(self._knots):
            kept = self._knots[: self.end - self._first + 1][-MEMORY:]
            self._first = self.end - len(kept) + 1
            self._knots = np.concatenate([kept, np.zeros((len(kept) + until - self.end, COLUMNS))])
        rows = self._knots[self.end - self._first : until - self._first + 1]
        self.end = until
        return rows

    def stand_until(self, knot: int) -> None:
        """Go on from a later knot as if no time had passed."""
        if knot > self.end:
            self._knots[0] = self._knots[self.end - self._first]
            self._first = self.end = knot

    def cut(self, knot: int) -> None:
        """Forget what comes after a knot."""
        self.end = max(min(self.end, knot), self._first)

    def __call__(self, seconds: Array) -> Array:
        """The base's n x 4 x 4 poses at n times. Beyond its knots, it stands."""
        return base_poses(
            self._knots[: self.end - self._first + 1], seconds - self._first * KNOT, self.height
        )
