"""Velodyne's calibrated intensity: percent reflectance up to 100, then 101 to 255 for retroreflectors."""

import math

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline

f32 = np.float32
BLOCK = 256  # values that are searched for retroreflectors together
RETRO_GAIN = f32(154 / math.log(100))  # reflectances from 1 to 100 fill the upper band, logarithmically


@inline
def calibrate_intensities(values: Array) -> None:
    """Turn n float32 reflectances, where 1 is white, into intensities from 0 to 255, in place."""
    _scale_both_bands(values, True)


@inline
def to_reflectances(values: Array) -> None:
    """The inverse of `calibrate_intensities`, also in place."""
    _scale_both_bands(values, False)


@inline
def _scale_both_bands(values: Array, to_intensity: bool) -> None:
    """Retroreflectors are rare, so they get a second pass and the first one vectorises."""
    factor = f32(100) if to_intensity else f32(0.01)
    white = f32(100) if to_intensity else f32(1)  # the top of the lower band, once scaled
    for start in range(0, len(values), BLOCK):
        block = values[start : start + BLOCK]
        any_brighter = np.int32(0)
        for i in range(len(block)):
            block[i] *= factor
            any_brighter = np.int32(any_brighter | np.int32(block[i] > white))
        if not any_brighter:
            continue
        for i in range(len(block)):
            if block[i] > white and to_intensity:
                block[i] = min(f32(101) + math.log(block[i] / factor) * RETRO_GAIN, f32(255))
            elif block[i] > white:
                block[i] = math.exp(max(block[i] / factor - f32(101), f32(0.01)) / RETRO_GAIN)
