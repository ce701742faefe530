"""Keeps the generator's scenes varied: implicit maximum likelihood (Li and Malik 2018).

A discriminator only asks that each generated scan looks real, and a small generator answers with one scan.
This loss also asks that each real scan has a generated one near it.
"""

import torch
from torch import Tensor

from lidar_sim_ros.raydrop.learning.batches import Batch
from lidar_sim_ros.raydrop.network.generator import generate
from lidar_sim_ros.raydrop.network.measurement import log_range, random_codes
from lidar_sim_ros.raydrop.network.ops import Weights
from lidar_sim_ros.raydrop.network.torch_ops import TORCH, shift_columns

CANDIDATES = 12  # random scenes, of which the nearest is drawn towards the scan


def coverage_loss(weights: Weights, real: Batch) -> Tensor:
    """The mean error of log range between the batch's first scan and the nearest random scene."""
    target = real.start[:1]

    def scenes(codes: Tensor) -> Tensor:
        angles = [level[:1].expand(len(codes), -1, -1, -1) for level in real.angles]
        return log_range(generate(TORCH, weights, angles, codes, heads=["range"]))

    codes = random_codes(weights, CANDIDATES)
    with torch.no_grad():
        distance, heading = _squared_distances(scenes(codes), target).min(1)
    best = distance.argmin()[None]
    return (shift_columns(scenes(codes[best]), heading[best].to(target)) - target).abs().mean()


def _squared_distances(images: Tensor, target: Tensor) -> Tensor:
    """Images x shifts in columns: each one's squared distance from `target`, less a constant."""
    spectrum = (torch.fft.rfft(images) * torch.fft.rfft(target).conj()).sum(1)
    return images.square().sum((1, 2))[:, None] - 2 * torch.fft.irfft(spectrum, images.shape[2])
