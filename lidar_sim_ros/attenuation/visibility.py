"""Each ray's own visibility, by accept-reject sampling (eqs. 8 to 10).

The target is a gamma density, x^2 exp(-x) / 2, cut off at 6. The paper's bound of 1.34 holds for it once
the Gaussian proposal is moved to mean 2.5 and deviation 1.81.
"""

from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.randomness import NORMAL, Stream, quantile, random_bits, stream_key
from lidar_sim_ros.core.seeds import check_seed

BOUND = 1.34
CUT_OFF = 6.0
MEAN = np.float32(2.7146)  # of the target
DEVIATION = np.float32(1.3330)

PROPOSAL = np.float32(2.5) + np.float32(1.81) * NORMAL
_target = np.where((PROPOSAL > 0) & (PROPOSAL <= CUT_OFF), PROPOSAL**2 * np.exp(-PROPOSAL) / 2, 0)
_proposal = np.exp(-(NORMAL**2) / 2) / (1.81 * np.sqrt(2 * np.pi))
ACCEPTANCE = (_target / (BOUND * _proposal)).astype(np.float32)


class Trials(NamedTuple):
    """Equally likely proposals, QUANTILES of them."""

    proposal: Array  # float32
    accepted_below: Array  # uint16: it is accepted if 16 random bits are less than this


class RayDraws(NamedTuple):
    """The random numbers of consecutive rays."""

    key: np.uint64
    start: int  # the first ray's index in the scan
    bits: Array  # uint64: one draw for each ray


TRIALS = Trials(PROPOSAL, np.rint(ACCEPTANCE * 2**16).astype(np.uint16))


@inline
def _trial(trials: Trials, bits: np.uint64) -> tuple[np.float32, np.uint32]:
    """A proposal, and 1 if it is rejected."""
    index = quantile(bits, 3)
    return trials.proposal[index], np.uint32(bits >> np.uint64(48) >= trials.accepted_below[index])


@inline
def draw_factors(trials: Trials, draws: RayDraws, spread: np.float32, factors: Array, waiting: Array) -> None:
    """Fill `factors` with each ray's visibility over the mean: 1 on average, with deviation `spread`.

    All rays make a trial with `draws.bits`, then those rejected make another, so that no branch depends on
    chance. `waiting` is int32 scratch for their indices: each is written, but only a rejection is counted.
    """
    key, start, first_bits = draws
    rejections = np.uint64(0)
    for ray in range(len(factors)):
        proposal, rejected = _trial(trials, first_bits[ray])
        factors[ray] = proposal
        waiting[rejections] = ray
        rejections += rejected
    trial = 0
    while rejections:
        trial += 1
        count = np.int64(rejections)
        rejections = np.uint64(0)
        for k in range(count):
            again = np.uint32(waiting[k])
            proposal, rejected = _trial(trials, random_bits(key, start + again, trial))
            factors[again] = proposal
            waiting[rejections] = again
            rejections += rejected
    for i in range(len(factors)):
        factors[i] = np.float32(1) + (factors[i] - MEAN) * (spread / DEVIATION)


def visibility_factors(rays: int, spread: float, *, seed: int = 0, frame: int = 0) -> Array:
    """The factors that the stage draws for one scan, as `rays` float32 values."""
    check_seed(seed, frame)
    return _factors(stream_key(seed, frame, Stream.DETECTION), rays, np.float32(spread))


@kernel
def _factors(key: np.uint64, rays: int, spread: np.float32) -> Array:
    bits = np.empty(rays, np.uint64)
    for ray in range(rays):
        bits[ray] = random_bits(key, ray, 0)
    factors = np.empty(rays, np.float32)
    draw_factors(TRIALS, RayDraws(key, 0, bits), spread, factors, np.empty(rays, np.int32))
    return factors
