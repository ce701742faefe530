"""One-pass inversion: a clean range image gives the generator's latent code and feature offsets."""

import math
from collections.abc import Callable, Sequence

from lidar_sim_ros.raydrop.network.generator import HEADS, Maps, generate
from lidar_sim_ros.raydrop.network.ops import GAIN, Ops, Tensor, Weights, dense

Dropout = Callable[[Tensor], Tensor]  # what training does to the coarse features


def ring_conv(ops: Ops, weights: Weights, name: str, x: Tensor, *, stride: int = 1) -> Tensor:
    """An activated layer of 1x1, or of 3x3 that wraps round in azimuth."""
    weight = weights[f"{name}.weight"]
    bias = weights[f"{name}.bias"]
    scale = GAIN / math.prod(weight.shape[:-1]) ** 0.5
    return ops.conv(x, weight * scale, bias * GAIN, stride=stride, activate=True)


def linear(ops: Ops, weights: Weights, name: str, x: Tensor) -> Tensor:
    """A 1x1 or 3x3 layer without an activation."""
    weight = weights[f"{name}.weight"]
    return ops.conv(x, weight / math.prod(weight.shape[:-1]) ** 0.5, weights.get(f"{name}.bias"))


def encode(
    ops: Ops, weights: Weights, features: Tensor, dropout: Dropout = lambda x: x
) -> tuple[Tensor, list[Tensor]]:
    """The latent code, and an offset for each block, coarse to fine."""
    has_patches = "encoder.stem.weight" in weights
    levels = [ring_conv(ops, weights, "encoder.stem", features) if has_patches else features]
    while (name := f"encoder.{len(levels) - 1}") + ".down.weight" in weights:
        x = ring_conv(ops, weights, f"{name}.down", levels[-1], stride=2)
        if f"{name}.across.weight" in weights:
            x = dropout(ring_conv(ops, weights, f"{name}.across", x))
        levels.append(x)
    offsets = levels[::-1]
    if not has_patches:
        offsets = [linear(ops, weights, f"encoder.{k}.offset", x) for k, x in enumerate(offsets)]
    return dense(weights, "encoder.code", levels[-1].mean((1, 2))), offsets


def invert(
    ops: Ops,
    weights: Weights,
    features: Tensor,
    angles: Sequence[Tensor],
    *,
    heads: Sequence[str] = HEADS,
    dropout: Dropout = lambda x: x,
) -> Maps:
    """The generator's maps for a batch of images, from their `features`."""
    code, offsets = encode(ops, weights, features, dropout)
    return generate(ops, weights, angles, code, offsets=offsets, heads=heads)
