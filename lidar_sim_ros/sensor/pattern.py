"""Scanners such as Livox's, whose rays differ from sweep to sweep."""

from collections.abc import Callable

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.scan import Rays
from lidar_sim_ros.sensor.datasheet import PatternTable
from lidar_sim_ros.sensor.head import TURN, unit_vectors

Angles = Callable[[Array], tuple[Array, Array]]  # from points' numbers to azimuths and elevations in radians
SPIN, NOD = 181.37, 9.618  # hertz; no small multiple of one is a multiple of the other
LOWEST, HIGHEST, LINE_GAP = np.radians([-7, 52, 1])


def rosette(table: PatternTable) -> Angles:
    """An approximation of a Mid-360: a fan of lasers that spins quickly and nods slowly."""
    swing = HIGHEST - LOWEST - LINE_GAP * (table.lines - 1)

    def angles(number: Array) -> tuple[Array, Array]:
        seconds, line = number / table.points_per_second, number % table.lines
        nod, turn = (x - np.floor(x) for x in (seconds * NOD, seconds * SPIN))  # % 1 is far slower
        return -TURN * turn, HIGHEST - swing * np.abs(2 * nod - 1) - LINE_GAP * line

    return angles


def recorded(azimuth: Array, elevation: Array) -> Angles:
    """A recording, which starts again at its end."""
    return lambda number: (azimuth[number % len(azimuth)], elevation[number % len(azimuth)])


def pattern_rays(angles: Angles, table: PatternTable, period: float, frame: int) -> Rays:
    count = round(table.points_per_second * period)
    number = frame * count + np.arange(count)
    return Rays(
        np.zeros((count, 3), np.float32),
        unit_vectors(*(angle.astype(np.float32) for angle in angles(number))),
        (np.arange(count) * (period / count)).astype(np.float32),
        (number % table.lines).astype(np.uint16),
        (1, count),
    )
