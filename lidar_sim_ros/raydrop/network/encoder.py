"""One-pass inversion: a clean range image gives the generator's latent code and feature offsets."""

import math
from collections.abc import Callable, Sequence

from lidar_sim_ros.raydrop.network.generator import Maps, generate
from lidar_sim_ros.raydrop.network.ops import GAIN, Ops, Tensor, Weights, dense

Dropout = Callable[[Tensor], Tensor]  # what training does to the coarse features


def surface_features(ops: Ops, metres: Tensor, elevation: Tensor) -> Tensor:
    """The encoder's input: range, height, and the surface's slope both ways.

    Args:
        ops: The backend.
        metres: Batch x rows x columns, without holes.
        elevation: Batch x rows, in radians.

    Returns:
        Batch x rows x columns x 4, each feature roughly between -1 and 1.
    """
    xp = ops.xp
    log_range = xp.log(metres)

    def down_the_column(x: Tensor) -> Tensor:
        return xp.concatenate([x[:, 1:], x[:, -1:]], 1) - xp.concatenate([x[:, :1], x[:, :-1]], 1)

    height = metres * xp.sin(elevation)[:, :, None]
    rise = down_the_column(height)
    run = down_the_column(metres * xp.cos(elevation)[:, :, None])
    upright = abs(rise) / xp.sqrt(rise * rise + run * run + 1e-8)
    oblique = abs(xp.roll(log_range, 1, 2) - xp.roll(log_range, -1, 2)) * (metres.shape[2] / (4 * math.pi))
    features = [log_range - 2.5, xp.clip(height, -3, 2) + 1, 2 * upright - 1, 3 * oblique / (oblique + 4) - 1]
    return xp.stack(features, 3)


def ring_conv(ops: Ops, weights: Weights, name: str, x: Tensor, *, stride: int = 1) -> Tensor:
    """An activated 3x3 layer that wraps round in azimuth."""
    weight = weights[f"{name}.weight"]
    bias = weights[f"{name}.bias"]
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
    for level in range(sum(name.endswith(".down.weight") for name in weights)):
        x = ring_conv(ops, weights, f"encoder.{level}.down", levels[-1], stride=2)
        if level:
            x = dropout(ring_conv(ops, weights, f"encoder.{level}.across", x))
        levels.append(x)
    offsets = [linear(ops, weights, f"encoder.{k}.offset", x) for k, x in enumerate(reversed(levels))]
    return dense(weights, "encoder.code", levels[-1].mean((1, 2))), offsets


def invert(
    ops: Ops,
    weights: Weights,
    metres: Tensor,
    elevation: Tensor,
    angles: Sequence[Tensor],
    *,
    dropout: Dropout = lambda x: x,
) -> Maps:
    """The generator's maps for hole-free range images, batch x rows x columns."""
    code, offsets = encode(ops, weights, metres, elevation, dropout)
    return generate(ops, weights, angles, code, offsets=offsets)
