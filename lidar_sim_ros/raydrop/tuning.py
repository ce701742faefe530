"""The paper's inversion, pivotal tuning: fit a latent code, then the generator's weights around it.

The paper's loss never sees the drop map, so a small generator forgets it while it fits the ranges. Here the
tuning starts from the encoder's result, and the maps are held near what the encoder gives on average for
several turned and mirrored copies of the scan.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.memory import reuse_freed_memory
from lidar_sim_ros.raydrop import completion
from lidar_sim_ros.raydrop.holes import Filled
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.network.architecture import FIXED
from lidar_sim_ros.raydrop.network.encoder import encode, invert
from lidar_sim_ros.raydrop.network.generator import Maps, generate
from lidar_sim_ros.raydrop.network.measurement import log_range, masked_mean
from lidar_sim_ros.raydrop.network.torch_ops import TORCH, pick_device
from lidar_sim_ros.raydrop.network.upsampler import upsampled
from lidar_sim_ros.raydrop.options import TuningSettings

CODE_RATE = 0.05
WEIGHT_RATE = 5e-4  # for the paper's generator; a narrower one takes larger steps
PAPER_LATENT = 512
TURNS = 0, 67, 134, 201  # columns of the measured image; they differ in their place within every stride
# Beside the error of the measured ranges:
REFLECTANCE_WEIGHT = 0.1
HOLD_RANGE = 2.0
HOLD_DROPS = 1.0
TUNED_WEIGHT = 0.25  # of the tuned generator's drop logit in the result, beside the copies' mean


class Inversion(NamedTuple):
    """Both arrays are rows x columns float32."""

    range: Array  # metres, without holes
    drop_logit: Array


class _Estimate(NamedTuple):
    log_range: Tensor
    keep_logit: Tensor


def pivotal_tuning(
    model: Model, start: Filled, measured: Array, settings: TuningSettings | None = None
) -> Inversion:
    """Fit the generator to one image, and read it out.

    Args:
        model: The model to start from. It is not changed.
        start: The image for the encoder, with its holes filled in any simple way.
        measured: 1 / range in metres, and 0 where it is unknown. It has the shape of `start`, or that
            divided by a whole factor.
        settings: The device and the number of steps.
    """
    reuse_freed_memory()
    settings = settings or TuningSettings()
    device = pick_device(settings.device)
    rows = len(start.inverse)
    factor = rows // len(measured)
    start = start.padded(model.architecture.stride)

    def tensor(array: Array) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=device)

    weights = {name: tensor(x) for name, x in model.weights.items()}
    angles = [tensor(x) for x in model.angle_features(start.elevation, start.inverse.shape[1])]
    log_start = tensor(np.log(model.domain.to_metres(start.inverse)))[None]
    prior = _mean_over_copies(model, weights, start, angles, factor)
    code, offsets = encode(TORCH, weights, tensor(model.features(*start)))
    target = tensor(measured)[None]
    reflectance = None if start.reflectance is None else tensor(start.reflectance)[None]

    def loss() -> Tensor:
        maps = generate(TORCH, weights, angles, code, offsets=offsets)
        generated = generated_log_range(model, maps, log_start)
        total = _range_error(F.avg_pool2d((-generated[:, :rows]).exp(), factor), target)
        total = total + HOLD_DROPS * F.binary_cross_entropy_with_logits(
            maps.keep_logit, prior.keep_logit.sigmoid()
        )
        if model.architecture.reflectance:  # the ranges of format 1 are no prior worth holding on to
            total = total + HOLD_RANGE * (generated - prior.log_range).abs().mean()
            if reflectance is not None:
                error = (maps.raw_reflectance.sigmoid() - reflectance).abs()
                total = total + REFLECTANCE_WEIGHT * masked_mean(error, reflectance > 0)
        return total

    synthesis = [
        x
        for name, x in weights.items()
        if name.startswith("generator") and ".mapping." not in name and not name.endswith(FIXED)
    ]
    _fit([code], loss, CODE_RATE, settings.tuning_steps)
    _fit(synthesis, loss, WEIGHT_RATE * PAPER_LATENT / model.architecture.latent, settings.tuning_steps)

    maps = generate(TORCH, weights, angles, code, offsets=offsets)
    metres = generated_log_range(model, maps, log_start).exp()
    # The offsets are those of one copy, so the tuned map cannot quite reach the mean that it is held near.
    drop_logit = model.calibrated(torch.lerp(prior.keep_logit, maps.keep_logit, TUNED_WEIGHT))
    if (row_offsets := model.row_offsets(start.elevation)) is not None:
        drop_logit = drop_logit + tensor(row_offsets)
    return Inversion(*(x[0, :rows].cpu().numpy() for x in (metres, drop_logit)))


def completed(
    model: Model, measured: Array, elevation: Array, factor: int, settings: TuningSettings | None = None
) -> Inversion:
    """A scan without holes, with `factor` times the rows and the columns.

    Args:
        model: The model to tune.
        measured: Rows x columns of 1 / range in metres; 0 where it is unknown.
        elevation: Each row's, in radians.
        factor: 2 or 4, or 1 to fill the holes only.
        settings: The device and the number of steps.
    """
    if factor > 1 and model.architecture.reflectance:
        inverse = _upsampled(model, measured, elevation, factor)
    else:
        inverse = completion.interpolated(measured, factor)
    start = Filled(inverse, None, denser(elevation, factor))
    metres, drop_logit = pivotal_tuning(model, start, measured, settings)
    if not model.architecture.reflectance:  # its generator blurs detail
        metres = completion.anchored(metres, measured)
    return Inversion(metres, drop_logit)


def _upsampled(model: Model, measured: Array, elevation: Array, factor: int) -> Array:
    """The upsampler's 1 / range: its mean for the scan and for the scan's mirror image."""
    weights = {name: torch.tensor(x) for name, x in model.weights.items()}
    metres = model.domain.to_metres(completion.bilinear_upsampling(measured, 1))
    log_metres, returned = (
        torch.tensor(np.stack([x, x[:, ::-1]]), dtype=torch.float32) for x in (np.log(metres), measured > 0)
    )
    plain, mirrored = upsampled(weights, log_metres, returned, torch.tensor(elevation)[None], factor)
    return (-(plain + mirrored.flip(1)) / 2).exp().numpy()


def generated_log_range(model: Model, maps: Maps, start: Tensor | None = None) -> Tensor:
    """As `log_range`, for a model of either format."""
    if model.architecture.reflectance:
        return log_range(maps, start)
    return math.log(model.domain.nearest) - F.logsigmoid(2 * maps.raw_range)


def denser(elevation: Array, factor: int) -> Array:
    """The elevations when each row is split into `factor`."""
    within = (np.arange(factor) + 0.5) / factor - 0.5
    spacing = np.gradient(elevation) if len(elevation) > 1 else np.zeros(1)
    return (elevation[:, None] + spacing[:, None] * within).ravel().astype(np.float32)


def _mean_over_copies(
    model: Model, weights: dict[str, Tensor], scan: Filled, angles: list[Tensor], factor: int
) -> _Estimate:
    """Live inversion of turned and mirrored copies of a scan, each brought back."""
    estimates = []
    columns = np.arange(scan.inverse.shape[1])
    for turn in TURNS:
        for order in (np.roll(columns, turn * factor), np.roll(columns[::-1], turn * factor)):
            inverse = scan.inverse.take(order, 1)
            reflectance = None if scan.reflectance is None else scan.reflectance.take(order, 1)
            features = torch.from_numpy(model.features(inverse, reflectance, scan.elevation, scan.reach)).to(
                angles[0]
            )
            log_start = torch.from_numpy(np.log(model.domain.to_metres(inverse))).to(features)[None]
            maps = invert(TORCH, weights, features, angles)
            both = torch.stack([generated_log_range(model, maps, log_start), maps.keep_logit.sigmoid()])
            estimates.append(both[..., np.argsort(order)])
    log_metres, keep = torch.stack(estimates).mean(0)
    return _Estimate(log_metres, keep.logit(1e-6))


def _fit(tensors: list[Tensor], loss: Callable[[], Tensor], rate: float, steps: int) -> None:
    """The learning rate rises over the first 5% of the steps, and falls as a cosine over the last 25%."""
    adam = torch.optim.Adam([x.requires_grad_() for x in tensors], fused=True)
    for step in range(steps):
        rise = min(1, step / steps / 0.05)
        fall = min(1, (1 - step / steps) / 0.25)
        adam.param_groups[0]["lr"] = rate * rise * (1 - math.cos(math.pi * fall)) / 2
        adam.zero_grad()
        loss().backward()
        adam.step()
    for x in tensors:
        x.requires_grad_(False)


def _range_error(generated: Tensor, target: Tensor) -> Tensor:
    """The paper's masked relative error between two images of 1 / range, taken both ways."""
    known = target > 0
    ratio = generated / torch.where(known, target, 1)
    return masked_mean((1 - ratio).abs() + (1 - 1 / ratio).abs(), known) / 2
