"""The geometry of a spinning head, which starts at the rear and turns clockwise seen from above."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.scan import Rays
from lidar_sim_ros.sensor.datasheet import BeamTable


@dataclass(frozen=True, eq=False)
class Head:
    """One entry a beam, top beam first; angles in radians."""

    columns: int
    period: float
    elevation: Array
    azimuth: Array  # from the head's bearing at the start of the firing, within half a turn
    delay: Array  # seconds from the start of the firing
    origin: Array  # beams x 3

    @staticmethod
    def from_table(table: BeamTable, period: float) -> Head:
        order = np.argsort(-np.array(table.elevations_deg), kind="stable")

        def per_beam(values: list) -> Array:
            return np.array(values, float)[order % len(values)]

        delay = per_beam(table.time_offsets_us) * 1e-6
        if delay.max() >= period / table.columns:
            raise InputError(
                f"time_offsets_us must be within one firing, {1e6 * period / table.columns:.1f} us"
            )
        azimuth = np.radians(per_beam(table.azimuth_offsets_deg)) - 2 * np.pi * delay / period
        wrapped = (azimuth + np.pi) % (2 * np.pi) - np.pi
        elevation = np.radians(per_beam(table.elevations_deg))
        return Head(table.columns, period, elevation, wrapped, delay, per_beam(table.origins))

    def bearing(self, column: Array) -> Array:
        """The head's azimuth at the start of a firing."""
        return np.pi - 2 * np.pi * (column + 0.5) / self.columns

    def rays(self) -> Rays:
        column, beams = np.arange(self.columns), len(self.elevation)
        bearing = self.bearing(column)
        azimuth, elevation = np.broadcast_arrays(bearing + self.azimuth[:, None], self.elevation[:, None])
        level = np.cos(elevation)
        direction = np.dstack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
        x, y, z = self.origin.T[:, :, None]
        cos, sin = np.cos(bearing), np.sin(bearing)
        origin = np.dstack(np.broadcast_arrays(x * cos - y * sin, x * sin + y * cos, z))
        time = column * (self.period / self.columns) + self.delay[:, None]
        return Rays(
            origin.reshape(-1, 3).astype(np.float32),
            direction.reshape(-1, 3).astype(np.float32),
            time.ravel().astype(np.float32),
            np.repeat(np.arange(beams, dtype=np.uint16)[::-1], self.columns),
            (beams, self.columns),
        )
