"""Differentiable augmentation of what the discriminator sees (Karras et al. 2020), for images on a ring."""

import math

import torch
from torch import Tensor

from lidar_sim_ros.raydrop.network.torch_ops import shift_columns

SHIFT = 0.125  # of the image's size


def augment(image: Tensor, chance: float) -> Tensor:
    """Apply each operation to each of batch x rows x columns with probability `chance`."""
    count, rows, columns = image.shape

    def sometimes(value: Tensor) -> Tensor:
        return (value * (torch.rand(count) < chance)).to(image.device)

    def coin() -> Tensor:
        return 1 - 2 * sometimes(torch.randint(2, (count,)).float())[:, None, None]

    def shift(size: int) -> Tensor:
        whole = ((2 * torch.rand(count) - 1) * SHIFT * size).round()
        return sometimes(whole) + sometimes(torch.randn(count) * SHIFT * size)

    def log_normal(octaves: float) -> Tensor:
        return sometimes(torch.randn(count) * octaves * math.log(2)).exp()[:, None, None]

    image = shift_columns(torch.where(coin() < 0, image.flip(2), image), shift(columns))
    row, last = torch.arange(rows, device=image.device), rows - 1
    source = (row[:, None] - last / 2) * coin() * log_normal(0.2) + last / 2 + shift(rows)[:, None, None]
    reflected = last - (source % (2 * last) - last).abs()
    image = (1 - (reflected - row).abs()).clamp(min=0) @ image  # a matrix, since R1 needs second derivatives
    return (image + sometimes(torch.randn(count) * 0.2)[:, None, None]) * log_normal(0.5) * coin()
