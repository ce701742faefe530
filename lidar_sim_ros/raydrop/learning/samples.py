"""Scans from the generator alone."""

from pathlib import Path

import numpy as np
import torch

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.io.plots.panels import Panel, save_panels
from lidar_sim_ros.io.staging import staged
from lidar_sim_ros.raydrop.holes import Filled
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.network.generator import generate, map_latent
from lidar_sim_ros.raydrop.network.torch_ops import TORCH
from lidar_sim_ros.raydrop.range_image import COLUMNS
from lidar_sim_ros.raydrop.tuning import generated_log_range


def generated_scans(model: Model, elevation: Array, count: int, *, measured: bool = True) -> Array:
    """Range images of random scenes in metres, 0 where dropped.

    Args:
        model: Its generator draws them.
        elevation: Each row's, in radians.
        count: The number of scans.
        measured: If False, the measurement model is off and nothing is dropped.
    """
    rng = np.random.default_rng(0)
    rows = len(elevation)
    padded = Filled(np.zeros((rows, 1)), None, elevation).padded(model.architecture.stride).elevation
    angles = [torch.from_numpy(x) for x in model.angle_features(padded, COLUMNS)]
    weights = {name: torch.tensor(x) for name, x in model.weights.items()}
    scans = []
    for z in rng.standard_normal((count, 1, model.architecture.latent), np.float32):
        maps = generate(TORCH, weights, angles, map_latent(TORCH, weights, torch.from_numpy(z)))
        metres = generated_log_range(model, maps).exp()[0].numpy()
        kept = metres <= model.domain.farthest
        returned = rng.random(metres.shape) < maps.keep_logit[0].sigmoid().numpy()
        if measured:
            kept &= returned
        scans.append(np.where(kept, metres, 0)[:rows])
    return np.array(scans, np.float32)


def draw_samples(model: Model, real: Array, probability: Array, path: Path) -> None:
    """Save a picture of a real scan, its drop map and four generated scans."""
    panels = [
        Panel("A held-out scan", real),
        Panel("Its map: the chance that a ray is dropped", probability, is_range=False),
        *(Panel("Generated", scan) for scan in generated_scans(model, model.domain.elevation, 4)),
    ]
    with staged(path, overwrite=True) as temporary:
        save_panels(panels, temporary)
