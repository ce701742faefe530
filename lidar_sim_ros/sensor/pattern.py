"""Scanners such as Livox's, whose rays differ from sweep to sweep."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.scan import Rays
from lidar_sim_ros.sensor.datasheet import PatternTable, check_ray_count
from lidar_sim_ros.sensor.head import TURN, unit_vectors

# The rosette's rates in hertz. No small multiple of one is a multiple of the other, so it does not repeat.
TURN_RATE = 181.37
NOD_RATE = 9.618
LOWEST_ELEVATION = np.radians(-7)
HIGHEST_ELEVATION = np.radians(52)
LINE_SPACING = np.radians(1)


@dataclass(frozen=True, eq=False)
class Pattern:
    """A non-repeating scan pattern. Call it with a frame's number for that sweep's rays.

    Attributes:
        table: The rays a second and the number of lasers.
        period: The duration of a sweep, in seconds.
        recorded: 2 x n azimuths and elevations in radians, played in a loop; None for the rosette.
        views: The fields of view that crop it, each as its right edge and its width in radians.
    """

    table: PatternTable
    period: float
    recorded: Array | None = None
    views: tuple[tuple[float, float], ...] = ()

    def __post_init__(self) -> None:
        check_ray_count(self.table.points_per_second * self.period)

    def __call__(self, frame: int) -> Rays:
        return _sweep_rays(self, frame)


def rays_within(rays: Rays, right: float, width: float) -> Rays:
    """The rays whose azimuth lies up to `width` counter-clockwise of `right`, both in radians."""
    azimuth = np.arctan2(rays.direction[:, 1], rays.direction[:, 0])
    kept = (azimuth - right) % TURN <= width
    origin, direction, time, ring = (array[kept] for array in rays.arrays)
    return Rays(origin, direction, time, ring, shape=(1, len(time)))


@lru_cache(maxsize=8)  # the stages ask for the same sweep in turn
def _sweep_rays(pattern: Pattern, frame: int) -> Rays:
    count = round(pattern.table.points_per_second * pattern.period)
    number = frame * count + np.arange(count)  # of each ray, counted from the first sweep's first
    if pattern.recorded is None:
        azimuth, elevation = _rosette(pattern.table, number)
    else:
        azimuth, elevation = pattern.recorded.take(number % pattern.recorded.shape[1], axis=1)
    rays = Rays(
        origin=np.zeros((count, 3), np.float32),
        direction=unit_vectors(azimuth.astype(np.float32), elevation.astype(np.float32)),
        time=(np.arange(count) * (pattern.period / count)).astype(np.float32),
        ring=(number % pattern.table.lines).astype(np.uint16),
        shape=(1, count),
    )
    for right, width in pattern.views:
        rays = rays_within(rays, right, width)
    return rays


def _rosette(table: PatternTable, number: Array) -> tuple[Array, Array]:
    """Azimuths and elevations like a Mid-360's: a fan of lasers that turns quickly and nods slowly."""
    seconds = number / table.points_per_second
    azimuth = -TURN * _fractional_part(seconds * TURN_RATE)
    nod = np.abs(2 * _fractional_part(seconds * NOD_RATE) - 1)  # 0 at the top and 1 at the bottom
    swing = HIGHEST_ELEVATION - LOWEST_ELEVATION - LINE_SPACING * (table.lines - 1)
    elevation = HIGHEST_ELEVATION - swing * nod - LINE_SPACING * (number % table.lines)
    return azimuth, elevation


def _fractional_part(values: Array) -> Array:
    return values - np.floor(values)  # far faster than % 1
