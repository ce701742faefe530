"""The stage's work that differs between the CPU and a GPU, and the choice between the two."""

from typing import Protocol

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.device import Device, Gpu
from lidar_sim_ros.raydrop.draws import Masking, mask_scan
from lidar_sim_ros.raydrop.holes import nearest_in_row
from lidar_sim_ros.raydrop.model import Model


class Backend(Protocol):
    def fill_rows(self, inverse: Array) -> Array:
        """Fill each hole of an image of 1 / range from the nearest return in its row."""

    def drop_map(self, inverse: Array, elevation: Array, angles: list[Array], threads: int) -> Array:
        """As `Model.drop_map`. Of the arguments, only `inverse` is on the device."""

    def mask_scan(self, job: Masking) -> None:
        """Draw for every ray, and drop those that lose."""


class CpuBackend:
    def __init__(self, model: Model) -> None:
        self._model = model

    def fill_rows(self, inverse: Array) -> Array:
        return nearest_in_row(inverse)

    def drop_map(self, inverse: Array, elevation: Array, angles: list[Array], threads: int) -> Array:
        return self._model.drop_map(inverse, elevation, angles, threads=threads)

    def mask_scan(self, job: Masking) -> None:
        mask_scan(job)


def new_backend(device: Device, model: Model) -> Backend:
    if isinstance(device, Gpu):
        from lidar_sim_ros.raydrop.gpu_backend import GpuBackend  # needs torch and numba-cuda

        return GpuBackend(device, model)
    return CpuBackend(model)
