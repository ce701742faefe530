"""Velodyne's calibrated intensity: percent reflectance up to 100, then 101 to 255 for retroreflectors."""

import math

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline

f32 = np.float32
BLOCK = 256
RETRO_GAIN = f32(154 / math.log(100))  # reflectances from 1 to 100 fill the upper band, logarithmically


@inline
def calibrate_intensities(values: Array) -> None:
    """Turn reflectances into intensities, in place."""
    _scale_both_bands(values, True)


@inline
def to_reflectances(values: Array) -> None:
    _scale_both_bands(values, False)


@inline
def _scale_both_bands(values: Array, to_intensity: bool) -> None:
    """Retroreflectors are rare, so they get a second pass and the first one vectorises."""
    factor, top = (f32(100), f32(100)) if to_intensity else (f32(0.01), f32(1))
    for start in range(0, len(values), BLOCK):
        block, bright = values[start : start + BLOCK], np.int32(0)
        for i in range(len(block)):
            block[i] *= factor
            bright = np.int32(bright | np.int32(block[i] > top))
        for i in range(len(block) if bright else 0):
            if block[i] > top and to_intensity:
                block[i] = min(f32(101) + math.log(block[i] / factor) * RETRO_GAIN, f32(255))
            elif block[i] > top:
                block[i] = math.exp(max(block[i] / factor - f32(101), f32(0.01)) / RETRO_GAIN)
