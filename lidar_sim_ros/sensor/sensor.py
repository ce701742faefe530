"""A LiDAR: its rays and its datasheet."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.arrays import finite_array
from lidar_sim_ros.errors import InputError, unknown
from lidar_sim_ros.scan import Rays
from lidar_sim_ros.sensor.datasheet import MAX_BEAMS, MAX_RAYS, BeamTable, Datasheet
from lidar_sim_ros.sensor.head import Head
from lidar_sim_ros.settings import read_yaml

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}
GRID_ELEVATIONS_DEG = 2.0, -24.9  # of a sensor named BEAMSxCOLUMNS


@dataclass(frozen=True, eq=False)
class Sensor:
    rays: Rays
    datasheet: Datasheet
    head: Head | None = None  # None unless the rays come from a spinning head

    @staticmethod
    def preset(name: str) -> Sensor:
        """One of vlp16, vlp32c, hdl64e and vls128. Case and hyphens do not matter."""
        key = name.lower().replace("-", "").replace("_", "")
        if key not in PRESETS:
            raise unknown("sensor", name, PRESETS)
        return Sensor.load(PRESETS[key])

    @staticmethod
    def load(path: str | Path) -> Sensor:
        """Read a sensor file: YAML with the keys of `BeamTable` and `Datasheet`."""
        values = read_yaml(Path(path).expanduser())
        try:
            return Sensor._spinning(values)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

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
        return Sensor._spinning({name: np.asarray(value, object).tolist() for name, value in values.items()})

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
    def _spinning(values: dict[str, Any]) -> Sensor:
        known = [*BeamTable.model_fields, *Datasheet.model_fields]
        for name in values:
            if name not in known:
                raise unknown("sensor key", name, known)
        datasheet = Datasheet.pick(values)
        head = Head.from_table(BeamTable.pick(values), datasheet.period)
        return Sensor(head.rays(), datasheet, head)
