"""A LiDAR: its rays and its datasheet."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.core.checks import finite_array
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.scan import Rays
from lidar_sim_ros.sensor.calibrations.models import ANGLES
from lidar_sim_ros.sensor.datasheet import (
    MAX_BEAMS,
    MAX_RAYS,
    BeamTable,
    Datasheet,
    PatternTable,
    SensorSources,
)
from lidar_sim_ros.sensor.files import preset_file, read_keys, with_sources
from lidar_sim_ros.sensor.head import Head
from lidar_sim_ros.sensor.pattern import Pattern, within

GRID_ELEVATIONS_DEG = 2.0, -24.9  # of a sensor named BEAMSxCOLUMNS


@dataclass(frozen=True, eq=False)
class Sensor:
    rays: Rays  # of the first sweep
    datasheet: Datasheet
    head: Head | None = None  # None unless the rays come from a spinning head
    pattern: Pattern | None = None  # each sweep's rays, if they do not repeat

    @staticmethod
    def preset(name: str) -> Sensor:
        """Such as vlp16, os1, xt32, mid360 or scanner2d. Case and hyphens do not matter."""
        return Sensor.load(preset_file(name))

    @staticmethod
    def load(path: str | Path) -> Sensor:
        """Read our own YAML, or a calibration of Velodyne's, Ouster's, Hesai's, RoboSense's or Livox's."""
        file = Path(path).expanduser()
        try:
            return Sensor._from_keys(read_keys(file), file.parent)
        except InputError as error:
            raise InputError(str(error) if str(file) in str(error) else f"{path}: {error}") from None

    @staticmethod
    def named(text: str) -> Sensor:
        """What a user means by a preset's name, a file, or a grid such as "64x2048"."""
        if size := re.fullmatch(r"(\d+)x(\d+)", text):
            beams, columns = map(int, size.groups())
            if not 1 <= beams <= MAX_BEAMS:
                raise InputError(f"a sensor has 1 to {MAX_BEAMS} beams, not {beams}")
            return Sensor.grid(np.linspace(*GRID_ELEVATIONS_DEG, beams), columns)
        return Sensor.load(text) if Path(text).suffix or Path(text).is_file() else Sensor.preset(text)

    @staticmethod
    def grid(elevations_deg: ArrayLike, columns: int, max_range: float = 120, **options: Any) -> Sensor:
        """A head that starts at the rear and turns clockwise. `options` are a sensor file's other keys."""
        values = {"elevations_deg": elevations_deg, "columns": columns, "max_range": max_range, **options}
        keys = {name: np.asarray(value, object).tolist() for name, value in values.items()}
        return Sensor._from_keys(keys, Path())

    @staticmethod
    def from_rays(
        directions: ArrayLike,
        *,
        times: ArrayLike | None = None,
        origins: ArrayLike | None = None,
        **options: Any,
    ) -> Sensor:
        """Rays that form no grid, n x 3. By default they fire evenly over the sweep, from the origin."""
        datasheet, direction = Datasheet(**options), finite_array("directions", directions, -1, 3)
        count, length = len(direction), np.linalg.norm(direction, axis=1, keepdims=True)
        if not 1 <= count <= MAX_RAYS or not length.all():
            raise InputError(f"directions must be 1 to {MAX_RAYS:,} vectors, none of them zero")
        time = (
            np.arange(count) * datasheet.period / count
            if times is None
            else finite_array("times", times, count)
        )
        if time.min() < 0 or time.max() > datasheet.period:
            raise InputError(f"times must lie within the sweep, 0 to {datasheet.period:g} s")
        origin = np.zeros((count, 3)) if origins is None else finite_array("origins", origins, count, 3)
        origin, direction, time = (
            np.ascontiguousarray(a, np.float32) for a in (origin, direction / length, time)
        )
        return Sensor(Rays(origin, direction, time, np.zeros(count, np.uint16), (1, count)), datasheet)

    def at_rate(self, rate: float) -> Sensor:
        """This sensor at another number of sweeps a second.

        Lasers that fire in turn, as a Velodyne's do, keep their pace, so a faster sweep has fewer columns.
        Beams that fire together, as an Ouster's do, keep their columns.
        """
        datasheet = self.datasheet.changed({"rate": rate})
        if datasheet == self.datasheet:
            return self
        if self.head:
            head = self.head.with_period(datasheet.period)
            return Sensor(head.rays(), datasheet, head)
        if self.pattern:
            pattern = replace(self.pattern, period=datasheet.period)
            if not 1 <= pattern.table.points_per_second * pattern.period <= MAX_RAYS:
                raise InputError(f"a sweep must have 1 to {MAX_RAYS:,} rays")
            return Sensor(pattern(0), datasheet, None, pattern)
        time = self.rays.time * np.float32(datasheet.period / self.datasheet.period)
        return Sensor(replace(self.rays, time=time), datasheet)

    def at(self, frame: int) -> Sensor:
        """This sensor with the rays of one sweep."""
        return Sensor(self.pattern(frame), self.datasheet) if self.pattern else self

    def cropped(self, from_deg: float, to_deg: float) -> Sensor:
        """Only the azimuths from the first, counter-clockwise, to the second; 0 is ahead."""
        right, width = np.radians(finite_array("a field of view", [from_deg, (to_deg - from_deg) % 360], 2))
        if not width and from_deg != to_deg:
            return self

        head, pattern = self.head and self.head.cropped(right, width), self.pattern
        rays = head.rays() if head else within(self.rays, right, width)
        if not (width and len(rays)):
            raise InputError(f"no ray lies between {from_deg:g} and {to_deg:g} degrees")
        pattern = pattern and replace(pattern, views=(*pattern.views, (right, width)))
        return Sensor(rays, self.datasheet, head, pattern)

    def aimed(self, left: float, up: float) -> Sensor:
        """This sensor with every ray turned by two small angles, in radians."""
        if not (left or up):
            return self
        if self.head:
            elevation = self.head.elevation
            head = replace(
                self.head,
                elevation=elevation + up,
                azimuth=self.head.azimuth + left / np.maximum(np.cos(elevation), 0.01),
            )
            return Sensor(head.rays(), self.datasheet, head)
        ahead = self.rays.direction
        side = np.cross((1e-9, 0, 1), ahead)  # not quite z, so that a vertical ray has a side too
        side /= np.linalg.norm(side, axis=1, keepdims=True)
        turned = ahead + left * side + up * np.cross(ahead, side)
        direction = (turned / np.linalg.norm(turned, axis=1, keepdims=True)).astype(np.float32)
        return Sensor(replace(self.rays, direction=direction), self.datasheet)

    @staticmethod
    def _from_keys(keys: dict[str, Any], folder: Path) -> Sensor:
        keys = with_sources(keys, folder)
        geometry = PatternTable if "pattern" in keys else BeamTable
        known = [*SensorSources.model_fields, *geometry.model_fields, *Datasheet.model_fields]
        for name in keys:
            if name not in (*known, ANGLES):
                raise unknown("sensor key", name, known)
        datasheet, view = Datasheet.pick(keys), SensorSources.pick(keys).field_of_view_deg
        if geometry is BeamTable:
            head = Head.from_table(BeamTable.pick(keys), datasheet.period)
            sensor = Sensor(head.rays(), datasheet, head)
        else:
            table = PatternTable.pick(keys)
            if table.pattern == "recorded" and ANGLES not in keys:
                raise InputError("a recorded pattern needs a Livox CSV as its `calibration`")
            if not 1 <= table.points_per_second * datasheet.period <= MAX_RAYS:
                raise InputError(f"a sweep must have 1 to {MAX_RAYS:,} rays")
            pattern = Pattern(table, datasheet.period, keys[ANGLES] if table.pattern == "recorded" else None)
            sensor = Sensor(pattern(0), datasheet, None, pattern)
        return sensor.cropped(*view) if view else sensor
