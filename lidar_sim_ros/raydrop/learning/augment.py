"""Differentiable augmentation of what the discriminator sees (Karras et al. 2020), for images on a ring."""

import math

import torch
from torch import Tensor

from lidar_sim_ros.raydrop.network.torch_ops import shift_columns

SHIFT = 0.125  # of the image's size


def augment(image: Tensor, chance: float) -> Tensor:
    """Apply each operation to each of batch x channels x rows x columns with probability `chance`."""
    count, _, rows, columns = image.shape

    def sometimes(value: Tensor) -> Tensor:
        return (value * (torch.rand(count) < chance)).to(image.device)

    def random_sign() -> Tensor:
        return 1 - 2 * sometimes(torch.randint(2, (count,)).float())[:, None, None, None]

    def shift(size: int) -> Tensor:
        whole = ((2 * torch.rand(count) - 1) * SHIFT * size).round()
        return sometimes(whole) + sometimes(torch.randn(count) * SHIFT * size)

    def log_normal(octaves: float) -> Tensor:
        return sometimes(torch.randn(count) * octaves * math.log(2)).exp()[:, None, None, None]

    # Mirror and shift along the rows.
    image = torch.where(random_sign() < 0, image.flip(3), image)
    image = shift_columns(image, shift(columns))

    # Mirror, stretch and shift along the columns. As a matrix product, since R1 needs second derivatives.
    row = torch.arange(rows, device=image.device)
    last = rows - 1
    stretched = (row[:, None] - last / 2) * random_sign() * log_normal(0.2)
    source = stretched + last / 2 + shift(rows)[:, None, None, None]
    reflected = last - (source % (2 * last) - last).abs()
    image = (1 - (reflected - row).abs()).clamp(min=0) @ image

    # Change the brightness, the contrast and the sign.
    image = image + sometimes(torch.randn(count) * 0.2)[:, None, None, None]
    return image * log_normal(0.5) * random_sign()
