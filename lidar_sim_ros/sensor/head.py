"""The geometry of a spinning head."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.scan import Rays
from lidar_sim_ros.sensor.datasheet import BeamTable, check_ray_count

TURN = 2 * np.pi


@dataclass(frozen=True, eq=False, kw_only=True)
class Head:
    """A spinning head, which fires each of its beams once for each column.

    Arrays have one entry for each beam, top beam first. Azimuths grow counter-clockwise, seen from above.

    Attributes:
        columns: The number of firings that are reported, which may cover only part of a turn.
        period: The duration of a turn, in seconds.
        start: The head's azimuth at column 0, in radians.
        step: The angle from one column to the next, in radians; negative if the head turns clockwise.
        height: The head's height above the origin of the sensor's frame, in metres.
        elevation: float64: the angle above the horizon, in radians.
        azimuth: float64: the angle from the head's azimuth at the start of the firing, from -pi to pi.
        delay: float64: seconds from the start of the firing.
        origin: Beams x 3 float64: where the ray starts, in metres forward, left and up in the turning head.
        laser: int: the beam's index in the sensor file, which is the vendor's id for it.
        range_offset: float64: how much a raw reading exceeds the length of the ray, in metres.
        near_correction: Beams x 2 float64: an HDL-64E's two-point calibration, in metres.
        pixel_shift: int: the columns by which the beam's row is shifted to align a range image.
        is_snapshot: Whether all rays fire at once at the end of the period, as in Gazebo.
    """

    columns: int
    period: float
    start: float
    step: float
    height: float
    elevation: Array
    azimuth: Array
    delay: Array
    origin: Array
    laser: Array
    range_offset: Array
    near_correction: Array
    pixel_shift: Array
    is_snapshot: bool = False

    @staticmethod
    def from_table(table: BeamTable, period: float) -> Head:
        """The head with a sensor file's beams, which turns once in `period` seconds."""
        laser = np.argsort(-np.array(table.elevations_deg), kind="stable")

        def per_beam(values: list) -> Array:
            return np.array(values, float)[laser % len(values)]

        delay = per_beam(table.time_offsets_us) * 1e-6
        if delay.max() >= period / table.columns:
            raise InputError(
                f"time_offsets_us must be within one firing, {1e6 * period / table.columns:.1f} us: "
                "a higher `rate` needs fewer `columns`"
            )
        full_turn = -TURN if table.clockwise else TURN
        step = full_turn / table.columns
        past_the_rear = -full_turn / 2 + step / 2
        start = past_the_rear if table.start_deg is None else np.radians(table.start_deg)
        # The head keeps turning while a laser waits for its turn.
        azimuth = wrapped(np.radians(per_beam(table.azimuth_offsets_deg)) + full_turn * delay / period)
        elevation = np.radians(per_beam(table.elevations_deg))
        origin = per_beam(table.origins)
        origin[:, 2] += table.height - table.focus * np.tan(elevation.clip(-1.5, 1.5))
        pixel_shift = per_beam(table.pixel_shifts) if table.pixel_shifts else azimuth / step
        return Head(
            columns=table.columns,
            period=period,
            start=start,
            step=step,
            height=table.height,
            elevation=elevation,
            azimuth=azimuth,
            delay=delay,
            origin=origin,
            laser=laser,
            range_offset=per_beam(table.range_offsets),
            near_correction=per_beam(table.near_corrections),
            pixel_shift=np.rint(pixel_shift).astype(int),
        )

    @property
    def interval(self) -> float:
        """Seconds from one firing to the next."""
        return 0.0 if self.is_snapshot else self.period * abs(self.step) / TURN

    def firing_time(self, column: Any) -> Any:
        """Seconds from the start of the sweep to that of a firing. `column` may be a number or an array."""
        return column * self.interval + self.period * self.is_snapshot

    def bearing(self, column: Any) -> Any:
        """The head's azimuth in radians at the start of a firing. `column` may be a number or an array."""
        return self.start + self.step * column

    def cropped(self, right: float, width: float) -> Head:
        """Only the firings within a field of view. The sweep then starts at the first of them.

        Args:
            right: The azimuth of the view's right edge, in radians.
            width: How far it extends counter-clockwise from there, in radians.
        """
        if self.columns * abs(self.step) < TURN - 1e-9:
            raise InputError("the sensor has a partial field of view already")
        first_edge = right if self.step > 0 else right + width
        edge_column = (first_edge - self.start) / self.step
        first = np.ceil(edge_column - 1e-6)
        last = np.floor(edge_column + width / abs(self.step) + 1e-6)
        return replace(self, start=self.start + first * self.step, columns=int(last - first) + 1)

    def resampled(self, columns: int) -> Head:
        """The same field of view in another number of columns."""
        step = self.step * self.columns / columns
        return replace(self, columns=columns, step=step, start=self.start + (step - self.step) / 2)

    def with_period(self, period: float) -> Head:
        """The same head, turning once in `period` seconds. Lasers that fire in turn keep their pace."""
        if not self.delay.any():
            return replace(self, period=period)
        columns = int(self.columns * period / self.period + 1e-6)
        check_ray_count(columns * len(self.elevation))
        head = self.resampled(columns)
        # During each laser's delay, the head now turns by another angle.
        extra_turn = np.sign(self.step) * TURN * self.delay * (1 / period - 1 / self.period)
        azimuth = wrapped(self.azimuth + extra_turn)
        pixel_shift = np.rint(azimuth / head.step).astype(int)
        return replace(head, period=period, azimuth=azimuth, pixel_shift=pixel_shift)

    def rays(self) -> Rays:
        """The beams x columns rays of a sweep."""
        beams = len(self.elevation)
        column = np.arange(self.columns)
        bearing = self.bearing(column)
        azimuth, elevation = np.broadcast_arrays(bearing + self.azimuth[:, None], self.elevation[:, None])
        x, y, z = self.origin.T[:, :, None]
        cos, sin = np.cos(bearing), np.sin(bearing)
        origin = np.dstack(np.broadcast_arrays(x * cos - y * sin, x * sin + y * cos, z))
        time = self.firing_time(column) + self.delay[:, None]
        return Rays(
            origin=origin.reshape(-1, 3).astype(np.float32),
            direction=unit_vectors(azimuth.ravel(), elevation.ravel()),
            time=time.ravel().astype(np.float32),
            ring=np.repeat(np.arange(beams, dtype=np.uint16)[::-1], self.columns),
            shape=(beams, self.columns),
        )


def unit_vectors(azimuth: Array, elevation: Array) -> Array:
    """n x 3 float32 directions, from n azimuths and n elevations in radians."""
    horizontal = np.cos(elevation)
    x, y, z = horizontal * np.cos(azimuth), horizontal * np.sin(azimuth), np.sin(elevation)
    return np.column_stack([x, y, z]).astype(np.float32)


def wrapped(angle: Array) -> Array:
    """The same angles in radians, from -pi to pi."""
    return (angle + np.pi) % TURN - np.pi
