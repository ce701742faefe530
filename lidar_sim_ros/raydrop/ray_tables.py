"""What the stage works out from a sweep's rays alone, kept so that many sensors can take turns."""

import weakref
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.caches import cached_per_object
from lidar_sim_ros.core.scan import Rays
from lidar_sim_ros.raydrop.calibration import RowCalibration
from lidar_sim_ros.raydrop.draws import BLANKED
from lidar_sim_ros.raydrop.ego_mask import EgoMask
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.range_image import COLUMNS, RangeImageLayout
from lidar_sim_ros.sensor.datasheet import Datasheet
from lidar_sim_ros.sensor.pattern import Pattern
from lidar_sim_ros.sensor.sensor import Sensor


@dataclass(frozen=True, eq=False)
class AngleFeatures:
    """From `Model.angle_features`; up to 3 MB. Unlike a bare list, it can be referred to weakly."""

    blocks: list[Array]


class RayTables(NamedTuple):
    layout: RangeImageLayout
    angles: AngleFeatures
    pixel: Array  # rays int32: as the layout's, but BLANKED where the ego mask covers the ray
    row_offsets: Array | None  # from `Model.row_offsets`
    calibration: RowCalibration | None


_Entry = tuple[weakref.ref, Datasheet, RayTables]  # the first refers to the rays


class RayTableCache:
    """Tables live as long as their sensor does, so no number of sensors makes them evict each other."""

    def __init__(self, model: Model, ego_mask: EgoMask) -> None:
        self._model = model
        self._ego_mask = ego_mask
        self._tables: WeakKeyDictionary[Rays | Pattern, _Entry] = WeakKeyDictionary()
        in_use: WeakValueDictionary[bytes, AngleFeatures] = WeakValueDictionary()

        # Rays that differ from sweep to sweep mostly get the same rows, and so do sensors of one kind.
        @cached_per_object
        def angles(_: Sensor, elevation: bytes) -> AngleFeatures:
            features = in_use.get(elevation)
            if features is None:
                features = AngleFeatures(model.angle_features(np.frombuffer(elevation, np.float32), COLUMNS))
                in_use[elevation] = features
            return features

        self._angles = angles

    def tables(self, rays: Rays, sensor: Sensor) -> RayTables:
        # A pattern has new rays for each sweep. Only its latest tables stay, however many scans a user keeps.
        owner = sensor.pattern if sensor.pattern and rays is not sensor.rays else rays
        if known := self._tables.get(owner):
            known_rays, datasheet, tables = known
            if known_rays() is rays and datasheet is sensor.datasheet:
                return tables
        tables = self._new_tables(rays, sensor)
        self._tables[owner] = weakref.ref(rays), sensor.datasheet, tables
        return tables

    def _new_tables(self, rays: Rays, sensor: Sensor) -> RayTables:
        model = self._model
        trained_elevation = None if model.architecture.reflectance else model.domain.elevation
        layout = RangeImageLayout(rays.direction, model.architecture.stride, trained_elevation)
        pixel = layout.pixel.copy()
        pixel[self._ego_mask.blanked_rays(rays, sensor)] = BLANKED
        return RayTables(
            layout=layout,
            angles=self._angles(sensor, layout.elevation.tobytes()),
            pixel=pixel,
            row_offsets=model.row_offsets(layout.elevation),
            calibration=RowCalibration.of(sensor, model.name, layout.elevation),
        )
