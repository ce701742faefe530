"""The uniform numbers that the map is compared with.

Each ray's number is uniform, so its drop is a Bernoulli draw from the map. But real drops are not
independent: they come in runs along a beam, and they stay on the same spot of a surface from scan to scan.
"""

from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.randomness import random_bits, uniform
from lidar_sim_ros.core.scan import Echoes, Loss

f32 = np.float32
PERSISTENT = f32(0.9)  # the share of runs that take their number from the surface and not from the frame


def sharing(direction: Array, run_length: float) -> Array:
    """The chance that each ray reuses the number of the one before it."""
    gap = np.linalg.norm(np.diff(direction, axis=0), axis=1)
    return np.concatenate([[0], np.exp(-gap / max(run_length, 1e-9))]).astype(f32)


@inline
def _shares(bits: np.uint64, chance: f32) -> np.bool_:
    return uniform(bits << np.uint64(40)) < chance


@inline
def _run_bits(key: np.uint64, ray: int, shares: f32, before: np.uint64) -> np.uint64:
    bits = random_bits(key, ray, 0)
    return before if _shares(bits, shares) else bits


@kernel
def runs_of_uniforms(key: np.uint64, shares: Array) -> Array:
    draws, bits = np.empty(len(shares), f32), np.uint64(0)
    for ray in range(len(draws)):
        bits = _run_bits(key, ray, shares[ray], bits)
        draws[ray] = uniform(bits)
    return draws


class Masking(NamedTuple):
    """Geometry cannot tell a black car from a white one, so each material's `odds` tilt the map."""

    drop: Array
    materials: Array
    patches: Array
    odds: Array
    clear_probability: Array
    shares: Array
    frame_key: np.uint64
    surface_key: np.uint64
    echoes: Echoes  # these two are changed
    loss: Array


@inline
def _chance(drop: f32, odds: f32, clear_probability: f32) -> tuple[f32, f32]:
    """Of keeping a detected surface, as a fraction. The map's loss in clear air is not taken twice."""
    keep = f32(1) - drop
    return keep, clear_probability * (keep + drop * odds)


@kernel
def keep_chances(job: Masking, before: Echoes) -> Array:
    drop, odds, materials, clear_probability = job.drop, job.odds, job.materials, job.clear_probability
    chances, ranges, sources = np.empty(len(drop), f32), before.range[0], before.source[0]
    for ray in range(len(drop)):
        keep, out_of = _chance(drop[ray], odds[materials[ray]], clear_probability[ray])
        chance = keep / max(keep, out_of) if sources[ray] >= 0 else f32(1)
        chances[ray] = chance if (ranges[ray] < np.inf) & (keep > 0) else f32(0)
    return chances


@inline
def mask_run(job: Masking, first: int, last: int) -> None:
    """Drop the surfaces of some rays. Clutter stays, unless the ray is blanked."""
    drop, materials, patches, odds, clear_probability, shares, frame_key, surface_key, echoes, loss = job
    (ranges, intensities, sources), start = echoes, first
    while _shares(random_bits(frame_key, start, 0), shares[start]):  # ray 0 never does
        start -= 1
    bits = random_bits(frame_key, start, 0)
    patch, of_surface = patches[first], random_bits(surface_key, patches[first], 0)
    for ray in range(first, last):
        bits = _run_bits(frame_key, ray, shares[ray], bits)
        if patches[ray] != patch:  # neighbours mostly share theirs, and hashing is most of the cost
            patch, of_surface = patches[ray], random_bits(surface_key, patches[ray], 0)
        draw = uniform(of_surface if uniform(bits << np.uint64(24)) < PERSISTENT else bits)
        keep, out_of = _chance(drop[ray], odds[materials[ray]], clear_probability[ray])
        blanked = drop[ray] == 1
        if (f32(1) - draw) * out_of > keep or blanked:
            loss[ray] = Loss.RAY_DROP.value if loss[ray] == Loss.NONE.value else loss[ray]
            for echo in range(len(ranges)):
                if sources[echo, ray] >= 0 or blanked:
                    ranges[echo, ray], intensities[echo, ray], sources[echo, ray] = np.inf, 0, 0


@kernel
def mask_scan(job: Masking) -> None:
    mask_run(job, 0, len(job.loss))
