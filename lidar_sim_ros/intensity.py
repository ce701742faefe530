"""Velodyne's calibrated intensity: percent reflectance up to 100, then 101 to 255 for retroreflectors."""

import math

import numpy as np

from lidar_sim_ros.kernels import inline

f32 = np.float32
RETRO_GAIN = f32(154 / math.log(100))  # reflectances from 1 to 100 fill the upper band, logarithmically


@inline
def calibrated_intensity(reflectance: f32) -> f32:
    if reflectance <= 1:
        return f32(100) * reflectance
    return min(f32(101) + np.log(reflectance) * RETRO_GAIN, f32(255))


@inline
def reflectance_of(intensity: f32) -> f32:
    if intensity <= 100:
        return intensity * f32(0.01)
    return np.exp(max(intensity - f32(101), f32(0.01)) / RETRO_GAIN)
