"""The arrays that every stage takes and returns.

A scan is a flat list of rays, one array a field. Stages never change a scan: they return a new one that
shares the arrays they left alone.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.arrays import Array


class Loss(enum.IntEnum):
    """Why a ray reports nothing."""

    NONE = 0
    OPEN_SKY = 1  # no surface within the maximum range
    TOO_CLOSE = 2  # blocked inside the minimum range
    OUT_OF_RANGE = 3  # too faint even in clear air
    WEATHER = 4
    RAY_DROP = 5


@dataclass(frozen=True, eq=False)
class Rays:
    """The rays of one sweep, each in the sensor's frame at its own firing time."""

    origin: Array  # n x 3 float32, metres
    direction: Array  # n x 3 float32, unit length
    time: Array  # n float32, seconds from the start of the sweep
    ring: Array  # n uint16; 0 is the lowest beam
    shape: tuple[int, int]  # beams and columns, stored beam by beam; (1, n) if the rays form no grid

    def __post_init__(self) -> None:
        for array in self.arrays:
            array.flags.writeable = False  # every scan of a sensor shares them

    def __len__(self) -> int:
        return len(self.time)

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        return self.origin, self.direction, self.time, self.ring

    @cached_property
    def firing_order(self) -> Array:
        """Ray indices by time, then by ring."""
        return np.lexsort((self.ring, self.time)).astype(np.int32)


class Hits(NamedTuple):
    """The truth: the surfaces along each ray, nearest first. Each array is layers x rays."""

    range: Array  # float32 metres; inf where there is none
    cos_incidence: Array  # float32; 1 is head on
    material: Array  # uint16, an index into scene.materials.MATERIALS
    object: Array  # int32; -1 where there is none
    patch: Array  # uint32: names the spot on the object, and is the same from scan to scan


class Echoes(NamedTuple):
    """What the sensor reports, the main return first. Each array is echoes x rays."""

    range: Array  # float32 metres; inf where there is none
    intensity: Array  # float32; 0 to 100 is diffuse, above that retroreflective


@dataclass(frozen=True, eq=False)
class Scan:
    rays: Rays
    hits: Hits
    echoes: Echoes
    clear_probability: Array  # n float32: the chance that the ray is detected in clear air
    loss: Array  # n uint8, a Loss
    frame: int = 0  # the sweep's number, which keys its random draws

    @staticmethod
    def of_sky(rays: Rays) -> Scan:
        """A scan in which no ray meets anything."""

        def layer(value: float, kind: type = np.float32) -> Array:
            return np.full((1, len(rays)), value, kind)

        hits = Hits(layer(np.inf), layer(0), layer(0, np.uint16), layer(-1, np.int32), layer(0, np.uint32))
        return Scan(
            rays, hits, Echoes(layer(np.inf), layer(0)), layer(0)[0], layer(Loss.OPEN_SKY, np.uint8)[0]
        )

    def grid(self, values: Array) -> Array:
        """View any array with one entry a ray as beams x columns, top beam first."""
        return values.reshape(*self.rays.shape, *values.shape[1:])

    @property
    def range(self) -> Array:
        """Beams x columns, metres; inf where nothing is reported."""
        return self.grid(self.echoes.range[0])

    @property
    def intensity(self) -> Array:
        """Beams x columns; 0 where nothing is reported."""
        return self.grid(self.echoes.intensity[0])

    @property
    def directions(self) -> Array:
        """Beams x columns x 3, in the sensor's frame."""
        return self.grid(self.rays.direction)

    def points(self) -> Array:
        """The returns, n x 3 in the sensor's frame, in the order of the finite cells of `range`."""
        returned = np.isfinite(self.echoes.range)
        ray = np.flatnonzero(returned) % len(self.rays)
        along = self.rays.direction.take(ray, axis=0) * self.echoes.range[returned][:, None]
        return self.rays.origin.take(ray, axis=0) + along
