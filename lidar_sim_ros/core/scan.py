"""The arrays that every stage takes and returns.

A scan is a flat list of rays, one array a field. Stages never change a scan: they return a new one that
shares the arrays they left alone.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.device import HOST, Device
from lidar_sim_ros.core.labels import Label

ReturnMode = Literal["strongest", "first", "last", "dual"]
FOG, RAIN, SNOW = -1, -2, -3  # what `Echoes.source` holds for clutter
_CLUTTER_LABELS = np.array([Label.SNOW, Label.RAIN, Label.FOG], np.uint16)  # indexed by those


def clutter_labels(source: Array) -> Array:
    """For each entry of `Echoes.source`, the Label of its weather; 0 for a surface."""
    labels = np.zeros(source.shape, np.uint16)
    clutter = np.flatnonzero(source < 0)
    labels.put(clutter, _CLUTTER_LABELS.take(source.take(clutter)))
    return labels


class Loss(enum.IntEnum):
    """Why a ray reports no surface. It may still report clutter."""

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

    def __reduce__(self) -> tuple:
        """A copy's arrays are read-only too."""
        return Rays, (*self.arrays, self.shape)

    def __len__(self) -> int:
        return len(self.time)

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        return self.origin, self.direction, self.time, self.ring

    @cached_property
    def flat(self) -> tuple[Array, Array, Array]:
        """Origins, directions and times. Each stays the same object, so a card keeps its copy."""
        return self.origin.reshape(-1), self.direction.reshape(-1), self.time

    @cached_property
    def firing_order(self) -> Array:
        """Ray indices by time, then by ring."""
        return np.lexsort((self.ring, self.time)).astype(np.int32)


class Hits(NamedTuple):
    """The truth: the surfaces that each beam meets. Each array is layers x rays.

    Layer 0 is the first surface on the ray itself. Optics add layers for the beam's edges, for what lies
    behind glass and for what a mirror shows.
    """

    range: Array  # float32 metres; inf where there is none
    cos_incidence: Array  # float32; 1 is head on
    share: Array  # float32: of the beam's power, that goes there and comes back
    material: Array  # uint16, an id in the scene's MaterialTable
    label: Array  # uint16, a Label
    object: Array  # int32; -1 where there is none
    patch: Array  # uint32: names the spot on the object, and is the same from scan to scan


class Echoes(NamedTuple):
    """What the sensor reports, the main return first. Each array is echoes x rays."""

    range: Array  # float32 metres; inf where there is none
    intensity: Array  # float32; 0 to 100 is diffuse, 101 to 255 retroreflective
    source: Array  # int8: the layer of Hits that gave most of it, or FOG, RAIN or SNOW


HIT_TYPES = Hits(*map(np.dtype, ("<f4", "<f4", "<f4", "<u2", "<u2", "<i4", "<u4")))  # type: ignore[arg-type]
ECHO_TYPES = Echoes(*map(np.dtype, ("<f4", "<f4", "i1")))  # type: ignore[arg-type]


def empty_hits(layers: int, rays: int, device: Device = HOST) -> Hits:
    return Hits._make(device.xp.empty((layers, rays), kind) for kind in HIT_TYPES)


def empty_echoes(echoes: int, rays: int, device: Device = HOST) -> Echoes:
    return Echoes._make(device.xp.empty((echoes, rays), kind) for kind in ECHO_TYPES)


@dataclass(frozen=True, eq=False)
class Scan:
    rays: Rays
    hits: Hits
    echoes: Echoes
    clear_probability: Array  # n float32: the chance that the ray is detected in clear air
    loss: Array  # n uint8, a Loss
    frame: int = 0  # the sweep's number, which keys its random draws
    pose: Array = field(default_factory=lambda: np.eye(4))  # the sensor's, at the start of the sweep
    return_mode: ReturnMode = "strongest"
    device: Device = HOST  # that holds all arrays but the rays and the pose

    @staticmethod
    def of_sky(rays: Rays) -> Scan:
        """A scan in which no ray meets anything."""
        hits, echoes = empty_hits(1, len(rays)), empty_echoes(1, len(rays))
        for array, value in zip((*hits, *echoes), (np.inf, 0, 1, 0, 0, -1, 0, np.inf, 0, 0), strict=True):
            array[:] = value
        return Scan(
            rays, hits, echoes, np.zeros(len(rays), np.float32), np.full(len(rays), Loss.OPEN_SKY, np.uint8)
        )

    def on_host(self) -> Scan:
        if self.device is HOST:
            return self
        *rest, chance, loss = self.device.fetch([*self.hits, *self.echoes, self.clear_probability, self.loss])
        hits, echoes = Hits._make(rest[: len(self.hits)]), Echoes._make(rest[len(self.hits) :])
        return replace(self, hits=hits, echoes=echoes, clear_probability=chance, loss=loss, device=HOST)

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

    def truth(self) -> tuple[Array, Array, Array]:
        """True range, Label and object id of what each echo came from, as echoes x rays.

        Clutter has its own label, no object, and the range of the surface behind it. Where there is no
        echo, they are those of the ray's first surface.
        """
        source = self.echoes.source
        metres, label, item = (
            np.take_along_axis(x, np.maximum(source, 0), 0) if len(x) > 1 else x.repeat(len(source), 0)
            for x in (self.hits.range, self.hits.label, self.hits.object)
        )
        clutter = np.flatnonzero(source < 0)
        label.put(clutter, _CLUTTER_LABELS.take(source.take(clutter)))
        item.put(clutter, -1)
        return metres, label, item
