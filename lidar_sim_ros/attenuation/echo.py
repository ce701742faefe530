"""What one ray reports of the surface that it meets."""

import math
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.attenuation.link_budget import LinkBudget, clear_signal
from lidar_sim_ros.attenuation.visibility import visibility_factor
from lidar_sim_ros.kernels import inline
from lidar_sim_ros.randomness import NORMAL, quantile, random_bits, uniform
from lidar_sim_ros.scan import Loss

f32 = np.float32
BRIGHTEST = 100.0  # the reflectance that reads as intensity 255


class Air(NamedTuple):
    fog: f32  # extinction per metre at the mean visibility
    spread: f32
    precipitation: f32  # extinction per metre
    key: np.uint64


class Receiver(NamedTuple):
    link: LinkBudget
    soft: bool
    noisy: bool
    floor_variance: f32
    limit_variance: f32
    step: f32
    min_range: f32
    max_range: f32
    key: np.uint64


@inline
def apparent_reflectance(reflectance: f32, roughness: f32, cosine: f32) -> f32:
    """Lambert's cosine, plus the facets that face the sensor (Oren and Nayar, seen from the source)."""
    return reflectance * (cosine + roughness * (f32(1) - cosine * cosine))


@inline
def _transmission(air: Air, ray: int, distance: f32) -> f32:
    """Out and back."""
    extinction = air.precipitation
    if air.fog > 0:
        extinction += air.fog / visibility_factor(air.key, ray, air.spread)
    return math.exp(f32(-2) * extinction * distance) if extinction > 0 else f32(1)  # type: ignore[return-value]


@inline
def _detection_probability(signal: f32, soft: bool) -> f32:
    if not soft:
        return f32(signal >= 1)
    capped = min(signal, f32(1e3))
    cube = capped * capped * capped
    return cube * cube / (f32(1) + cube * cube)  # range at 50% is then 1.2 times range at 90%


@inline
def _measured_range(receiver: Receiver, distance: f32, signal: f32, normal: f32) -> f32:
    if not receiver.noisy:
        return distance
    noisy = distance + normal * np.sqrt(receiver.floor_variance + receiver.limit_variance / signal)
    return min(max(np.rint(noisy / receiver.step) * receiver.step, receiver.min_range), receiver.max_range)


@inline
def _intensity(reflectance: f32) -> f32:
    """Velodyne's calibrated scale: percent up to 100, then logarithmic up to 255."""
    if reflectance <= 1:
        return f32(100) * reflectance
    return min(f32(100) + np.log(reflectance) * f32(155 / math.log(BRIGHTEST)), f32(255))


@inline
def echo(air: Air, receiver: Receiver, ray: int, distance: f32, reflectance: f32) -> tuple:
    """Range, intensity, the chance of detection in clear air, and the Loss."""
    clear, through = clear_signal(receiver.link, reflectance, distance), _transmission(air, ray, distance)
    chance, bits = _detection_probability(clear, receiver.soft), random_bits(receiver.key, ray, 0)
    # One draw serves any weather, so a ray that clear air loses is lost in fog too.
    if uniform(bits) < _detection_probability(clear * through, receiver.soft):
        measured = _measured_range(receiver, distance, clear * through, NORMAL[quantile(bits)])
        return measured, _intensity(reflectance * through), chance, Loss.NONE.value
    return (
        f32(np.inf),
        f32(0),
        chance,
        Loss.WEATHER.value if uniform(bits) < chance else Loss.OUT_OF_RANGE.value,
    )
