"""The uniform numbers that the map is compared with.

Each ray's number is uniform, so its drop is a Bernoulli draw from the map. But real drops are not
independent: they come in runs along a beam, and they stay on the same spot of a surface from scan to scan.
"""

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.kernels import inline, kernel
from lidar_sim_ros.randomness import random_bits, uniform
from lidar_sim_ros.scan import Echoes, Hits, Loss
from lidar_sim_ros.scene.materials import MATERIALS

f32 = np.float32
PERSISTENT = f32(0.9)  # the share of runs that take their number from the surface and not from the frame
# Geometry cannot tell a black car from a white one, so the material tilts the odds. These are estimates.
_TILT = {"glass": 3, "car_paint_black": 3, "car_paint_white": 1 / 3}
ODDS = np.array([_TILT.get(material.name, 1) for material in MATERIALS], f32)


def sharing(direction: Array, run_length: float) -> Array:
    """The chance that each ray reuses the number of the one before it."""
    gap = np.linalg.norm(np.diff(direction, axis=0), axis=1)
    return np.concatenate([[0], np.exp(-gap / max(run_length, 1e-9))]).astype(f32)


@inline
def _run_bits(key: np.uint64, ray: int, shares: f32, before: np.uint64) -> np.uint64:
    bits = random_bits(key, ray, 0)
    return before if uniform(bits << np.uint64(40)) < shares else bits


@kernel
def runs_of_uniforms(key: np.uint64, shares: Array) -> Array:
    draws, bits = np.empty(len(shares), f32), np.uint64(0)
    for ray in range(len(draws)):
        bits = _run_bits(key, ray, shares[ray], bits)
        draws[ray] = uniform(bits)
    return draws


@kernel
def mask_scan(
    drop: Array,
    hits: Hits,
    clear_probability: Array,
    shares: Array,
    frame_key: np.uint64,
    surface_key: np.uint64,
    echoes: Echoes,
    loss: Array,
) -> None:
    """Drop rays from `echoes` and `loss`, in place."""
    materials, patches, (ranges, intensities), bits = hits.material[0], hits.patch[0], echoes, np.uint64(0)
    for ray in range(len(loss)):
        bits = _run_bits(frame_key, ray, shares[ray], bits)
        of_surface = random_bits(surface_key, patches[ray], 0)
        draw = uniform(of_surface if uniform(bits << np.uint64(24)) < PERSISTENT else bits)
        keep = f32(1) - drop[ray]
        tilted = keep + drop[ray] * ODDS[min(materials[ray], len(ODDS) - 1)]
        # The map already holds the loss in clear air, so only the rest of it is taken here.
        if (f32(1) - draw) * clear_probability[ray] * tilted > keep and loss[ray] == Loss.NONE.value:
            loss[ray] = Loss.RAY_DROP.value
            for layer in range(len(ranges)):
                ranges[layer, ray], intensities[layer, ray] = np.inf, 0
