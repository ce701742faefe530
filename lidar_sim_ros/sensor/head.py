"""The geometry of a spinning head."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.scan import Rays
from lidar_sim_ros.sensor.datasheet import MAX_RAYS, BeamTable

TURN = 2 * np.pi


@dataclass(frozen=True, eq=False)
class Head:
    """One entry a beam, top beam first; angles in radians, counter-clockwise seen from above."""

    columns: int  # that are reported, which may be part of a turn
    period: float
    start: float  # the bearing of column 0
    step: float  # from one column to the next; negative if clockwise
    height: float
    elevation: Array
    azimuth: Array  # from the head's bearing at the start of the firing, within half a turn
    delay: Array  # seconds from the start of the firing
    origin: Array  # beams x 3
    laser: Array  # its place in the table: the vendor's id
    range_offset: Array
    near_correction: Array  # beams x 2
    pixel_shift: Array

    @staticmethod
    def from_table(table: BeamTable, period: float) -> Head:
        order = np.argsort(-np.array(table.elevations_deg), kind="stable")

        def per_beam(values: list) -> Array:
            return np.array(values, float)[order % len(values)]

        delay, step = (
            per_beam(table.time_offsets_us) * 1e-6,
            (-TURN if table.clockwise else TURN) / table.columns,
        )
        if delay.max() >= period / table.columns:
            raise InputError(
                f"time_offsets_us must be within one firing, {1e6 * period / table.columns:.1f} us: "
                "a higher `rate` needs fewer `columns`"
            )
        azimuth = wrapped(
            np.radians(per_beam(table.azimuth_offsets_deg)) + np.sign(step) * TURN * delay / period
        )
        elevation, origin = np.radians(per_beam(table.elevations_deg)), per_beam(table.origins)
        origin[:, 2] += table.height - table.focus * np.tan(elevation.clip(-1.5, 1.5))
        return Head(
            table.columns,
            period,
            -np.sign(step) * np.pi + step / 2 if table.start_deg is None else np.radians(table.start_deg),
            step,
            table.height,
            elevation,
            azimuth,
            delay,
            origin,
            order,
            per_beam(table.range_offsets),
            per_beam(table.near_corrections),
            np.rint(per_beam(table.pixel_shifts) if table.pixel_shifts else azimuth / step).astype(int),
        )

    @property
    def interval(self) -> float:
        """Seconds from one firing to the next."""
        return self.period * abs(self.step) / TURN

    def bearing(self, column: Any) -> Any:
        """The head's azimuth at the start of a firing."""
        return self.start + self.step * column

    def cropped(self, right: float, width: float) -> Head:
        """The firings between two azimuths. The sweep then starts at the first of them."""
        edge = right if self.step > 0 else right + width
        ahead = (edge - self.start) / self.step
        first, last = np.ceil(ahead - 1e-6), np.floor(ahead + width / abs(self.step) + 1e-6)
        if self.columns * abs(self.step) < TURN - 1e-9:
            raise InputError("the sensor has a partial field of view already")
        return replace(self, start=self.start + first * self.step, columns=int(last - first) + 1)

    def resampled(self, columns: int) -> Head:
        """The same view in another number of columns."""
        step = self.step * self.columns / columns
        return replace(self, columns=columns, step=step, start=self.start + (step - self.step) / 2)

    def with_period(self, period: float) -> Head:
        """The same head, turning once in `period` seconds."""
        if not self.delay.any():
            return replace(self, period=period)
        columns = int(self.columns * period / self.period + 1e-6)
        if not 1 <= columns * len(self.elevation) <= MAX_RAYS:
            raise InputError(f"a sweep must have 1 to {MAX_RAYS:,} rays")
        head = self.resampled(columns)
        # The head turns on while a firing's lasers take their turns.
        further = np.sign(self.step) * TURN * self.delay * (1 / period - 1 / self.period)
        azimuth = wrapped(self.azimuth + further)
        return replace(
            head, period=period, azimuth=azimuth, pixel_shift=np.rint(azimuth / head.step).astype(int)
        )

    def rays(self) -> Rays:
        column, beams = np.arange(self.columns), len(self.elevation)
        bearing = self.bearing(column)
        azimuth, elevation = np.broadcast_arrays(bearing + self.azimuth[:, None], self.elevation[:, None])
        x, y, z = self.origin.T[:, :, None]
        cos, sin = np.cos(bearing), np.sin(bearing)
        origin = np.dstack(np.broadcast_arrays(x * cos - y * sin, x * sin + y * cos, z))
        time = column * self.interval + self.delay[:, None]
        return Rays(
            origin.reshape(-1, 3).astype(np.float32),
            unit_vectors(azimuth.ravel(), elevation.ravel()),
            time.ravel().astype(np.float32),
            np.repeat(np.arange(beams, dtype=np.uint16)[::-1], self.columns),
            (beams, self.columns),
        )


def unit_vectors(azimuth: Array, elevation: Array) -> Array:
    level = np.cos(elevation)
    return np.column_stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)]).astype("f4")


def wrapped(angle: Array) -> Array:
    """Within half a turn of zero."""
    return (angle + np.pi) % TURN - np.pi
