"""Scanners such as Livox's, whose rays differ from sweep to sweep."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.scan import Rays
from lidar_sim_ros.sensor.datasheet import PatternTable
from lidar_sim_ros.sensor.head import TURN, unit_vectors

SPIN, NOD = 181.37, 9.618  # hertz; no small multiple of one is a multiple of the other
LOWEST, HIGHEST, LINE_GAP = np.radians([-7, 52, 1])


@dataclass(frozen=True, eq=False)
class Pattern:
    """Call it with a frame's number for that sweep's rays."""

    table: PatternTable
    period: float  # seconds
    recorded: Array | None = (
        None  # 2 x n azimuths and elevations in radians, played in a loop; unset, a rosette
    )
    views: tuple[tuple[float, float], ...] = ()  # that crop it: the right edge and the width, in radians

    def __call__(self, frame: int) -> Rays:
        return _sweep(self, frame)


@lru_cache(maxsize=8)  # the stages ask for the same sweep in turn
def _sweep(pattern: Pattern, frame: int) -> Rays:
    table = pattern.table
    count = round(table.points_per_second * pattern.period)
    number = frame * count + np.arange(count)
    recorded = pattern.recorded
    angles = (
        _rosette(table, number) if recorded is None else recorded.take(number % recorded.shape[1], axis=1)
    )
    rays = Rays(
        np.zeros((count, 3), np.float32),
        unit_vectors(*(angle.astype(np.float32) for angle in angles)),
        (np.arange(count) * (pattern.period / count)).astype(np.float32),
        (number % table.lines).astype(np.uint16),
        (1, count),
    )
    for right, width in pattern.views:
        rays = within(rays, right, width)
    return rays


def _rosette(table: PatternTable, number: Array) -> tuple[Array, Array]:
    """An approximation of a Mid-360: a fan of lasers that spins quickly and nods slowly."""
    swing = HIGHEST - LOWEST - LINE_GAP * (table.lines - 1)
    seconds = number / table.points_per_second
    nod, turn = (x - np.floor(x) for x in (seconds * NOD, seconds * SPIN))  # % 1 is far slower
    return -TURN * turn, HIGHEST - swing * np.abs(2 * nod - 1) - LINE_GAP * (number % table.lines)


def within(rays: Rays, right: float, width: float) -> Rays:
    """The rays whose azimuth lies up to `width` counter-clockwise of `right`, both in radians."""
    kept = (np.arctan2(rays.direction[:, 1], rays.direction[:, 0]) - right) % TURN <= width
    origin, direction, time, ring = (array[kept] for array in rays.arrays)
    return Rays(origin, direction, time, ring, (1, len(time)))
