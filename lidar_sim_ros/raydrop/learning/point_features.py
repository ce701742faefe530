"""The feature networks that FPD and squared MMD can use."""

import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.raydrop.options import RANDOM_POINTNET

Features = Callable[[Array], Array]  # from one cloud, points x 3, to a vector


def feature_network(name: str) -> Features:
    """An untrained, seeded PointNet, or a `torch.export` file that maps 1 x points x 3 to 1 x features."""
    if name == RANDOM_POINTNET:
        return _random_pointnet()
    if not Path(name).is_file():
        raise InputError(f"features must be {RANDOM_POINTNET} or a .pt2 file, and {name} is neither")
    try:
        network = torch.export.load(name).module()
    except Exception as error:  # torch raises all kinds
        raise InputError(f"cannot read the feature network {name}: {str(error).splitlines()[0]}") from error
    return lambda cloud: network(torch.from_numpy(cloud)[None]).detach().numpy().ravel()


def _random_pointnet() -> Features:
    rng = np.random.default_rng(0)
    sizes = (3, 64, 128, 256)
    layers = [
        (rng.normal(0, (2 / a) ** 0.5, (a, b)), rng.normal(0, 0.3, b)) for a, b in itertools.pairwise(sizes)
    ]

    def features(cloud: Array) -> Array:
        x = 4 * cloud
        for weight, bias in layers:
            x = np.maximum(x @ weight + bias, 0)
        return x.max(axis=0)

    return features
