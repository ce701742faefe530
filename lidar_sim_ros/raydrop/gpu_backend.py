"""The stage on a GPU: two small kernels, and the network in torch by way of DLPack."""

import torch
from numba import cuda

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.device import Gpu
from lidar_sim_ros.raydrop.draws import Masking, mask_rays
from lidar_sim_ros.raydrop.holes import fill_row
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.network.encoder import invert
from lidar_sim_ros.raydrop.network.torch_ops import TORCH


class GpuBackend:
    def __init__(self, gpu: Gpu, model: Model) -> None:
        self._gpu = gpu
        self._model = model
        self._weights = {name: self._upload(x) for name, x in model.weights.items()}

    def fill_rows(self, inverse: Array) -> Array:
        filled = inverse.copy()
        self._gpu.launch(fill_one_row, len(inverse), inverse, filled)
        return filled

    @torch.no_grad()
    def drop_map(self, inverse: Array, elevation: Array, angles: list[Array], threads: int) -> Array:
        metres = torch.from_dlpack(self._model.domain.to_metres(inverse))
        angle_tensors = [self._upload(features) for features in angles]
        maps = invert(TORCH, self._weights, metres[None], self._upload(elevation)[None], angle_tensors)
        slope, offset = self._model.calibration
        drop = torch.sigmoid(offset - slope * maps.keep_logit[0])
        return self._gpu.xp.from_dlpack(drop.contiguous())

    def mask_scan(self, job: Masking) -> None:
        self._gpu.launch(mask_ray, len(job.loss), job)

    def _upload(self, array: Array) -> torch.Tensor:
        return torch.from_dlpack(self._gpu.constant(array))


def fill_one_row(image: Array, filled: Array) -> None:
    row = cuda.grid(1)
    if row < len(image):
        fill_row(image[row], False, filled[row])


def mask_ray(job: Masking) -> None:
    ray = cuda.grid(1)
    if ray < len(job.loss):
        mask_rays(job, ray, ray + 1)
