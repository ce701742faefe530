"""Each ray's own visibility, by accept-reject sampling (eqs. 8 to 10).

The target is a gamma density, x^2 exp(-x) / 2, cut off at 6. The paper's bound of 1.34 holds for it once
the Gaussian proposal is moved to mean 2.5 and deviation 1.81.
"""

from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.randomness import NORMAL, Stream, quantile, random_bits, stream_key

BOUND, CUT_OFF = 1.34, 6.0
MEAN, DEVIATION = np.float32(2.7146), np.float32(1.3330)  # of the target

PROPOSAL = np.float32(2.5) + np.float32(1.81) * NORMAL
_target = np.where((PROPOSAL > 0) & (PROPOSAL <= CUT_OFF), PROPOSAL**2 * np.exp(-PROPOSAL) / 2, 0)
_proposal = np.exp(-(NORMAL**2) / 2) / (1.81 * np.sqrt(2 * np.pi))
ACCEPTANCE = (_target / (BOUND * _proposal)).astype(np.float32)


class Trials(NamedTuple):
    proposal: Array
    accepted_below: Array  # of 16 random bits


TRIALS = Trials(PROPOSAL, np.rint(ACCEPTANCE * 2**16).astype(np.uint16))


@inline
def _trial(trials: Trials, bits: np.uint64) -> tuple[np.float32, np.uint32]:
    """A proposal, and 1 if it is rejected."""
    index = quantile(bits, 3)
    return trials.proposal[index], np.uint32(bits >> np.uint64(48) >= trials.accepted_below[index])


@inline
def draw_factors(
    trials: Trials,
    key: np.uint64,
    start: int,
    first_bits: Array,
    spread: np.float32,
    factors: Array,
    waiting: Array,
) -> None:
    """For rays from `start` on, visibility over the mean: on average 1, with standard deviation `spread`.

    All rays make a trial, then those rejected make another, so that no branch hangs on chance.
    """
    left, trial = np.uint64(0), 0
    for ray in range(len(factors)):
        (factors[ray], rejected), waiting[left] = _trial(trials, first_bits[ray]), ray
        left += rejected
    while left:
        count, left, trial = np.int64(left), np.uint64(0), trial + 1
        for k in range(count):
            again = np.uint32(waiting[k])
            (factors[again], rejected), waiting[left] = (
                _trial(trials, random_bits(key, start + again, trial)),
                again,
            )
            left += rejected
    for i in range(len(factors)):
        factors[i] = np.float32(1) + (factors[i] - MEAN) * (spread / DEVIATION)


def visibility_factors(rays: int, spread: float, *, seed: int = 0, frame: int = 0) -> Array:
    """The factors that the stage draws for the rays of one scan."""
    return _factors(stream_key(seed, frame, Stream.DETECTION), rays, np.float32(spread))


@kernel
def _factors(key: np.uint64, rays: int, spread: np.float32) -> Array:
    factors, bits = np.empty(rays, np.float32), np.empty(rays, np.uint64)
    for ray in range(rays):
        bits[ray] = random_bits(key, ray, 0)
    draw_factors(TRIALS, key, 0, bits, spread, factors, np.empty(rays, np.int32))
    return factors
