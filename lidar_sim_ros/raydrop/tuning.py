"""The paper's inversion, pivotal tuning: fit a latent code, then the generator's weights around it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.memory import reuse_freed_memory
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.network.architecture import FIXED
from lidar_sim_ros.raydrop.network.generator import Maps, generate
from lidar_sim_ros.raydrop.network.measurement import nearness, random_codes, relative_error
from lidar_sim_ros.raydrop.network.torch_ops import TORCH, pick_device
from lidar_sim_ros.raydrop.options import TuningSettings

CODE_RATE = 0.05
WEIGHT_RATE = 5e-4  # for the paper's generator; a narrower one takes larger steps
PAPER_LATENT = 512
DENSE_FRACTION = 0.3  # of the weights' steps see the dense grid, or they would fit the given angles alone


class Inversion(NamedTuple):
    """Both arrays are rows x columns float32."""

    range: Array  # metres, without holes
    drop_probability: Array


def pivotal_tuning(
    model: Model, inverse: Array, elevation: Array, *, factor: int = 1, settings: TuningSettings | None = None
) -> Inversion:
    """Fit the generator to one image, and read it out.

    Args:
        model: The model to start from. It is not changed.
        inverse: Rows x columns of 1 / range in metres; 0 where it is unknown.
        elevation: Each row's, in radians.
        factor: The result has this many times the rows and the columns.
        settings: The device and the number of steps.
    """
    rows, columns = inverse.shape
    stride = model.architecture.stride
    if rows % stride or columns % stride:
        raise InputError(f"the image is {rows} x {columns}; both must be multiples of {stride}")
    reuse_freed_memory()
    settings = settings or TuningSettings()
    device = pick_device(settings.device)
    steps = settings.tuning_steps
    weights = {
        name: torch.tensor(x, device=device)
        for name, x in model.weights.items()
        if name.startswith("generator")
    }
    target = torch.tensor(inverse * model.domain.nearest, dtype=torch.float32, device=device)
    target = target.clamp(max=0.99)[None]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        code = random_codes(weights, 10_000).mean(0, keepdim=True)

    def generator(elevation: Array, columns: int) -> Callable[[], Maps]:
        angles = [torch.from_numpy(x).to(device) for x in model.angle_features(elevation, columns)]
        return lambda: generate(TORCH, weights, angles, code)

    on_given_grid = generator(elevation, columns)
    on_dense_grid = generator(denser(elevation, factor), factor * columns)

    def fit(tensors: list[Tensor], rate: Callable[[float], float], *, dense_fraction: float) -> None:
        adam = torch.optim.Adam([x.requires_grad_() for x in tensors], fused=True)
        for step in range(steps):
            adam.param_groups[0]["lr"] = rate(step / steps)
            adam.zero_grad()
            if factor > 1 and step >= (1 - dense_fraction) * steps:
                generated = F.avg_pool2d(nearness(on_dense_grid()), factor)
            else:
                generated = nearness(on_given_grid())
            _loss(generated, target).backward()
            adam.step()
        for x in tensors:
            x.requires_grad_(False)

    fit([code], _code_rate, dense_fraction=0)
    synthesis = [x for name, x in weights.items() if ".mapping." not in name and not name.endswith(FIXED)]
    weight_rate = WEIGHT_RATE * PAPER_LATENT / model.architecture.latent
    fit(synthesis, lambda _: weight_rate, dense_fraction=DENSE_FRACTION)

    maps = on_dense_grid()
    metres = model.domain.nearest / nearness(maps).clamp(min=1e-4)
    drop = torch.sigmoid(-maps.keep_logit)
    return Inversion(metres[0].cpu().numpy(), drop[0].cpu().numpy())


def _code_rate(progress: float) -> float:
    """The learning rate rises over the first 5% of the steps, and falls as a cosine over the last 25%."""
    rise = min(1, progress / 0.05)
    fall = min(1, (1 - progress) / 0.25)
    return CODE_RATE * rise * (1 - math.cos(math.pi * fall)) / 2


def denser(elevation: Array, factor: int) -> Array:
    """The elevations when each row is split into `factor`."""
    within = (np.arange(factor) + 0.5) / factor - 0.5
    return (elevation[:, None] + np.gradient(elevation)[:, None] * within).ravel().astype(np.float32)


def _loss(generated: Tensor, target: Tensor) -> Tensor:
    """The masked relative error of range and of its inverse, at full and at half resolution."""
    known = target > 0
    generated = generated.clamp(min=1e-4)
    known_fraction = F.avg_pool2d(known.float(), 2)
    halves = (F.avg_pool2d(x * known, 2) / known_fraction.clamp(min=1e-6) for x in (generated, target))
    total = torch.zeros((), device=target.device)
    for ours, theirs, where in ((generated, target, known), (*halves, known_fraction > 0)):
        total = total + relative_error(ours, theirs, where) + relative_error(theirs, ours, where)
    return total
