"""From the generator's maps to what a sensor would measure."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from lidar_sim_ros.raydrop.network.generator import Maps, generate, map_latent
from lidar_sim_ros.raydrop.network.ops import Weights
from lidar_sim_ros.raydrop.network.torch_ops import TORCH, shift_columns

TYPICAL_RANGE = 10.0  # metres, which a map of zero stands for
CONTRAST_WINDOW = 9  # pixels
LEAST_CONTRAST = 0.05


def log_range(maps: Maps, start: Tensor | None = None) -> Tensor:
    """The logarithm of the generated range in metres.

    Args:
        maps: The generator's.
        start: When inverting, the logarithm of the ranges that the encoder saw. The map then corrects those,
            by as much as they vary nearby: a small generator could not draw a whole scan to the centimetre.
    """
    if start is None:
        return math.log(TYPICAL_RANGE) + 2 * maps.raw_range
    return start + (LEAST_CONTRAST + _local_max(start) + _local_max(-start)) * maps.raw_range


def _local_max(image: Tensor) -> Tensor:
    reach = CONTRAST_WINDOW // 2
    padded = F.pad(F.pad(image, (reach, reach), "circular")[:, None], (0, 0, reach, reach), "replicate")[:, 0]
    return padded.unfold(1, CONTRAST_WINDOW, 1).amax(3).unfold(2, CONTRAST_WINDOW, 1).amax(3)


def draw_returns(keep_logit: Tensor) -> Tensor:
    """1 where a straight-through Gumbel-sigmoid draw keeps the ray, and 0 where it drops it."""
    noise = torch.rand(keep_logit.shape).to(keep_logit).logit(1e-6)
    soft = torch.sigmoid(keep_logit + noise)
    return (soft > 0.5).float() + (soft - soft.detach())


def random_codes(weights: Weights, count: int) -> Tensor:
    """Latent codes of random scenes, count x latent."""
    first = weights["generator.mapping.0.weight"]
    return map_latent(TORCH, weights, torch.randn(count, len(first)).to(first))


def sub_grid_sample(weights: Weights, angles: Sequence[Tensor], observe: Callable[..., None]) -> Maps:
    """A random scene for each entry of `angles`, generated between the columns and shifted back onto them.

    Each then faces a random way, as training's views do, so that the latent code need not hold a heading.
    """
    code = random_codes(weights, len(angles[0]))
    turn = torch.rand(len(code)).to(code) * (2 * math.pi)
    maps = generate(TORCH, weights, angles, code, turn=turn, observe=observe)
    columns = maps.raw_range.shape[2]
    heading = torch.randint(columns, (len(code),)).to(code)
    return Maps(*(shift_columns(x, turn * (columns / (2 * math.pi)) + heading) for x in maps))


def masked_mean(values: Tensor, weight: Tensor) -> Tensor:
    """The mean of `values` under `weight`, which may be bool; 0 if nothing has weight."""
    return (values * weight).sum() / weight.sum().clamp(min=1)
