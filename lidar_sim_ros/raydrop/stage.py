"""The third stage: invert the GAN for a clean scan, and mask its points by the resulting map."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.device import HOST, Device, Gpu
from lidar_sim_ros.compute.randomness import Stream, stream_key
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.scan import Echoes, Rays, Scan
from lidar_sim_ros.raydrop.canvas import COLUMNS, Canvas
from lidar_sim_ros.raydrop.draws import Masking, keep_chances, mask_scan, runs_of_uniforms, sharing
from lidar_sim_ros.raydrop.holes import nearest_in_row
from lidar_sim_ros.raydrop.model import OWN_REACH, SHIPPED, Model
from lidar_sim_ros.raydrop.options import RayDropSettings
from lidar_sim_ros.raydrop.shadow import OF_MODEL, blanked, read_mask
from lidar_sim_ros.scene.materials import MATERIALS, MaterialTable
from lidar_sim_ros.sensor.head import Head
from lidar_sim_ros.sensor.sensor import Sensor

if TYPE_CHECKING:
    from lidar_sim_ros.raydrop.gpu_drop import GpuDrop

NEAR = 0.25  # of the farthest range in the model's data: distance explains no drop within this


class _Prepared(NamedTuple):
    """What depends on the rays alone."""

    canvas: Canvas
    angles: list[Array]
    shares: Array
    blanked: Array  # indices of rays


class RayDrop:
    def __init__(self, model: Model, *, shadow: str | Path = "", tuned: bool = False) -> None:
        self._model = model
        self.tuned = tuned
        self._vehicle = shadow == OF_MODEL
        self._mask = read_mask(Path(shadow).expanduser()) if shadow and not self._vehicle else None
        self._forget()

    @property
    def model(self) -> Model:
        return self._model

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ("_prepared", "_cards", "_angles")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()

    def _forget(self) -> None:
        model = self.model
        self._prepared: WeakKeyDictionary[Rays, _Prepared] = WeakKeyDictionary()
        self._cards: dict[Device, GpuDrop] = {}
        self._angles = lru_cache(4)(
            lambda rows: model.angle_features(np.frombuffer(rows, np.float32), COLUMNS)
        )

    @staticmethod
    def load(path: str | Path | None = None, *, shadow: str | Path = "", tuned: bool = False) -> RayDrop:
        """The shipped model, or one that `lidar-sim raydrop train` wrote.

        `shadow` is "model" to blank what the training vehicle did, or a mask file. `tuned` inverts each scan
        by pivotal tuning, which takes seconds and needs torch.
        """
        return RayDrop(Model.load(Path(path).expanduser() if path else SHIPPED), shadow=shadow, tuned=tuned)

    @staticmethod
    def from_settings(settings: RayDropSettings) -> RayDrop | None:
        if settings.ray_drop == "none":
            return None
        return RayDrop.load(settings.model, shadow=settings.shadow, tuned=settings.ray_drop == "tuned")

    def drop_probability(self, range: ArrayLike, sensor: Sensor) -> Array:
        """The chance that each ray of a clean range image is dropped; 1 where it has no surface."""
        ranges = np.asarray(range, np.float32)
        drop = self._map(ranges.ravel(), _rays_for(ranges.shape, sensor), sensor).reshape(ranges.shape)
        return np.where((ranges > 0) & (ranges < np.inf), drop, np.float32(1))

    def sample(self, range: ArrayLike, sensor: Sensor, seed: int = 0) -> Array:
        """A mask drawn from `drop_probability`, True where the ray is dropped."""
        probability = self.drop_probability(range, sensor)
        shares = self._prepare(_rays_for(probability.shape, sensor), sensor).shares
        return (
            runs_of_uniforms(stream_key(seed, 0, Stream.RAY_DROP), shares).reshape(probability.shape)
            < probability
        )

    def apply(
        self,
        scan: Scan,
        sensor: Sensor,
        *,
        materials: MaterialTable = MATERIALS,
        seed: int = 0,
        threads: int = 0,
    ) -> Scan:
        """Drop rays from a scan that the physical stage has seen."""
        return self._masked(scan, sensor, materials, seed, threads)[0] if len(scan.rays) else scan

    def apply_with_map(
        self, scan: Scan, sensor: Sensor, materials: MaterialTable, seed: int, threads: int
    ) -> tuple[Scan, Array]:
        """On the host, also each ray's chance that its main echo is kept; 0 where it had none."""
        masked, job = self._masked(scan, sensor, materials, seed, threads)
        return masked, keep_chances(job, scan.echoes)

    def _masked(
        self, scan: Scan, sensor: Sensor, materials: MaterialTable, seed: int, threads: int
    ) -> tuple[Scan, Masking]:
        hits, card = scan.hits, self._on_gpu(scan.device)
        materials.check(hits.material[0])
        job = Masking(
            self._map(hits.range[0], scan.rays, sensor, scan.device, threads),
            hits.material[0],
            hits.patch[0],
            materials.column("drop_odds"),
            scan.clear_probability,
            self._prepare(scan.rays, sensor).shares,
            stream_key(seed, scan.frame, Stream.RAY_DROP),
            stream_key(seed, 0, Stream.SURFACE),
            Echoes._make(array.copy() for array in scan.echoes),
            scan.loss.copy(),
        )
        (card.mask_scan if card else mask_scan)(job)
        return replace(scan, echoes=job.echoes, loss=job.loss), job

    def _on_gpu(self, device: Device) -> GpuDrop | None:
        if not isinstance(device, Gpu):
            return None
        if device not in self._cards:
            from lidar_sim_ros.raydrop.gpu_drop import GpuDrop  # needs torch and numba-cuda

            self._cards[device] = GpuDrop(device, self.model)
        return self._cards[device]

    def _prepare(self, rays: Rays, sensor: Sensor) -> _Prepared:
        if rays not in self._prepared:
            model = self.model
            canvas = Canvas(rays.direction, model.domain.elevation, model.architecture.stride)
            hidden = (
                blanked(model.domain.shadow, model.domain.elevation, rays) if self._vehicle else np.zeros(0)
            )
            if self._mask is not None:
                hidden = blanked(self._mask, sensor.head.elevation if sensor.head else np.zeros(1), rays)
            angles, shares = (
                self._angles(canvas.elevation.tobytes()),
                sharing(rays.direction, model.run_length),
            )
            self._prepared[rays] = _Prepared(canvas, angles, shares, np.flatnonzero(hidden))
        return self._prepared[rays]

    def _map(
        self, ranges: Array, rays: Rays, sensor: Sensor, device: Device = HOST, threads: int = 1
    ) -> Array:
        (canvas, angles, _, hidden), card = self._prepare(rays, sensor), self._on_gpu(device)
        inverse = canvas.gather(ranges, device)
        filled = canvas.filled((card.nearest_in_row if card else nearest_in_row)(inverse), device)
        if self.tuned:
            from lidar_sim_ros.raydrop.learning.tuning import pivotal_tuning  # needs torch

            (known,) = device.fetch([filled * (canvas.spread((inverse > 0).astype(np.float32), device) == 1)])
            image = device.constant(pivotal_tuning(self.model, known, canvas.elevation).drop_probability)
        elif card:
            image = card.drop_map(filled, canvas.elevation, angles)
        else:
            image = self.model.drop_map(filled, canvas.elevation, angles, threads)
        drop = self._for_reach(image, filled, sensor.datasheet.reach[1]).take(device.constant(canvas.pixel))
        drop[device.constant(hidden)] = 1
        return drop

    def _for_reach(self, drop: Array, inverse: Array, reach: float) -> Array:
        """Far drops mostly mark the limit of the model's sensor, which a stronger one must not inherit."""
        farthest = self.model.domain.farthest
        least = (OWN_REACH * farthest / reach) ** 4
        return drop if least >= 1 else drop * ((NEAR * farthest * inverse) ** 2).clip(least, 1)


def _rays_for(shape: tuple[int, ...], sensor: Sensor) -> Rays:
    """The sensor's rays, or its beams at the image's number of columns."""
    if shape == sensor.rays.shape:
        return sensor.rays
    if sensor.head is None or len(shape) != 2 or shape[0] != sensor.rays.shape[0] or not shape[1]:
        raise InputError(
            f"the range image is {shape}, but the sensor's beams and columns are {sensor.rays.shape}"
        )
    return _with_columns(sensor.head, shape[1])


@lru_cache(maxsize=4)
def _with_columns(head: Head, columns: int) -> Rays:
    return head.resampled(columns).rays()
