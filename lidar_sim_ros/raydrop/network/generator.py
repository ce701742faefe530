"""The generator of Nakashima et al. 2023: beam angles and a latent code give a range and a keep map."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.raydrop.network.architecture import MAPPING_RATE
from lidar_sim_ros.raydrop.network.ops import GAIN, LEAK, Ops, Tensor, Weights, dense


class Maps(NamedTuple):
    """Each is batch x rows x columns."""

    raw_range: Tensor  # its tanh is 2 x nearest / range - 1, with no holes
    keep_logit: Tensor  # its sigmoid is the chance that the ray returns


def angle_features(weights: Weights, elevation: Array, columns: int) -> list[Array]:
    """Each block's Fourier features, from numpy weights. They depend on the sensor alone: keep them."""
    levels, features = sum(name.endswith(".frequencies") for name in weights), []
    for level in range(levels):
        step = 1 << (levels - 1 - level)
        per_elevation, per_azimuth, phase = weights[f"generator.{level}.frequencies"].astype(np.float64)
        azimuth = np.pi - 2 * np.pi * (np.arange(columns // step) + 0.5) / (columns // step)
        angle = (
            elevation.reshape(-1, step, 1).mean(1)[:, None] * per_elevation
            + azimuth[:, None] * per_azimuth
            + phase
        )
        features.append(np.concatenate([wave(angle, dtype=np.float32) for wave in (np.sin, np.cos)], 2)[None])
    return features


def map_latent(ops: Ops, weights: Weights, z: Tensor) -> Tensor:
    """The mapping network: normal noise to latent codes."""
    x = z / ((z * z).mean(1)[:, None] + 1e-8) ** 0.5
    for k in range(2):
        x = dense(weights, f"generator.mapping.{k}", x, MAPPING_RATE) * GAIN
        x = ops.xp.maximum(x, LEAK * x)
    return x


def generate(
    ops: Ops,
    weights: Weights,
    angles: Sequence[Tensor],
    code: Tensor,
    offsets: Sequence[Tensor] | None = None,
    *,
    turn: Tensor | None = None,
    observe: Callable[..., None] = lambda *_: None,
) -> Maps:
    """Run the blocks, coarse to fine.

    `offsets`, one a block, move the features towards a scan that is being inverted. `turn` adds an angle
    to each sample's azimuths. `observe(layer, *inputs)` lets training track the inputs' magnitudes.
    """
    xp, x, total = ops.xp, None, None
    for level, fourier in enumerate(angles):
        block, plus = f"generator.{level}", offsets[level] if offsets else None
        observe(f"{block}.first", fourier, *([x] if level else []))
        first, bias = _hidden(ops, weights, f"{block}.first", code)
        coarse, on_angles = first[:, : -fourier.shape[3]], first[:, -fourier.shape[3] :]
        if level:
            doubled = ops.upsample(ops.conv(x, coarse))  # the same as upsampling first, and cheaper
            plus = doubled if plus is None else doubled + plus
        if turn is not None:
            on_angles = _turned(ops, on_angles, turn[:, None] * weights[f"{block}.frequencies"][1])
        x = ops.conv(fourier, on_angles, bias, plus=plus, activate=True)
        if level:
            observe(f"{block}.second", x)
            x = ops.conv(x, *_hidden(ops, weights, f"{block}.second", code), activate=True)
        heads = f"{block}.range", f"{block}.keep"
        for head in heads:
            observe(head, x)
        on_heads = xp.concatenate([_head(weights, head, code) for head in heads], 2)
        bias = xp.concatenate([weights[f"{head}.bias"] for head in heads], 0)
        total = ops.conv(x, on_heads / 4, bias / 4, plus=ops.upsample(total) if level else None)
    assert total is not None
    return Maps(total[..., 0], total[..., 1])


def _hidden(ops: Ops, weights: Weights, name: str, code: Tensor) -> tuple[Tensor, Tensor]:
    """Modulated and demodulated weights, batch x in x out, and the bias."""
    style = dense(weights, f"{name}.style", code)
    style = style / (ops.xp.amax(abs(style), 1)[:, None] + 1e-8)
    weight = weights[f"{name}.weight"] * (1 + style)[:, :, None]
    norm = (((weight * weight).sum(1)[:, None] + 1e-8) * weights[f"{name}.magnitude"]) ** 0.5
    return weight * (GAIN / norm), weights[f"{name}.bias"] * GAIN


def _head(weights: Weights, name: str, code: Tensor) -> Tensor:
    weight, style = weights[f"{name}.weight"], dense(weights, f"{name}.style", code)
    return weight * (1 + style)[:, :, None] / (len(weight) * weights[f"{name}.magnitude"]) ** 0.5


def _turned(ops: Ops, weight: Tensor, phase: Tensor) -> Tensor:
    """Shift the Fourier features' phases by rotating their weights, so that the features can stay cached."""
    sin, cos = ops.xp.sin(phase)[:, :, None], ops.xp.cos(phase)[:, :, None]
    on_sines, on_cosines = weight[:, : phase.shape[1]], weight[:, phase.shape[1] :]
    return ops.xp.concatenate([on_sines * cos - on_cosines * sin, on_sines * sin + on_cosines * cos], 1)
