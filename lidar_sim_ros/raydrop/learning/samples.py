"""Scans from the generator alone."""

from pathlib import Path

import numpy as np
from scipy.special import expit

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.io.plots.panels import Panel, save_panels
from lidar_sim_ros.io.staging import staged
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.network.generator import generate, map_latent
from lidar_sim_ros.raydrop.network.numba_ops import numba_ops


def generated_scans(model: Model, count: int, *, measured: bool = True, seed: int = 0) -> Array:
    """Range images of random scenes, 0 where dropped. Unless `measured`, the measurement model is off."""
    rng = np.random.default_rng(seed)
    domain = model.domain
    scans = []
    angles = model.angle_features(domain.elevation, domain.ego_mask.shape[1])
    for z in rng.standard_normal((count, 1, model.architecture.latent), np.float32):
        maps = generate(numba_ops(), model.weights, angles, map_latent(numba_ops(), model.weights, z))
        metres = domain.nearest / expit(2 * maps.raw_range[0]).clip(1e-6)
        kept = metres <= domain.farthest
        returned = rng.random(metres.shape) < expit(maps.keep_logit[0])
        if measured:
            kept &= returned
        scans.append(np.where(kept, metres, 0))
    return np.array(scans, np.float32)


def draw_samples(model: Model, real: Array, probability: Array, path: Path) -> None:
    """Save a picture of a real scan, its drop map and four generated scans."""
    panels = [
        Panel("A held-out scan", real),
        Panel("Its map: the chance that a ray is dropped", probability, is_range=False),
        *(Panel("Generated", scan) for scan in generated_scans(model, 4)),
    ]
    with staged(path, overwrite=True) as temporary:
        save_panels(panels, temporary)
