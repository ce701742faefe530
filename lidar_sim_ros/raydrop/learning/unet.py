"""The baseline to beat: a plain U-Net, supervised on the same batches."""

import itertools
from collections.abc import Callable, Iterable

import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.raydrop.learning.batches import Batches
from lidar_sim_ros.raydrop.learning.gan import Learner, learning_rate, mask_loss
from lidar_sim_ros.raydrop.learning.images import RangeImages
from lidar_sim_ros.raydrop.learning.mask_scores import Predictor, fit_calibration
from lidar_sim_ros.raydrop.learning.presets import PRESETS
from lidar_sim_ros.raydrop.learning.process_group import ProcessGroup
from lidar_sim_ros.raydrop.network.architecture import FEATURES, InitialWeights
from lidar_sim_ros.raydrop.network.encoder import linear, ring_conv, surface_features
from lidar_sim_ros.raydrop.network.ops import Weights
from lidar_sim_ros.raydrop.network.torch_ops import TORCH

WIDTHS = FEATURES, 8, 16, 32  # fine to coarse


def _initial() -> dict[str, Array]:
    weights = InitialWeights(np.random.default_rng(0))
    for level, (fine, coarse) in enumerate(itertools.pairwise(WIDTHS)):
        weights.layer(f"{level}.down", 3, 3, fine, coarse)
        weights.layer(f"{level}.across", 3, 3, coarse, coarse)
        weights.layer(f"{level}.up", coarse, fine)
        weights.layer(f"{level}.merge", 3, 3, 2 * fine, fine)
    weights.layer("head", FEATURES, 1)
    weights["head.bias"][:] = 3
    return dict(weights)


def _keep_logit(weights: Weights, metres: Tensor, elevation: Tensor) -> Tensor:
    skips = []
    x = surface_features(TORCH, metres, elevation)
    for level in range(len(WIDTHS) - 1):
        skips.append(x)
        x = ring_conv(TORCH, weights, f"{level}.down", x, stride=2)
        x = ring_conv(TORCH, weights, f"{level}.across", x)
    for level, skip in reversed(list(enumerate(skips))):
        x = TORCH.upsample(linear(TORCH, weights, f"{level}.up", x))
        x = ring_conv(TORCH, weights, f"{level}.merge", torch.cat([x, skip], 3))
    return linear(TORCH, weights, "head", x)[..., 0]


def train_unet(
    training: RangeImages,
    held_out: RangeImages,
    *,
    steps: int,
    group: ProcessGroup,
    track: Callable[[Iterable], Iterable],
) -> Predictor:
    """Trained and calibrated just as the encoder is."""
    preset = PRESETS["cpu"]._replace(steps=steps)
    domain = training.domain
    rng = np.random.default_rng(0)
    batches = Batches(training)
    learner = Learner(_initial(), group, momentum=preset.momentum, decay=preset.weight_decay)
    for step in track(range(steps)):
        batch = batches.to_invert(rng, preset.inversion_batch).to(group.device)
        loss = mask_loss(_keep_logit(learner.weights, batch.filled, batch.elevation), batch)
        learner.descend(loss, learning_rate(preset, step))

    @torch.no_grad()
    def predict(inverse: Array) -> Array:
        metres = torch.tensor(domain.to_metres(inverse), device=group.device)[None]
        elevation = torch.tensor(domain.elevation, device=group.device)[None]
        return torch.sigmoid(-_keep_logit(learner.weights, metres, elevation))[0].cpu().numpy()

    (slope, offset), _ = fit_calibration(predict, held_out)
    return lambda inverse: expit(slope * logit(predict(inverse)) + offset)
