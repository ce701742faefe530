"""Fog's own echo (Hahner et al. 2021), and its patches."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import betaincinv

from lidar_sim_ros.attenuation.weather import MOR_CONTRAST
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline
from lidar_sim_ros.compute.randomness import GOLDEN, NORMAL, QUANTILES, Stream, stream_key

f32 = np.float32
LIGHT, PULSE = 299_792_458.0, 20e-9  # m/s, and the pulse's half-power width in seconds
OVERLAP = 0.9, 1.0  # metres between which the receiver's view comes to cover the beam
BACKSCATTER = 0.046  # per steradian, times the visibility
# Equally likely pairs of how far beyond the peak an echo is placed, and of its fluctuation.
JITTER = (10 * betaincinv(2, 20, (np.arange(QUANTILES) + 0.5) * GOLDEN % 1)).astype(f32)
FLUCTUATION = np.exp(0.5 * NORMAL - 0.125).astype(f32)

BEARINGS, SHELLS, WAVES = 96, 20, 8  # shell k lies k^2 / 4 metres out
WAVELENGTHS = 8.0, 120.0  # metres


def fog_peak(extinction: float) -> tuple[float, float]:
    """Where the fog's echo peaks, pulse delay included, and its integral there in s/m^2."""
    apparent, time = np.arange(1, 8, 0.1), (np.arange(2000) + 0.5) * (2 * PULSE / 2000)
    metres = np.maximum(apparent[:, None] - LIGHT * time / 2, OVERLAP[0])
    seen = np.interp(metres, OVERLAP, (0, 1)) * np.exp(-2 * extinction * metres) / metres**2
    integral = (np.sin(np.pi * time / (2 * PULSE)) ** 2 * seen).mean(axis=1) * 2 * PULSE
    return float(apparent[integral.argmax()]), float(integral.max())


@lru_cache(maxsize=64)
def fog_echo(extinction: float) -> tuple[float, float]:
    """The echo's range, and its signal for a system constant of 1."""
    peak, integral = fog_peak(extinction)
    backscatter = BACKSCATTER * extinction / MOR_CONTRAST
    return max(peak - LIGHT * PULSE / 2, OVERLAP[1]), math.pi * backscatter * LIGHT / 2 * integral


@inline
def bearing_of(x: f32, y: f32) -> np.int32:
    """A direction's bin, by its place on the square |x| + |y| = 1, which needs no arctangent."""
    across = x / (abs(x) + abs(y) + f32(1e-9))
    place = f32(1) - across if y > 0 else f32(3) + across
    return np.int32(min(max(f32(0), place * f32(BEARINGS / 4)), f32(BEARINGS - 1)))


@inline
def shell_of(metres: f32) -> np.int32:
    return np.int32(min(f32(math.sqrt(max(f32(0), metres))) * f32(2), f32(SHELLS - 1)))


def _sample_points() -> Array:
    place = (np.arange(BEARINGS) + 0.5) * 4 / BEARINGS
    x = np.abs(place - 2) - 1
    y = (1 - np.abs(x)) * np.sign(2 - place)
    return (
        np.c_[x, y][:, None] / np.hypot(x, y)[:, None, None] * ((np.arange(SHELLS) + 0.5) ** 2 / 4)[:, None]
    ).astype(f32)


_POINTS = np.vstack([_sample_points().reshape(-1, 2).T, np.ones(BEARINGS * SHELLS, f32)])
_DEPTHS = np.arange(SHELLS, dtype=f32) + f32(0.5)  # in proportion to each shell's thickness
_RUNNING_MEAN = np.triu(_DEPTHS[:, None] / _DEPTHS.cumsum())


@lru_cache(maxsize=8)
def _waves(seed: int) -> tuple[Array, Array, Array]:
    rng = np.random.default_rng(int(stream_key(seed, 0, Stream.FOG)))
    heading, number = rng.uniform(0, 2 * np.pi, WAVES), 2 * np.pi / np.geomspace(*WAVELENGTHS, WAVES)
    return (
        number * np.array([np.cos(heading), np.sin(heading)]),
        rng.uniform(0, 2 * np.pi, WAVES),
        rng.normal(0, 0.1, WAVES),
    )


def fog_density(pose: Array, seconds: float, wind: float, patchiness: float, seed: int) -> Array:
    """The fog's mean density from the sensor out to each shell, bearings x shells, over its overall mean.

    The density is the exponential of a few plane waves that stand in the world, drift and slowly change.
    """
    numbers, phases, rates = _waves(seed)
    phase = ((pose[:2, 3] - (wind * seconds, 0)) @ numbers + phases + rates * seconds) % (2 * np.pi)
    angles = np.c_[numbers.T @ pose[:2, :2], phase].astype(f32) @ _POINTS
    field = np.sin(angles, out=angles).sum(axis=0).reshape(BEARINGS, SHELLS)
    return np.exp(field * f32(patchiness * math.sqrt(2 / WAVES)) - f32(patchiness**2 / 2)) @ _RUNNING_MEAN
