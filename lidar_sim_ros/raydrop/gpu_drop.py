"""The stage on a CUDA card: two small kernels, and the network in torch by way of DLPack."""

import numpy as np
import torch
from numba import cuda

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.device import Gpu
from lidar_sim_ros.raydrop.draws import Masking, mask_run
from lidar_sim_ros.raydrop.holes import fill_row
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.network.encoder import invert
from lidar_sim_ros.raydrop.network.torch_ops import TORCH


class GpuDrop:
    def __init__(self, card: Gpu, model: Model) -> None:
        self._card, self._model = card, model
        self._weights = {name: self._tensor(x) for name, x in model.weights.items()}

    def nearest_in_row(self, image: Array) -> Array:
        filled = image.copy()
        self._card.launch(_fill, len(image), image, filled)
        return filled

    @torch.no_grad()
    def drop_map(self, inverse: Array, elevation: Array, angles: list[Array]) -> Array:
        metres = torch.from_dlpack(self._model.domain.to_metres(inverse))
        maps = invert(
            TORCH, self._weights, metres[None], self._tensor(elevation)[None], [*map(self._tensor, angles)]
        )
        slope, offset = self._model.calibration
        return self._card.xp.from_dlpack(torch.sigmoid(offset - slope * maps.keep_logit[0]).contiguous())

    def mask_scan(self, job: Masking) -> None:
        self._card.launch(_mask, len(job.loss), job)

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_dlpack(self._card.constant(array))


def _fill(image: Array, filled: Array) -> None:
    row = cuda.grid(1)
    if row < len(image):
        fill_row(image[row], False, filled[row])


def _mask(job: Masking) -> None:
    ray = cuda.grid(1)
    if ray < len(job.loss):
        mask_run(job, ray, ray + 1)
