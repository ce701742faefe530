"""One-pass inversion: a clean range image gives the generator's latent code and feature offsets."""

import math
from collections.abc import Callable, Sequence

from lidar_sim_ros.raydrop.network.generator import Maps, generate
from lidar_sim_ros.raydrop.network.ops import GAIN, Ops, Tensor, Weights, dense

Dropout = Callable[[Tensor], Tensor]  # what training does to the coarse features


def surface_features(ops: Ops, metres: Tensor, elevation: Tensor) -> Tensor:
    """Range, height, and the surface's slope both ways. `elevation` is batch x rows."""
    xp, log_range = ops.xp, ops.xp.log(metres)

    def down_the_column(x: Tensor) -> Tensor:
        return xp.concatenate([x[:, 1:], x[:, -1:]], 1) - xp.concatenate([x[:, :1], x[:, :-1]], 1)

    height = metres * xp.sin(elevation)[:, :, None]
    rise, run = down_the_column(height), down_the_column(metres * xp.cos(elevation)[:, :, None])
    upright = abs(rise) / xp.sqrt(rise * rise + run * run + 1e-8)
    oblique = abs(xp.roll(log_range, 1, 2) - xp.roll(log_range, -1, 2)) * (metres.shape[2] / (4 * math.pi))
    features = [log_range - 2.5, xp.clip(height, -3, 2) + 1, 2 * upright - 1, 3 * oblique / (oblique + 4) - 1]
    return xp.stack(features, 3)


def ring_conv(ops: Ops, weights: Weights, name: str, x: Tensor, stride: int = 1) -> Tensor:
    """An activated 3x3 layer."""
    weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
    return ops.conv(
        x, weight * (GAIN / (9 * weight.shape[2]) ** 0.5), bias * GAIN, stride=stride, activate=True
    )


def linear(ops: Ops, weights: Weights, name: str, x: Tensor) -> Tensor:
    """A 1x1 or 3x3 layer without an activation."""
    weight = weights[f"{name}.weight"]
    return ops.conv(x, weight / math.prod(weight.shape[:-1]) ** 0.5, weights.get(f"{name}.bias"))


def encode(
    ops: Ops, weights: Weights, metres: Tensor, elevation: Tensor, dropout: Dropout
) -> tuple[Tensor, list[Tensor]]:
    """The latent code, and an offset for each block, coarse to fine."""
    levels = [surface_features(ops, metres, elevation)]
    while f"{(name := f'encoder.{len(levels) - 1}')}.down.weight" in weights:
        x = ring_conv(ops, weights, f"{name}.down", levels[-1], stride=2)
        levels.append(dropout(ring_conv(ops, weights, f"{name}.across", x)) if len(levels) > 1 else x)
    offsets = [linear(ops, weights, f"encoder.{k}.offset", x) for k, x in enumerate(reversed(levels))]
    return dense(weights, "encoder.code", levels[-1].mean((1, 2))), offsets


def invert(
    ops: Ops,
    weights: Weights,
    metres: Tensor,
    elevation: Tensor,
    angles: Sequence[Tensor],
    dropout: Dropout = lambda x: x,
) -> Maps:
    """The generator's maps for hole-free range images, batch x rows x columns."""
    return generate(ops, weights, angles, *encode(ops, weights, metres, elevation, dropout))
