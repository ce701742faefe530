"""The third stage: invert the GAN for a clean scan, and mask its points by the resulting map."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.caches import HasCache, cached_per_object
from lidar_sim_ros.compute.device import HOST, Device
from lidar_sim_ros.compute.memory import reuse_freed_memory
from lidar_sim_ros.compute.randomness import Stream, stream_key
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.scan import Echoes, Rays, Scan
from lidar_sim_ros.core.seeds import check_seed
from lidar_sim_ros.raydrop.backend import Backend, new_backend
from lidar_sim_ros.raydrop.draws import Masking, keep_chances, runs_of_uniforms
from lidar_sim_ros.raydrop.ego_mask import EgoMask
from lidar_sim_ros.raydrop.model import OWN_REACH, SHIPPED, Model
from lidar_sim_ros.raydrop.options import RayDropSettings
from lidar_sim_ros.raydrop.range_image import RangeImageLayout
from lidar_sim_ros.raydrop.ray_tables import RayTableCache, RayTables
from lidar_sim_ros.scene.materials import MATERIALS, MaterialTable
from lidar_sim_ros.sensor.head import Head
from lidar_sim_ros.sensor.sensor import Sensor

NEAR = 0.25  # within this fraction of the farthest range in the model's data, distance explains no drop


class _Cache(NamedTuple):
    rays: RayTableCache
    backends: dict[Device, Backend]


class RayDrop(HasCache[_Cache]):
    """Drops rays where a real sensor would, by a learned map. Get one from `RayDrop.load()`.

    One RayDrop serves any number of sensors, of any kind.

    Args:
        model: The trained model.
        shadow: The ego mask, as for `load`.
        tuned: Whether to invert by pivotal tuning, as for `load`.
    """

    def __init__(self, model: Model, *, shadow: str | Path = "", tuned: bool = False) -> None:
        self._model = model
        self._ego_mask = EgoMask.named(shadow, model.domain)
        self.tuned = tuned
        super().__init__()

    def _empty_cache(self) -> _Cache:
        return _Cache(RayTableCache(self._model, self._ego_mask), {})

    @property
    def model(self) -> Model:
        """The trained model, with its licence in `model.notes`."""
        return self._model

    @staticmethod
    def load(path: str | Path | None = None, *, shadow: str | Path = "", tuned: bool = False) -> RayDrop:
        """Load the shipped model, or one that `lidar-sim raydrop train` wrote.

        Args:
            path: A model file or a training run's folder. By default, the shipped model.
            shadow: The ego mask, which blanks the rays that hit the sensor's own vehicle. "model" takes the
                training vehicle's. A picture or a .npz must have one row for each beam, and any number of
                columns clockwise from the rear. By default there is none.
            tuned: Invert each scan by pivotal tuning, which takes seconds and needs torch.
        """
        return RayDrop(Model.load(Path(path).expanduser() if path else SHIPPED), shadow=shadow, tuned=tuned)

    @staticmethod
    def from_settings(settings: RayDropSettings) -> RayDrop | None:
        """The stage that a front end's settings ask for; None if they switch it off."""
        if settings.ray_drop == "none":
            return None
        return RayDrop.load(settings.model, shadow=settings.shadow, tuned=settings.ray_drop == "tuned")

    def drop_probability(self, range: ArrayLike, sensor: Sensor) -> Array:
        """The chance that each ray of a clean range image is dropped.

        Args:
            range: Beams x columns in metres, top beam first, such as an ideal scan's `range`. Rays without a
                surface hold inf, NaN or 0. A spinning sensor's image may have any number of columns.
            sensor: The sensor whose beams the rows are.

        Returns:
            Float32 from 0 to 1, in the shape of `range`; 1 where there is no surface.
        """
        ranges = np.asarray(range, np.float32)
        tables = self._tables(_rays_for(ranges.shape, sensor), sensor)
        drop = self._drop_chances(ranges.ravel(), tables, sensor, HOST, threads=1).reshape(ranges.shape)
        return np.where((ranges > 0) & (ranges < np.inf), drop, np.float32(1))

    def sample(self, range: ArrayLike, sensor: Sensor, seed: int = 0) -> Array:
        """Draw a mask from `drop_probability`. Drops come in runs along a beam, as real ones do.

        Args:
            range: Beams x columns in metres, as for `drop_probability`.
            sensor: The sensor whose beams the rows are.
            seed: Fixes the draws; not negative.

        Returns:
            Bool in the shape of `range`, True where the ray is dropped.
        """
        check_seed(seed)
        probability = self.drop_probability(range, sensor)
        tables = self._tables(_rays_for(probability.shape, sensor), sensor)
        draws = runs_of_uniforms(stream_key(seed, 0, Stream.RAY_DROP), tables.correlation)
        return draws.reshape(probability.shape) < probability

    def apply(
        self,
        scan: Scan,
        sensor: Sensor,
        *,
        materials: MaterialTable = MATERIALS,
        seed: int = 0,
        threads: int = 0,
    ) -> Scan:
        """Drop rays from a scan.

        Args:
            scan: A scan from the physical stage. It is not changed, and the work is done on its device.
            sensor: The sensor that made it.
            materials: The table that the scan's material ids refer to. Each material tilts the odds.
            seed: With the scan's frame number, it fixes every random draw; not negative.
            threads: The number of CPU threads; 0 for all cores. It never changes a result.

        Returns:
            A scan with new `echoes` and `loss`. A dropped surface has `Loss.RAY_DROP`; clutter stays.
        """
        if not len(scan.rays):
            return scan
        job = self._mask(scan, sensor, materials, seed, threads)
        return replace(scan, echoes=job.echoes, loss=job.loss)

    def apply_with_map(
        self, scan: Scan, sensor: Sensor, materials: MaterialTable, seed: int, threads: int
    ) -> tuple[Scan, Array]:
        """As `apply`, with the same arguments, for a scan on the host.

        Returns:
            The new scan, and each ray's chance that its main echo is kept: float32, 0 where it had none.
        """
        job = self._mask(scan, sensor, materials, seed, threads)
        return replace(scan, echoes=job.echoes, loss=job.loss), keep_chances(job, scan.echoes)

    def _mask(self, scan: Scan, sensor: Sensor, materials: MaterialTable, seed: int, threads: int) -> Masking:
        """Drop rays from copies of the scan's echoes and losses, which the result holds."""
        check_seed(seed, scan.frame)
        hits = scan.hits
        materials.check(hits.material[0])
        tables = self._tables(scan.rays, sensor)
        job = Masking(
            drop=self._drop_chances(hits.range[0], tables, sensor, scan.device, threads),
            materials=hits.material[0],
            patches=hits.patch[0],
            odds=materials.column("drop_odds"),
            clear_probability=scan.clear_probability,
            correlation=tables.correlation,
            frame_key=stream_key(seed, scan.frame, Stream.RAY_DROP),
            surface_key=stream_key(seed, 0, Stream.SURFACE),
            echoes=Echoes._make(array.copy() for array in scan.echoes),
            loss=scan.loss.copy(),
        )
        self._backend(scan.device).mask_scan(job)
        return job

    def _tables(self, rays: Rays, sensor: Sensor) -> RayTables:
        return self._cache.rays.tables(rays, sensor)

    def _backend(self, device: Device) -> Backend:
        backends = self._cache.backends
        if device not in backends:
            backends[device] = new_backend(device, self.model)
        return backends[device]

    def _drop_chances(
        self, ranges: Array, tables: RayTables, sensor: Sensor, device: Device, threads: int
    ) -> Array:
        """From each ray's range in metres, its chance of being dropped. Both arrays are on `device`."""
        reuse_freed_memory()
        backend = self._backend(device)
        layout = tables.layout
        beam_rows = layout.gather(ranges, device)
        inverse = layout.complete(backend.fill_rows(beam_rows), device)
        if self.tuned:
            drop_map = self._tuned_map(beam_rows, inverse, layout, device)
        else:
            drop_map = backend.drop_map(inverse, layout.elevation, tables.angles.blocks, threads)
        _, range_at_80 = sensor.datasheet.reach
        drop_map = self._scale_to_reach(drop_map, inverse, range_at_80)
        drop = drop_map.take(device.constant(layout.pixel))
        drop[device.constant(tables.blanked)] = 1
        return drop

    def _tuned_map(self, beam_rows: Array, inverse: Array, layout: RangeImageLayout, device: Device) -> Array:
        """Pivotal tuning fits only the pixels that come from real returns, not the filled ones."""
        from lidar_sim_ros.raydrop.tuning import pivotal_tuning  # needs torch

        from_returns = layout.interpolate((beam_rows > 0).astype(np.float32), device) == 1
        (known,) = device.fetch([inverse * from_returns])
        return device.constant(pivotal_tuning(self.model, known, layout.elevation).drop_probability)

    def _scale_to_reach(self, drop_map: Array, inverse: Array, reach: float) -> Array:
        """Far drops mostly mark the limit of the model's sensor, which a stronger one must not inherit."""
        farthest = self.model.domain.farthest
        least_factor = (OWN_REACH * farthest / reach) ** 4
        if least_factor >= 1:
            return drop_map
        return drop_map * ((NEAR * farthest * inverse) ** 2).clip(least_factor, 1)


def _rays_for(shape: tuple[int, ...], sensor: Sensor) -> Rays:
    """The sensor's rays, or its beams at the image's number of columns."""
    if shape == sensor.rays.shape:
        return sensor.rays
    if sensor.head is None or len(shape) != 2 or shape[0] != sensor.rays.shape[0] or not shape[1]:
        raise InputError(
            f"the range image is {shape}, but the sensor's beams and columns are {sensor.rays.shape}"
        )
    return _resampled_rays(sensor.head, shape[1])


@cached_per_object
def _resampled_rays(head: Head, columns: int) -> Rays:
    return head.resampled(columns).rays()
