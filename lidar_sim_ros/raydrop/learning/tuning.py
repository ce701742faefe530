"""The paper's inversion, pivotal tuning: fit a latent code, then the generator's weights around it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.raydrop.learning.measurement import nearness, random_codes, relative_error
from lidar_sim_ros.raydrop.learning.team import pick_device
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.network.architecture import FIXED
from lidar_sim_ros.raydrop.network.generator import Maps, generate
from lidar_sim_ros.raydrop.network.torch_ops import TORCH
from lidar_sim_ros.raydrop.options import TuningSettings

CODE_RATE = 0.05
WEIGHT_RATE = 5e-4  # for the paper's generator; a narrower one takes larger steps
PAPER_LATENT = 512
DENSE_SHARE = 0.3  # of the weights' steps see the dense grid, or they would fit the given angles alone


class Inversion(NamedTuple):
    range: Array  # metres, without holes
    drop_probability: Array


def pivotal_tuning(
    model: Model, inverse: Array, elevation: Array, *, factor: int = 1, settings: TuningSettings | None = None
) -> Inversion:
    """Invert one image of 1 / range, 0 where unknown, and read it out on a grid `factor` times as dense."""
    (rows, columns), stride = inverse.shape, model.architecture.stride
    if rows % stride or columns % stride:
        raise InputError(f"the image is {rows} x {columns}; both must be multiples of {stride}")
    settings = settings or TuningSettings()
    on, steps = pick_device(settings.device), settings.tuning_steps
    weights = {
        name: torch.tensor(x, device=on) for name, x in model.weights.items() if name.startswith("generator")
    }
    target = torch.tensor(inverse * model.domain.nearest, dtype=torch.float32, device=on).clamp(max=0.99)[
        None
    ]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        code = random_codes(weights, 10_000).mean(0, keepdim=True)

    def generator(elevation: Array, columns: int) -> Callable[[], Maps]:
        angles = [torch.from_numpy(x).to(on) for x in model.angle_features(elevation, columns)]
        return lambda: generate(TORCH, weights, angles, code)

    given, dense = generator(elevation, columns), generator(denser(elevation, factor), factor * columns)

    def fit(tensors: list[Tensor], rate: Callable[[float], float], dense_share: float) -> None:
        adam = torch.optim.Adam([x.requires_grad_() for x in tensors], fused=True)
        for step in range(steps):
            adam.param_groups[0]["lr"] = rate(step / steps)
            adam.zero_grad()
            on_dense = factor > 1 and step >= (1 - dense_share) * steps
            _loss(
                F.avg_pool2d(nearness(dense()), factor) if on_dense else nearness(given()), target
            ).backward()
            adam.step()
        for x in tensors:
            x.requires_grad_(False)

    fit(
        [code],
        lambda t: CODE_RATE * min(1, t / 0.05) * (1 - math.cos(math.pi * min(1, (1 - t) / 0.25))) / 2,
        0,
    )
    synthesis = [x for name, x in weights.items() if ".mapping." not in name and not name.endswith(FIXED)]
    fit(synthesis, lambda _: WEIGHT_RATE * PAPER_LATENT / model.architecture.latent, DENSE_SHARE)

    maps = dense()
    metres, drop = model.domain.nearest / nearness(maps).clamp(min=1e-4), torch.sigmoid(-maps.keep_logit)
    return Inversion(metres[0].cpu().numpy(), drop[0].cpu().numpy())


def denser(elevation: Array, factor: int) -> Array:
    """The elevations when each row is split into `factor`."""
    within = (np.arange(factor) + 0.5) / factor - 0.5
    return (elevation[:, None] + np.gradient(elevation)[:, None] * within).ravel().astype(np.float32)


def _loss(generated: Tensor, target: Tensor) -> Tensor:
    """The masked relative error of range and of its inverse, at full and at half resolution."""
    known, generated = target > 0, generated.clamp(min=1e-4)
    share = F.avg_pool2d(known.float(), 2)
    halves = (F.avg_pool2d(x * known, 2) / share.clamp(min=1e-6) for x in (generated, target))
    total = torch.zeros((), device=target.device)
    for ours, theirs, where in ((generated, target, known), (*halves, share > 0)):
        total = total + relative_error(ours, theirs, where) + relative_error(theirs, ours, where)
    return total
