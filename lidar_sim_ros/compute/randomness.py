"""Counter-based random numbers: a draw depends only on seed, frame, stage, ray and the draw's number."""

import enum
import hashlib
from statistics import NormalDist

import numpy as np

from lidar_sim_ros.compute.kernels import inline
from lidar_sim_ros.core.errors import InputError

_U = np.uint64
QUANTILES = 4096
GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly over [0, 1), whichever run of them is taken
# Equally likely values of a standard normal: one look-up replaces a logarithm, a root and a cosine.
NORMAL = np.array([NormalDist().inv_cdf((i + 0.5) / QUANTILES) for i in range(QUANTILES)], np.float32)


class Stream(enum.IntEnum):
    DETECTION = 1
    RAY_DROP = 2
    SURFACE = 3
    CLUTTER = 4
    FOG = 5


def stream_key(seed: int, frame: int, stream: Stream) -> np.uint64:
    if seed < 0 or frame < 0:
        raise InputError(f"seed and frame must not be negative, but are {seed} and {frame}")
    return _U(
        int.from_bytes(hashlib.blake2b(b"%d %d %d" % (seed, frame, stream), digest_size=8).digest(), "little")
    )


@inline
def random_bits(key: np.uint64, ray: int | np.integer, draw: int) -> np.uint64:
    """64 random bits: SplitMix64 at the position that the ray and the draw name."""
    x = key + (_U(ray) + (_U(draw) << _U(32))) * _U(0x9E3779B97F4A7C15)
    x = (x ^ (x >> _U(30))) * _U(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> _U(27))) * _U(0x94D049BB133111EB)
    return x ^ (x >> _U(31))


@inline
def uniform(bits: np.uint64) -> np.float32:
    """A number in [0, 1) from the highest 24 bits."""
    return np.float32(np.int32(bits >> _U(40))) * np.float32(2.0**-24)


@inline
def quantile(bits: np.uint64, which: int) -> np.uint64:
    """One of five indices below QUANTILES. The first three are independent of `uniform`."""
    return (bits >> _U(12 * which)) & _U(QUANTILES - 1)
