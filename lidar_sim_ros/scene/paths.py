"""Smooth motion: a pose for every moment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.checks import finite_array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.poses import check_radians, poses_from_rows
from lidar_sim_ros.scene.mesh import MAX_COORDINATE
from lidar_sim_ros.scene.splines import bounded_spline

if TYPE_CHECKING:
    from scipy.interpolate import PPoly

MAX_WAYPOINTS = 100_000
SAMPLES = 400  # at least this many poses stand for a path of waypoints
FINEST = 4  # and at least this many for each of its legs
SAG = 0.005  # metres by which a path may pass its outermost sample where it turns back
POSE_SAG = (*[SAG] * 3, *[0.001] * 4)  # and the same for a quaternion
TURNING_LENGTH = 1.0  # metres of path over which the heading goes round a sharp corner


@dataclass(frozen=True, eq=False)
class MotionPath:
    """Call it with seconds for a pose, or with n of them for n x 4 x 4. It stands still at its end."""

    curve: PPoly  # of x, y, z and a quaternion, from time zero
    loop: bool = False
    start: float = 0.0  # seconds along the curve at time zero
    ramp: float = 0.0  # seconds to gather speed from rest, and to lose it before the end

    def __call__(self, seconds: ArrayLike) -> Array:
        return self._alone(seconds)[..., 0, :, :]

    @cached_property
    def _alone(self) -> MotionPaths:
        return MotionPaths([self])

    @staticmethod
    def through_poses(times: ArrayLike, rows: ArrayLike, *, loop: bool = False) -> MotionPath:
        """A curve through rows of x, y, z, qx, qy, qz and qw. A loop's last row repeats its first."""
        rows = finite_array("a path's poses", rows, -1, 7)
        times, length = _rising(times, len(rows)), np.linalg.norm(rows[:, 3:], axis=1, keepdims=True)
        if not length.all() or np.abs(rows).max() > MAX_COORDINATE:
            raise InputError(
                f"a path needs quaternions that are not zero, and must stay within {MAX_COORDINATE:g} m"
            )
        rows[:, 3:] /= length
        flips = np.cumsum((rows[1:, 3:] * rows[:-1, 3:]).sum(axis=1) < 0)
        rows[1:, 3:] *= 1 - 2 * (flips[:, None] % 2)
        if loop:  # a quaternion comes back to itself only after two full turns
            again = rows[1:] * np.r_[1, 1, 1, [np.sign(rows[0, 3:] @ rows[-1, 3:])] * 4]
            times, rows = np.r_[times, times[-1] + times[1:]], np.vstack([rows, again[:-1], rows[:1]])
        return MotionPath(bounded_spline(times, rows, "periodic" if loop else "not-a-knot", POSE_SAG), loop)

    @staticmethod
    def through(
        waypoints: ArrayLike,
        *,
        speed: float = 1.0,
        times: ArrayLike | None = None,
        loop: bool = False,
        samples: int = SAMPLES,
    ) -> MotionPath:
        """A curve through rows of x y z, x y z yaw, or x y z roll pitch yaw. Without angles it faces ahead.

        It keeps `speed`, or else passes each waypoint at its time. A loop leads back to the first, and
        has one more time for that. Between two waypoints each coordinate stays between theirs.
        `samples` poses stand for the path: fewer take less memory, and give rougher accelerations.
        """
        from scipy.interpolate import PchipInterpolator

        rows = finite_array("waypoints", waypoints, -1, -1)
        if rows.shape[1] not in (3, 4, 6) or not 2 <= len(rows) <= MAX_WAYPOINTS or not speed > 0:
            raise InputError(
                f"a path needs a speed over 0, and 2 to {MAX_WAYPOINTS:,} waypoints of 3, 4 or 6 numbers"
            )
        check_radians(np.diff(rows[:, 3:], axis=0, prepend=0))
        rows = np.vstack([rows, rows[:1]]) if loop and not np.array_equal(rows[0], rows[-1]) else rows
        chord = np.r_[0, np.linalg.norm(np.diff(rows[:, :3], axis=0), axis=1).cumsum()]
        knots, first = np.unique(chord, return_index=True)
        if times is None and len(knots) < len(rows):
            raise InputError("two waypoints in a row are at one place: to wait or turn there, give `times`")
        if len(knots) == 1:
            knots, first = np.array([0.0, 1.0]), np.zeros(2, int)
        line = bounded_spline(knots, rows[first, :3], "periodic" if loop else "natural", SAG)
        fine = _subdivided(knots, 4 * _parts(knots, SAMPLES))
        length = np.r_[0, np.linalg.norm(np.diff(line(fine), axis=0), axis=1).cumsum()]
        unrolled = PchipInterpolator(length, fine) if length[-1] else np.zeros_like
        reached = np.interp(chord, fine, length)
        passing: Array = np.asarray(reached) / speed if times is None else _rising(times, len(rows))
        seconds = _subdivided(passing, _parts(passing, samples))
        covered = seconds * speed if times is None else PchipInterpolator(passing, reached)(seconds)

        def position(distance: Array) -> Array:
            return line(unrolled(distance % length[-1] if loop and length[-1] else distance))

        angles = np.zeros((len(seconds), 3))
        if rows.shape[1] > 3:
            angles[:, 6 - rows.shape[1] :] = PchipInterpolator(passing, np.unwrap(rows[:, 3:], axis=0))(
                seconds
            )
        else:
            reach = min(TURNING_LENGTH, np.diff(knots).min()) / 2
            behind, ahead = np.clip(
                [covered - reach, covered + reach], *((-np.inf, np.inf) if loop else length[[0, -1]])
            )
            east, north, _ = (position(ahead) - position(behind)).T
            angles[:, 2] = np.arctan2(north, east)
        poses = np.c_[position(covered), Rotation.from_euler("xyz", angles).as_quat()]
        return MotionPath.through_poses(seconds, poses, loop=loop)


def _rising(times: ArrayLike, count: int) -> Array:
    times = finite_array("a path's times", times, count)
    if count < 2:
        raise InputError("a path needs at least two poses")
    if (late := np.flatnonzero(np.diff(times) <= 0)).size:
        raise InputError(f"a path's times must rise, but that of pose {late[0] + 2} does not")
    return times - times[0]


def _parts(knots: Array, samples: int) -> int:
    return max(FINEST, samples // (len(knots) - 1))


def _subdivided(knots: Array, parts: int) -> Array:
    return np.interp(np.arange(parts * (len(knots) - 1) + 1) / parts, np.arange(len(knots)), knots)


class MotionPaths:
    """Many paths, laid end to end on one curve so that one call evaluates them all."""

    def __init__(self, paths: Sequence[MotionPath]) -> None:
        from scipy.interpolate import PPoly

        curves = list({id(path.curve): path.curve for path in paths}.values())
        ends = np.cumsum([0, *(curve.x[-1] for curve in curves)])
        begins = {id(curve): end for curve, end in zip(curves, ends, strict=False)}
        self._curve = PPoly.construct_fast(
            np.concatenate([curve.c for curve in curves], axis=1),
            np.concatenate([*(begins[id(curve)] + curve.x[:-1] for curve in curves), ends[-1:]]),
        )
        self._begin, self._duration, self._loop, self._start, self._ramp = np.array(
            [(begins[id(p.curve)], p.curve.x[-1], p.loop, p.start, max(p.ramp, 1e-12)) for p in paths]
        ).T
        self._last = np.nextafter(self._begin + self._duration, 0)

    def __call__(self, seconds: ArrayLike) -> Array:
        """Poses of shape (*seconds' shape, paths, 4, 4)."""
        seconds = np.asarray(seconds, float)[..., None]
        along = self._start + self._eased(seconds)
        stopping = along - self._eased(seconds - np.maximum(self._duration - self._start, 0))
        phase = np.where(self._loop, along % self._duration, stopping)
        return poses_from_rows(self._curve(np.minimum(self._begin + phase, self._last)))

    def _eased(self, seconds: Array) -> Array:
        """The integral of a pace that rises smoothly from 0 to 1 over the ramp."""
        x = np.clip(seconds / self._ramp, 0, 1)
        return self._ramp * x * x * x * (1 - x / 2) + np.maximum(seconds - self._ramp, 0)
