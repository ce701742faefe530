"""A cubic spline that does not swing past its data."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.compute.arrays import Array

if TYPE_CHECKING:
    from scipy.interpolate import PPoly

ROUNDING = 1e-9


def bounded_spline(knots: Array, values: Array, ends: str, sag: ArrayLike) -> PPoly:
    """A spline whose slopes are limited, as in Hyman's filter, wherever it would overshoot.

    knots: n rising numbers.
    values: n x d. Each piece of the curve stays between the values at its two ends.
    ends: scipy's boundary condition, such as "natural" or "periodic".
    sag: by how much, one number or d, a piece may overshoot where the data turns back. A smooth
        recording has its true extremes between samples, and cutting them off would jolt an IMU.
    """
    from scipy.interpolate import CubicHermiteSpline, CubicSpline  # slow to import

    spline = CubicSpline(knots, values, bc_type=ends)
    slopes, steps, rises = spline(knots, 1), np.diff(knots)[:, None], np.diff(values, axis=0)
    secants = np.pad(rises / steps, ((1, 1), (0, 0)), "wrap" if ends == "periodic" else "edge")
    turns_back = (secants[:-2] * secants[2:] < 0) & rises.any(axis=1, keepdims=True)
    allowed = np.where(turns_back, sag, ROUNDING)

    before, after = secants[:-1], secants[1:]
    steepest = np.where(before * after > 0, 3 * np.minimum(np.abs(before), np.abs(after)), 0)
    safe = np.sign(after) * np.clip(np.sign(after) * slopes, 0, steepest)
    limited = np.zeros(slopes.shape, bool)
    while True:  # a new slope also changes the piece on its other side
        swings = _overshoot(slopes[:-1] * steps, slopes[1:] * steps, rises) > allowed
        wanted = limited | np.pad(swings, ((0, 1), (0, 0))) | np.pad(swings, ((1, 0), (0, 0)))
        if ends == "periodic":
            wanted[[0, -1]] = wanted[0] | wanted[-1]
        if np.array_equal(wanted, limited):
            break
        limited, slopes = wanted, np.where(wanted, safe, slopes)
    if not limited.any():
        return spline
    return CubicHermiteSpline(knots, values, slopes, extrapolate=spline.extrapolate)


def _overshoot(first: Array, last: Array, rise: Array) -> Array:
    """How far a cubic from 0 to `rise` over 0 to 1, with those end slopes, leaves that span."""
    cubic, square = first + last - 2 * rise, 3 * rise - 2 * first - last
    root = -square - np.copysign(np.sqrt(np.maximum(square**2 - 3 * cubic * first, 0)), square)
    with np.errstate(all="ignore"):
        level = np.nan_to_num([root / (3 * cubic), first / root]).clip(0, 1)
    heights = ((cubic * level + square) * level + first) * level
    return np.maximum(heights - np.maximum(rise, 0), np.minimum(rise, 0) - heights).max(axis=0)
