"""The stage's work that differs between the CPU and a GPU, and the choice between the two."""

from typing import Protocol

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.device import Device, Gpu
from lidar_sim_ros.raydrop.draws import Masking, mask_scan
from lidar_sim_ros.raydrop.gathering import Reflectances, Rows, gather_rows
from lidar_sim_ros.raydrop.holes import Filled
from lidar_sim_ros.raydrop.model import Model


class Backend(Protocol):
    def gather_rows(self, rays: Array, ranges: Array, known: Reflectances, out: Rows) -> None:
        """Take each pixel from its ray, and fill each hole from the nearest return in its row."""

    def drop_logit(self, scan: Filled, angles: list[Array], threads: int) -> Array:
        """As `Model.drop_logit`. The scan's images are on the device; its elevations are not."""

    def mask_scan(self, job: Masking) -> None:
        """Draw for every ray, and drop those that lose."""


class CpuBackend:
    def __init__(self, model: Model) -> None:
        self._model = model

    def gather_rows(self, rays: Array, ranges: Array, known: Reflectances, out: Rows) -> None:
        gather_rows(rays, ranges, known, out)

    def drop_logit(self, scan: Filled, angles: list[Array], threads: int) -> Array:
        return self._model.drop_logit(self._model.features(*scan), angles, threads=threads)

    def mask_scan(self, job: Masking) -> None:
        mask_scan(job)


def new_backend(device: Device, model: Model) -> Backend:
    if isinstance(device, Gpu):
        from lidar_sim_ros.raydrop.gpu_backend import GpuBackend  # needs torch and numba-cuda

        return GpuBackend(device, model)
    return CpuBackend(model)
