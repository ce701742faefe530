"""The stage on a GPU: three small kernels, and the network in torch by way of DLPack."""

import numpy as np
import torch
from numba import cuda

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.device import Gpu
from lidar_sim_ros.raydrop.draws import Masking, drop_candidates, find_candidates
from lidar_sim_ros.raydrop.gathering import Reflectances, Rows, gather_row
from lidar_sim_ros.raydrop.holes import Filled
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.network.architecture import FEATURES
from lidar_sim_ros.raydrop.network.encoder import invert
from lidar_sim_ros.raydrop.network.features import (
    REACH,
    Surfaces,
    pixel_features,
    shape_features,
    surfaces_of,
)
from lidar_sim_ros.raydrop.network.torch_ops import TORCH


class GpuBackend:
    def __init__(self, gpu: Gpu, model: Model) -> None:
        self._gpu = gpu
        self._model = model
        self._weights = {name: self._upload(x) for name, x in model.weights.items()}

    def gather_rows(self, rays: Array, ranges: Array, known: Reflectances, out: Rows) -> None:
        self._gpu.launch(gather_one_row, len(rays), rays, ranges, known, out)

    @torch.no_grad()
    def drop_logit(self, scan: Filled, angles: list[Array], threads: int) -> Array:
        angle_tensors = [self._upload(features) for features in angles]
        maps = invert(TORCH, self._weights, self._features(scan), angle_tensors, heads=["keep"])
        return self._gpu.xp.from_dlpack(self._model.calibrated(maps.keep_logit[0]).contiguous())

    def _features(self, scan: Filled) -> torch.Tensor:
        """As `Model.features`."""
        xp = self._gpu.xp
        architecture = self._model.architecture
        metres = self._model.domain.to_metres(scan.inverse)
        if not architecture.reflectance:
            return shape_features(torch, torch.from_dlpack(metres), self._upload(scan.elevation))
        patch = architecture.patch
        rows, columns = metres.shape
        out = xp.empty((rows // patch, columns // patch, FEATURES * patch**2), np.float32)
        surfaces = surfaces_of(xp, metres, scan.reflectance, scan.elevation, scan.reach)
        self._gpu.launch(fill_one_pixel, metres.size, surfaces, patch, out)
        return torch.from_dlpack(out)[None]

    def mask_scan(self, job: Masking) -> None:
        self._gpu.launch(mask_ray, len(job.loss), job)

    def _upload(self, array: Array) -> torch.Tensor:
        return torch.from_dlpack(self._gpu.constant(array))


def gather_one_row(rays: Array, ranges: Array, known: Reflectances, out: Rows) -> None:
    row = cuda.grid(1)
    if row < len(rays):
        gather_row(rays[row], ranges, known, out.inverse[row], out.reflectance[row])


def fill_one_pixel(surfaces: Surfaces, patch: int, out: Array) -> None:
    pixel = cuda.grid(1)
    columns = out.shape[1] * patch
    row = pixel // columns
    column = pixel % columns
    if row < len(out) * patch:
        values = pixel_features(surfaces, row + REACH, column + REACH)
        first = (row % patch * patch + column % patch) * FEATURES
        for k in range(FEATURES):
            out[row // patch, column // patch, first + k] = values[k]


def mask_ray(job: Masking) -> None:
    rays = cuda.local.array(1, np.uint32)
    draws = cuda.local.array(1, np.float32)
    ray = cuda.grid(1)
    if ray < len(job.loss) and find_candidates(job, ray, ray + 1, rays, draws):
        drop_candidates(job, ray, rays, draws)
