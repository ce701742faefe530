"""Tells measured range images, holes included, from generated ones."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.raydrop.network.architecture import InitialWeights
from lidar_sim_ros.raydrop.network.encoder import linear, ring_conv
from lidar_sim_ros.raydrop.network.ops import GAIN, LEAK, Weights, dense
from lidar_sim_ros.raydrop.network.torch_ops import TORCH

GROUP = 4  # samples that are compared for variety


def initial_discriminator(
    widths: Sequence[int], patch: int, shape: tuple[int, ...], rng: np.random.Generator
) -> dict[str, Array]:
    """For images whose `shape` is channels x rows x columns.

    `patch` x `patch` pixels are folded into channels first, which loses nothing and saves time.
    """
    channels, rows, columns = shape
    weights = InitialWeights(rng)
    step = patch << (len(widths) - 1)
    weights.layer("stem", 2 * channels * patch**2, widths[0])
    for level, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
        weights.layer(f"{level}.across", 3, 3, inputs, inputs)
        weights.layer(f"{level}.down", 3, 3, inputs, outputs)
        weights.layer(f"{level}.skip", inputs, outputs, bias=False)
    weights.layer("last", 3, 3, widths[-1] + 1, widths[-1])
    weights.layer("dense", rows // step * (columns // step) * widths[-1], widths[-1])
    weights.layer("verdict", widths[-1], 1)
    return dict(weights)


def discriminate(weights: Weights, image: Tensor) -> Tensor:
    """One logit for each of batch x channels x rows x columns, high for real."""
    above = torch.cat([image[:, :, :1], image[:, :, :-1]], 2)
    below = torch.cat([image[:, :, 1:], image[:, :, -1:]], 2)
    neighbours = torch.cat([above + below, image.roll(1, 3) + image.roll(-1, 3)], 1)
    blurred = neighbours / 4 + image.repeat(1, 2, 1, 1) / 2
    patch = round((len(weights["stem.weight"]) / blurred.shape[1]) ** 0.5)
    x = _activate(linear(TORCH, weights, "stem", F.pixel_unshuffle(blurred, patch).permute(0, 2, 3, 1)))
    for level in range(sum(name.endswith(".skip.weight") for name in weights)):
        main = ring_conv(TORCH, weights, f"{level}.across", x)
        main = ring_conv(TORCH, weights, f"{level}.down", main, stride=2)
        halved = F.avg_pool2d(x.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
        x = (main + linear(TORCH, weights, f"{level}.skip", halved)) / GAIN
    # The spread within a group of samples exposes a collapsed generator.
    variety = (x.unflatten(0, (-1, GROUP)).var(1, correction=0) + 1e-8).sqrt().mean((1, 2, 3))
    x = torch.cat([x, variety.repeat_interleave(GROUP)[:, None, None, None].expand_as(x[..., :1])], 3)
    x = _activate(dense(weights, "dense", ring_conv(TORCH, weights, "last", x).flatten(1)))
    return dense(weights, "verdict", x)[:, 0]


def _activate(x: Tensor) -> Tensor:
    return F.leaky_relu(x, LEAK) * GAIN
