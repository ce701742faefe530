"""From the generator's maps to what a sensor would measure, and how far that is from a real scan."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from lidar_sim_ros.raydrop.network.generator import Maps, generate, map_latent
from lidar_sim_ros.raydrop.network.ops import Weights
from lidar_sim_ros.raydrop.network.torch_ops import TORCH, shift_columns


def nearness(maps: Maps) -> Tensor:
    """The nearest range over the generated one, from 0 to 1."""
    return torch.sigmoid(2 * maps.raw_range)  # (tanh + 1) / 2


def measure(maps: Maps) -> Tensor:
    """Nearness, zero where a straight-through Gumbel-sigmoid draw drops the ray."""
    noise = torch.rand(maps.keep_logit.shape).to(maps.keep_logit).logit(1e-6)
    soft = torch.sigmoid(maps.keep_logit + noise)
    return nearness(maps) * ((soft > 0.5).float() + (soft - soft.detach()))


def random_codes(weights: Weights, count: int) -> Tensor:
    """Latent codes of random scenes, count x latent."""
    first = weights["generator.mapping.0.weight"]
    return map_latent(TORCH, weights, torch.randn(count, len(first)).to(first))


def sub_grid_sample(
    weights: Weights, angles: Sequence[Tensor], count: int, observe: Callable[..., None]
) -> Maps:
    """Random scenes, generated at azimuths between the columns and shifted back onto them."""
    code = random_codes(weights, count)
    turn = torch.rand(count).to(code) * (2 * math.pi)
    maps = generate(TORCH, weights, angles, code, turn=turn, observe=observe)
    return Maps(*(shift_columns(x, turn * (x.shape[2] / (2 * math.pi))) for x in maps))


def relative_error(generated: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """The paper's masked relative loss: the mean of |1 - generated / target| where the target is known."""
    return ((1 - generated / torch.where(known, target, 1)).abs() * known).sum() / known.sum().clamp(min=1)
