"""The ray-drop priors. Each gives the ranges to train on, and the chance that each ray is kept."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.sim2real.scans import Simulated
from lidar_sim_ros import RayDrop, Sensor
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.raydrop.draws import runs_of_uniforms, sharing
from lidar_sim_ros.raydrop.holes import to_inverse
from lidar_sim_ros.raydrop.learning.evaluation import carla_rule
from lidar_sim_ros.raydrop.learning.sources import load_images

PRIORS = {
    "A": "None",
    "B": "Global frequency",
    "C": "Per-pixel frequency",
    "CARLA": "CARLA's rule",
    "E": "Our learned map",
    "E+": "Our physical stage and learned map",
}


class Prior(NamedTuple):
    range: Array
    keep: Array  # broadcasts to `range`
    shares: Array  # the chance that a ray reuses its neighbour's draw

    def draw(self, index: int, rng: np.random.Generator) -> Array:
        """One scan with a fresh mask."""
        draws = runs_of_uniforms(np.uint64(rng.integers(2**63)), self.shares).reshape(self.range.shape[1:])
        return self.range[index] * (draws < np.broadcast_to(self.keep, self.range.shape)[index])


def make_prior(name: str, scans: Simulated, sensor: Sensor, kitti: Path) -> Prior:
    ray_drop, apart = RayDrop.load(shadow="model"), np.zeros(len(sensor.rays), np.float32)
    in_runs = sharing(sensor.rays.direction, ray_drop.model.run_length)

    def per_scan(drop: Callable[[Array], Array]) -> Array:
        return np.stack([(1 - drop(image)).astype(np.float16) for image in scans.clean])

    match name:
        case "A":
            return Prior(scans.clean, np.ones(1), apart)
        case "B" | "C":
            returned = load_images(kitti / "train").range > 0
            return Prior(scans.clean, returned.mean(axis=None if name == "B" else 0), apart)
        case "CARLA":
            return Prior(scans.clean, per_scan(lambda image: carla_rule(to_inverse(image))), apart)
        case "E":
            return Prior(
                scans.clean, per_scan(lambda image: ray_drop.drop_probability(image, sensor)), in_runs
            )
    return Prior(scans.measured, scans.keep, in_runs)
