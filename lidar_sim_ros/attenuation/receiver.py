"""The one detection rule, the choice among echoes, and what the sensor measures of the chosen one."""

import math
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.attenuation.link_budget import LinkBudget
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline

f32 = np.float32
STRONGEST, FIRST, LAST, DUAL = range(4)
MODES = {"strongest": STRONGEST, "first": FIRST, "last": LAST, "dual": DUAL}
SEPARATION = f32(1.0)  # metres; nearer echoes merge into one pulse


class Receiver(NamedTuple):
    link: LinkBudget
    mode: int
    soft: bool
    noisy: bool
    detected: bool  # every surface is known to be detected in clear air, as in a recording
    apparent: bool  # the hits' shares are apparent reflectances already, as in somebody else's cloud
    floor_variance: f32
    limit_variance: f32
    step: f32
    min_range: f32
    max_range: f32
    key: np.uint64


class Candidates(NamedTuple):
    """The echoes that compete for a run of rays. Each array is echoes x rays; no echo has no signal."""

    range: Array
    signal: Array
    clear: Array  # the signal in clear air
    seen: Array  # the reflectance that the sensor infers
    source: Array


@inline
def detection_odds(signal: f32) -> f32:
    """An echo is detected if these reach the ray's threshold, which is 1 or else random.

    With a random one, range at 50% is 1.2 times range at 90%.
    """
    capped = min(signal, f32(1e3))
    cube = capped * capped * capped
    return cube * cube


@inline
def detection_probability(signal: f32, soft: bool) -> f32:
    odds = detection_odds(signal)
    return odds / (f32(1) + odds) if soft else f32(signal >= 1)


@inline
def merge_close(echoes: Candidates, layers: int, count: int) -> None:
    """Sum surfaces that the pulse cannot tell apart. Their mean range is what makes a mixed edge point."""
    ranges, signal, clear, seen, source = echoes
    for layer in range(1, layers):
        for i in range(count):
            for other in range(layer if clear[layer, i] > 0 else 0):
                if clear[other, i] > 0 and abs(ranges[other, i] - ranges[layer, i]) < SEPARATION:
                    share = clear[layer, i] / (clear[layer, i] + clear[other, i])
                    ranges[other, i] += share * (ranges[layer, i] - ranges[other, i])
                    source[other, i] = layer if share > 0.5 else source[other, i]
                    signal[other, i] += signal[layer, i]
                    clear[other, i] += clear[layer, i]
                    seen[other, i] += seen[layer, i]
                    signal[layer, i] = clear[layer, i] = 0
                    break


@inline
def choose(
    echoes: Candidates, thresholds: Array, mode: int, besides: Array, merit: Array, chosen: Array
) -> None:
    """For each ray the best detected echo other than `besides`, or -1. `merit` is scratch."""
    merit[:], chosen[:] = f32(-np.inf), np.int32(-1)
    for k in range(len(echoes.range)):
        signal, sign, number = echoes.signal[k], f32(-1 if mode == FIRST else 1), np.int32(k)
        scores = signal if mode == STRONGEST else echoes.range[k]
        for i in range(len(chosen)):
            score, best, so_far = sign * scores[i], merit[i], chosen[i]
            better = (detection_odds(signal[i]) >= thresholds[i]) & (score > best) & (besides[i] != number)
            merit[i], chosen[i] = score if better else best, number if better else so_far


@inline
def add_noise(receiver: Receiver, ranges: Array, signals: Array, normals: Array) -> None:
    step, low, high = receiver.step, receiver.min_range, receiver.max_range
    for i in range(len(ranges)):
        deviation = f32(math.sqrt(receiver.floor_variance + receiver.limit_variance / signals[i]))
        steps = min((ranges[i] + normals[i] * deviation) * (f32(1) / step), f32(2e9))
        measured = min(max(f32(np.int32(steps + f32(0.5))) * step, low), high)
        ranges[i] = measured if ranges[i] < f32(np.inf) else ranges[i]
