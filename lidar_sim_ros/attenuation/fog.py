"""Fog's own echo (Hahner et al. 2021), and its patches."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from lidar_sim_ros.attenuation.weather import MOR_CONTRAST
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline
from lidar_sim_ros.compute.randomness import GOLDEN, NORMAL, QUANTILES, Stream, stream_key

f32 = np.float32
LIGHT = 299_792_458.0  # m/s
PULSE = 20e-9  # seconds: the pulse's width at half power
OVERLAP = 0.9, 1.0  # metres between which the receiver's view comes to cover the beam
BACKSCATTER = 0.046  # per steradian, times the visibility
# Equally likely pairs: how many metres beyond the peak an echo lies, and a factor on its signal.
JITTER = (10 * betaincinv(2, 20, (np.arange(QUANTILES) + 0.5) * GOLDEN % 1)).astype(f32)
FLUCTUATION = np.exp(0.5 * NORMAL - 0.125).astype(f32)

# The density of patchy fog is sampled on a polar grid round the sensor.
BEARINGS = 96
SHELLS = 20  # shell k lies k^2 / 4 metres out
WAVES = 8
WAVELENGTHS = 8.0, 120.0  # metres


def fog_peak(extinction: float) -> tuple[float, float]:
    """The apparent range in metres at which the fog's echo peaks, and its integral there in s/m^2."""
    apparent = np.arange(1, 8, 0.1)  # metres, with the pulse's delay
    time = (np.arange(2000) + 0.5) * (2 * PULSE / 2000)
    metres = np.maximum(apparent[:, None] - LIGHT * time / 2, OVERLAP[0])
    response = np.interp(metres, OVERLAP, (0, 1)) * np.exp(-2 * extinction * metres) / metres**2
    pulse = np.sin(np.pi * time / (2 * PULSE)) ** 2
    integral = (pulse * response).mean(axis=1) * 2 * PULSE
    return float(apparent[integral.argmax()]), float(integral.max())


@lru_cache(maxsize=64)
def fog_echo(extinction: float) -> tuple[float, float]:
    """The echo's range in metres, and its signal for a system constant of 1."""
    peak, integral = fog_peak(extinction)
    backscatter = BACKSCATTER * extinction / MOR_CONTRAST
    return max(peak - LIGHT * PULSE / 2, OVERLAP[1]), math.pi * backscatter * LIGHT / 2 * integral


@inline
def bearing_of(x: f32, y: f32) -> np.int32:
    """A direction's bin, by its position on the square |x| + |y| = 1, which needs no arctangent."""
    across = x / (abs(x) + abs(y) + f32(1e-9))
    position = f32(1) - across if y > 0 else f32(3) + across
    return np.int32(min(max(f32(0), position * f32(BEARINGS / 4)), f32(BEARINGS - 1)))


@inline
def shell_of(metres: f32) -> np.int32:
    return np.int32(min(f32(math.sqrt(max(f32(0), metres))) * f32(2), f32(SHELLS - 1)))


def _sample_points() -> Array:
    """The middle of each cell of the grid, bearings x shells x 2 float32, in metres."""
    position = (np.arange(BEARINGS) + 0.5) * 4 / BEARINGS  # on the square, as in `bearing_of`
    x = np.abs(position - 2) - 1
    y = (1 - np.abs(x)) * np.sign(2 - position)
    directions = np.c_[x, y] / np.hypot(x, y)[:, None]
    metres = (np.arange(SHELLS) + 0.5) ** 2 / 4
    return (directions[:, None] * metres[:, None]).astype(f32)


_POINTS = np.vstack([_sample_points().reshape(-1, 2).T, np.ones(BEARINGS * SHELLS, f32)])  # x, y and 1
_THICKNESS = np.arange(SHELLS, dtype=f32) + f32(0.5)  # of each shell, in proportion
_RUNNING_MEAN = np.triu(_THICKNESS[:, None] / _THICKNESS.cumsum())


class _Waves(NamedTuple):
    vectors: Array  # 2 x WAVES, radians per metre
    phases: Array  # WAVES, radians
    rates: Array  # WAVES, rad/s


@lru_cache(maxsize=64)  # each sensor may have a seed of its own
def _waves(seed: int) -> _Waves:
    rng = np.random.default_rng(int(stream_key(seed, 0, Stream.FOG)))
    heading = rng.uniform(0, 2 * np.pi, WAVES)
    wave_number = 2 * np.pi / np.geomspace(*WAVELENGTHS, WAVES)
    return _Waves(
        vectors=wave_number * np.array([np.cos(heading), np.sin(heading)]),
        phases=rng.uniform(0, 2 * np.pi, WAVES),
        rates=rng.normal(0, 0.1, WAVES),
    )


def fog_density(pose: Array, seconds: float, wind: float, patchiness: float, seed: int) -> Array:
    """The fog's mean density from the sensor out to each shell, over its overall mean.

    The density is the exponential of a few plane waves that stand in the world, drift and slowly change.

    Args:
        pose: The sensor's, 4 x 4.
        seconds: The time since frame 0.
        wind: The drift along the world's x, in m/s.
        patchiness: The standard deviation of the density's logarithm.
        seed: Picks the waves.

    Returns:
        BEARINGS x SHELLS float32.
    """
    vectors, phases, rates = _waves(seed)
    position_in_fog = pose[:2, 3] - (wind * seconds, 0)
    phase_at_sensor = (position_in_fog @ vectors + phases + rates * seconds) % (2 * np.pi)
    angles = np.c_[vectors.T @ pose[:2, :2], phase_at_sensor].astype(f32) @ _POINTS
    field = np.sin(angles, out=angles).sum(axis=0).reshape(BEARINGS, SHELLS)
    density = np.exp(field * f32(patchiness * math.sqrt(2 / WAVES)) - f32(patchiness**2 / 2))
    return density @ _RUNNING_MEAN
