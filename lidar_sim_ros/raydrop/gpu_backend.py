"""The stage on a GPU: three small kernels, and the network in torch by way of DLPack."""

import threading
import weakref
from collections.abc import Callable
from functools import partial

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


class _Recording:
    """A network as a CUDA graph, since starting its many small kernels takes longer than running them.

    Args:
        network: Takes one tensor and gives one.
        example: An input of the shape that all later ones have.
    """

    def __init__(self, network: Callable[[torch.Tensor], torch.Tensor], example: torch.Tensor) -> None:
        self._network = network  # also keeps alive what the graph reads
        self._input = example.clone()
        self._output = network(self._input)  # cuDNN must choose its kernels before they are recorded
        self._graph = None
        if example.is_cuda:  # it is not in Numba's simulator
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
                self._output = network(self._input)

    def replay(self, x: torch.Tensor) -> torch.Tensor:
        if self._graph is None:
            return self._network(x)
        self._input.copy_(x)
        self._graph.replay()
        return self._output.clone()


class GpuBackend:
    def __init__(self, gpu: Gpu, model: Model) -> None:
        self._gpu = gpu
        self._model = model
        self._weights = {name: self._upload(x) for name, x in model.weights.items()}
        self._lock = threading.Lock()  # a recording has one input and one output
        self._recordings: dict[int, _Recording] = {}  # by the id of the first of a sensor's angle features

    def gather_rows(self, rays: Array, ranges: Array, known: Reflectances, out: Rows) -> None:
        self._gpu.launch(gather_one_row, len(rays), rays, ranges, known, out)

    @torch.no_grad()
    def drop_logit(self, scan: Filled, angles: list[Array], threads: int) -> Array:
        features = self._features(scan)
        key = id(angles[0])
        with self._lock:
            if key not in self._recordings:
                network = partial(self._network, [self._upload(level) for level in angles])
                self._recordings[key] = _Recording(network, features)
                weakref.finalize(angles[0], self._recordings.pop, key)
            return self._gpu.xp.from_dlpack(self._recordings[key].replay(features))

    def _network(self, angles: list[torch.Tensor], features: torch.Tensor) -> torch.Tensor:
        maps = invert(TORCH, self._weights, features, angles, heads=["keep"])
        return self._model.calibrated(maps.keep_logit[0]).contiguous()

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
