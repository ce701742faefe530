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
PERSISTENT = f32(0.9)  # the fraction of runs that take their number from the surface and not from the frame


def neighbour_correlation(direction: Array, run_length: float) -> Array:
    """The chance that each ray reuses the number of the ray before it.

    Args:
        direction: Rays x 3, of unit length.
        run_length: The mean angle that a run covers, in radians.

    Returns:
        Rays float32; 0 for the first.
    """
    gap = np.linalg.norm(np.diff(direction, axis=0), axis=1)
    return np.concatenate([[0], np.exp(-gap / max(run_length, 1e-9))]).astype(f32)


@inline
def _continues_run(bits: np.uint64, correlation: f32) -> np.bool_:
    return uniform(bits << np.uint64(40)) < correlation


@inline
def _run_bits(key: np.uint64, ray: int, correlation: f32, previous: np.uint64) -> np.uint64:
    """The random bits of the run that a ray belongs to."""
    bits = random_bits(key, ray, 0)
    return previous if _continues_run(bits, correlation) else bits


@kernel
def runs_of_uniforms(key: np.uint64, correlation: Array) -> Array:
    """A float32 in [0, 1) for each ray. With the chance in `correlation`, it repeats the one before."""
    draws = np.empty(len(correlation), f32)
    bits = np.uint64(0)
    for ray in range(len(draws)):
        bits = _run_bits(key, ray, correlation[ray], bits)
        draws[ray] = uniform(bits)
    return draws


class Masking(NamedTuple):
    """One scan's inputs, and the two members that masking changes: `echoes` and `loss`."""

    drop: Array  # rays float32: the map's chance; exactly 1 where the ego mask blanks the ray
    materials: Array  # rays uint16
    patches: Array  # rays uint32
    odds: Array  # materials float32. They tilt the map, since shape cannot tell a black car from a white one.
    clear_probability: Array  # rays float32
    correlation: Array  # rays float32
    frame_key: np.uint64
    surface_key: np.uint64  # the same in every frame
    echoes: Echoes
    loss: Array  # rays uint8


@inline
def _keep_ratio(drop: f32, odds: f32, clear_probability: f32) -> tuple[f32, f32]:
    """The chance of keeping a detected surface, as numerator and denominator.

    The map includes what clear air loses. The physical stage has taken that already, so it is divided out.
    """
    keep = f32(1) - drop
    return keep, clear_probability * (keep + drop * odds)


@kernel
def keep_chances(job: Masking, before: Echoes) -> Array:
    """Each ray's chance that masking keeps the main echo that it had `before`; 0 where it had none."""
    drop, materials, _, odds, clear_probability, _, _, _, _, _ = job
    ranges = before.range[0]
    sources = before.source[0]
    chances = np.empty(len(drop), f32)
    for ray in range(len(drop)):
        keep, out_of = _keep_ratio(drop[ray], odds[materials[ray]], clear_probability[ray])
        chance = keep / max(keep, out_of) if sources[ray] >= 0 else f32(1)
        chances[ray] = chance if (ranges[ray] < np.inf) & (keep > 0) else f32(0)
    return chances


@inline
def mask_rays(job: Masking, first: int, last: int) -> None:
    """Drop the surfaces of some rays. Clutter stays, unless the ray is blanked."""
    drop, materials, patches, odds, clear_probability, correlation, frame_key, surface_key, echoes, loss = job
    ranges, intensities, sources = echoes
    run_start = first
    while _continues_run(random_bits(frame_key, run_start, 0), correlation[run_start]):  # ray 0 never does
        run_start -= 1
    bits = random_bits(frame_key, run_start, 0)
    patch = patches[first]
    patch_bits = random_bits(surface_key, patch, 0)
    for ray in range(first, last):
        bits = _run_bits(frame_key, ray, correlation[ray], bits)
        if patches[ray] != patch:  # neighbours mostly hit the same patch, and hashing is most of the cost
            patch = patches[ray]
            patch_bits = random_bits(surface_key, patch, 0)
        persistent = uniform(bits << np.uint64(24)) < PERSISTENT
        draw = uniform(patch_bits if persistent else bits)
        keep, out_of = _keep_ratio(drop[ray], odds[materials[ray]], clear_probability[ray])
        blanked = drop[ray] == 1
        if (f32(1) - draw) * out_of > keep or blanked:
            loss[ray] = Loss.RAY_DROP.value if loss[ray] == Loss.NONE.value else loss[ray]
            for echo in range(len(ranges)):
                if sources[echo, ray] >= 0 or blanked:
                    ranges[echo, ray] = np.inf
                    intensities[echo, ray] = 0
                    sources[echo, ray] = 0


@kernel
def mask_scan(job: Masking) -> None:
    mask_rays(job, 0, len(job.loss))
