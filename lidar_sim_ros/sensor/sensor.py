"""A LiDAR: its rays and its datasheet."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.core.checks import finite_array
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.scan import Rays
from lidar_sim_ros.sensor.calibrations.models import ANGLES, Keys
from lidar_sim_ros.sensor.datasheet import (
    MAX_RAYS,
    BeamTable,
    Datasheet,
    PatternTable,
    SensorSources,
)
from lidar_sim_ros.sensor.files import named_source, preset_file, read_keys, with_sources
from lidar_sim_ros.sensor.head import Head
from lidar_sim_ros.sensor.pattern import Pattern, rays_within


@dataclass(frozen=True, eq=False)
class Sensor:
    """A LiDAR model. Make one with `preset`, `load`, `named`, `grid` or `from_rays`; it never changes.

    Its frame has x ahead, y to the left and z up. Bad input to any method raises InputError.

    Attributes:
        rays: The rays of the first sweep.
        datasheet: The rate, ranges, noise and optics.
        head: The geometry of the spinning head, if the rays come from one.
        pattern: What gives each sweep's rays, if they do not repeat.
    """

    rays: Rays
    datasheet: Datasheet
    head: Head | None = None
    pattern: Pattern | None = None

    @staticmethod
    def preset(name: str) -> Sensor:
        """A built-in sensor.

        Args:
            name: Such as vlp16, hdl64e, os1, xt32, mid360 or scanner2d. Case and hyphens do not matter.
        """
        return Sensor.load(preset_file(name))

    @staticmethod
    def load(path: str | Path) -> Sensor:
        """Read a sensor from a file.

        Args:
            path: A sensor file in YAML, or a calibration from Velodyne, Ouster, Hesai, RoboSense or Livox.
        """
        file = Path(path).expanduser()
        try:
            return Sensor._from_keys(read_keys(file), file.parent)
        except InputError as error:
            raise InputError(str(error) if str(file) in str(error) else f"{path}: {error}") from None

    @staticmethod
    def named(text: str) -> Sensor:
        """The sensor that the setting `sensor` would choose.

        Args:
            text: A preset's name, a file, or a number of beams and columns such as "64x2048".
        """
        source = named_source(text)
        return Sensor.load(source) if isinstance(source, Path) else Sensor._from_keys(source, Path())

    @staticmethod
    def grid(elevations_deg: ArrayLike, columns: int, max_range: float = 120, **options: Any) -> Sensor:
        """A spinning head. By default it starts at the rear and turns clockwise, ten times a second.

        Args:
            elevations_deg: Each beam's angle above the horizon in degrees, in any order.
            columns: The number of times that all beams fire in one turn.
            max_range: The sensor reports nothing beyond this range, in metres.
            options: Any other keys of a sensor file, such as `rate` or `azimuth_offsets_deg`.
        """
        values = {"elevations_deg": elevations_deg, "columns": columns, "max_range": max_range, **options}
        # Arrays become lists, as they are in a file.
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
        """A sensor whose n rays form no grid, and are the same in every sweep.

        Args:
            directions: n x 3, in the sensor's frame. They may have any length but zero.
            times: n firing times, in seconds from the start of the sweep. By default they are spread evenly.
            origins: n x 3, in metres in the sensor's frame. By default the rays start at its origin.
            options: The keys of a sensor file that are not about beams, such as `rate` or `max_range`.
        """
        datasheet = Datasheet(**options)
        direction = finite_array("directions", directions, -1, 3)
        count = len(direction)
        length = np.linalg.norm(direction, axis=1, keepdims=True)
        if not 1 <= count <= MAX_RAYS or not length.all():
            raise InputError(f"directions must be 1 to {MAX_RAYS:,} vectors, none of them zero")
        if times is None:
            times = np.arange(count) * datasheet.period / count
        time = finite_array("times", times, count)
        if time.min() < 0 or time.max() > datasheet.period:
            raise InputError(f"times must lie within the sweep, 0 to {datasheet.period:g} s")
        origin = np.zeros((count, 3)) if origins is None else finite_array("origins", origins, count, 3)
        rays = Rays(
            origin=np.ascontiguousarray(origin, np.float32),
            direction=np.ascontiguousarray(direction / length, np.float32),
            time=np.ascontiguousarray(time, np.float32),
            ring=np.zeros(count, np.uint16),
            shape=(1, count),
        )
        return Sensor(rays, datasheet)

    def at_rate(self, rate: float) -> Sensor:
        """This sensor at another sweep rate.

        Lasers that fire in turn, as a Velodyne's do, keep their pace, so a faster sweep has fewer columns.
        Beams that fire together, as an Ouster's do, keep their columns.

        Args:
            rate: Sweeps a second, from 0.1 to 100.
        """
        datasheet = self.datasheet.changed({"rate": rate})
        if datasheet == self.datasheet:
            return self
        if self.head:
            return Sensor._of_head(self.head.with_period(datasheet.period), datasheet)
        if self.pattern:
            return Sensor._of_pattern(replace(self.pattern, period=datasheet.period), datasheet)
        time = self.rays.time * np.float32(datasheet.period / self.datasheet.period)
        return Sensor(replace(self.rays, time=time), datasheet)

    def at(self, frame: int) -> Sensor:
        """This sensor with the rays of one sweep. They differ only for a non-repeating pattern.

        Args:
            frame: The sweep's number, from 0.
        """
        return Sensor(self.pattern(frame), self.datasheet) if self.pattern else self

    def cropped(self, from_deg: float, to_deg: float) -> Sensor:
        """This sensor with a smaller horizontal field of view. A head's sweep then starts at its edge.

        Args:
            from_deg: The azimuth of the view's right edge, in degrees counter-clockwise from ahead.
            to_deg: The azimuth of its left edge. The view runs counter-clockwise from `from_deg` to here.
        """
        width_deg = (to_deg - from_deg) % 360
        right, width = np.radians(finite_array("a field of view", [from_deg, width_deg], 2))
        if width == 0 and from_deg != to_deg:  # a whole turn
            return self
        if self.head:
            sensor = Sensor._of_head(self.head.cropped(right, width), self.datasheet)
        elif self.pattern:
            pattern = replace(self.pattern, views=(*self.pattern.views, (right, width)))
            sensor = Sensor._of_pattern(pattern, self.datasheet)
        else:
            sensor = Sensor(rays_within(self.rays, right, width), self.datasheet)
        if width == 0 or len(sensor.rays) == 0:
            raise InputError(f"no ray lies between {from_deg:g} and {to_deg:g} degrees")
        return sensor

    def aimed(self, left: float, up: float) -> Sensor:
        """This sensor with every ray turned by two small angles, as for the edge of a wide beam.

        Args:
            left: The angle to the ray's left, in radians.
            up: The angle upwards, in radians.
        """
        if left == 0 and up == 0:
            return self
        if self.head:
            elevation = self.head.elevation
            azimuth = self.head.azimuth + left / np.maximum(np.cos(elevation), 0.01)
            return Sensor._of_head(
                replace(self.head, elevation=elevation + up, azimuth=azimuth), self.datasheet
            )
        ahead = self.rays.direction
        side = np.cross((1e-9, 0, 1), ahead)  # not quite z, so that a vertical ray has a side too
        side /= np.linalg.norm(side, axis=1, keepdims=True)
        turned = ahead + left * side + up * np.cross(ahead, side)
        direction = (turned / np.linalg.norm(turned, axis=1, keepdims=True)).astype(np.float32)
        return Sensor(replace(self.rays, direction=direction), self.datasheet)

    @staticmethod
    def _of_head(head: Head, datasheet: Datasheet) -> Sensor:
        return Sensor(head.rays(), datasheet, head=head)

    @staticmethod
    def _of_pattern(pattern: Pattern, datasheet: Datasheet) -> Sensor:
        return Sensor(pattern(0), datasheet, pattern=pattern)

    @staticmethod
    def _from_keys(keys: Keys, folder: Path) -> Sensor:
        """`folder` is what the path of a calibration is relative to."""
        keys = with_sources(keys, folder)
        geometry = PatternTable if "pattern" in keys else BeamTable
        known = [*SensorSources.model_fields, *geometry.model_fields, *Datasheet.model_fields]
        for name in keys:
            if name not in (*known, ANGLES):
                raise unknown("sensor key", name, known)
        datasheet = Datasheet.pick(keys)
        view = SensorSources.pick(keys).field_of_view_deg
        if geometry is BeamTable:
            sensor = Sensor._of_head(Head.from_table(BeamTable.pick(keys), datasheet.period), datasheet)
        else:
            sensor = Sensor._of_pattern(_pattern_from_keys(keys, datasheet.period), datasheet)
        beams = sensor.rays.shape[0]
        if any(ring >= beams for ring, _, _ in datasheet.shadow):
            raise InputError(f"shadow: the beams' numbers must be below {beams}")
        return sensor.cropped(*view) if view else sensor


def _pattern_from_keys(keys: Keys, period: float) -> Pattern:
    table = PatternTable.pick(keys)
    if table.pattern == "rosette":
        return Pattern(table, period)
    if ANGLES not in keys:
        raise InputError("a recorded pattern needs a Livox CSV as its `calibration`")
    return Pattern(table, period, recorded=keys[ANGLES])
