"""The stage's kernel: gather each ray's echoes, let them compete, and report the winners."""

from typing import Any, NamedTuple

import numpy as np

from lidar_sim_ros.attenuation.candidates import Air, add_fog, add_particles, add_surfaces, extinction_along
from lidar_sim_ros.attenuation.receiver import (
    DUAL,
    LAST,
    STRONGEST,
    Candidates,
    Receiver,
    add_noise,
    choose,
    detection_odds,
    detection_probability,
    merge_close,
)
from lidar_sim_ros.attenuation.visibility import draw_factors
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.randomness import QUANTILES, quantile, random_bits
from lidar_sim_ros.core.intensity import calibrate_intensities
from lidar_sim_ros.core.scan import Echoes, Hits, Loss

f32 = np.float32
RUN = 4096  # rays whose working arrays stay in the cache; threads take runs in turn
SECOND_ECHO = 1 << 16  # the number of its draw, beyond any trial for the visibility
FLOATS, INTS = 5, 4  # rows of scratch


class Job(NamedTuple):
    hits: Hits
    directions: Array  # flat
    table: Array
    air: Air
    receiver: Receiver
    echoes: Echoes  # the results
    chances: Array
    losses: Array  # comes in with the ideal scan's


class Scratch(NamedTuple):
    """Each array has a column for each ray of a run."""

    echoes: Candidates
    floats: Array
    ints: Array
    bits: Array


@inline
def _clear_air(echoes: Candidates, layers: int, soft: bool, best: Array, chance: Array) -> None:
    """Each ray's strongest signal in clear air, and the chance of detecting it."""
    best[:] = 0
    for layer in range(layers):
        clear = echoes.clear[layer]
        for i in range(len(best)):
            best[i] = max(best[i], clear[i])
    for i in range(len(best)):
        chance[i] = detection_probability(best[i], soft)


@inline
def _draw(normal: Array, key: np.uint64, start: int, draw: int, bits: Array, normals: Array) -> None:
    """One hash a ray gives its threshold, its noise, the fog's echo and a first trial for its visibility."""
    for i in range(len(bits)):
        drawn = random_bits(key, start + i, draw)
        bits[i], normals[i] = drawn, normal[quantile(drawn, 1)]


@inline
def _thresholds(receiver: Receiver, bits: Array, chance: Array, loss: Array, draws: Array) -> None:
    """One threshold serves every echo and any weather, so a ray that clear air loses is lost in fog too."""
    for i in range(len(draws)):
        share = (f32(np.int32(quantile(bits[i], 0))) + f32(0.5)) * f32(1 / QUANTILES)
        # A recorded point drew a threshold that let its surface through in clear air.
        share *= chance[i] if receiver.detected else f32(1)
        threshold = share / (f32(1) - share) if receiver.soft else f32(1)
        draws[i] = threshold if loss[i] <= Loss.OPEN_SKY.value else f32(np.inf)  # the beam is blocked


@inline
def _report(
    receiver: Receiver,
    echoes: Candidates,
    chosen: Array,
    signals: Array,
    normals: Array,
    out: Echoes,
    echo: int,
    start: int,
) -> None:
    end = start + len(chosen)
    ranges, intensities, sources = (
        out.range[echo, start:end],
        out.intensity[echo, start:end],
        out.source[echo, start:end],
    )
    for k in range(len(echoes.range)):
        _take(k, chosen, echoes.range[k], f32(np.inf), ranges)
        _take(k, chosen, echoes.seen[k], f32(0), intensities)
        _take(k, chosen, echoes.source[k], np.int8(0), sources)
        if receiver.noisy:
            _take(k, chosen, echoes.signal[k], f32(1), signals)
    calibrate_intensities(intensities)
    if receiver.noisy:
        add_noise(receiver, ranges, signals, normals)


@inline
def _take(candidate: int, chosen: Array, values: Array, none: Any, out: Array) -> None:
    """Copy a candidate's values where it was chosen. Unlike a look-up by `chosen`, this vectorises."""
    number = np.int32(candidate)
    if candidate == 0:
        for i in range(len(out)):
            value = values[i]
            out[i] = value if chosen[i] == number else none
    else:
        for i in range(len(out)):
            value, before = values[i], out[i]
            out[i] = value if chosen[i] == number else before


@inline
def _explain(layers: int, first: Array, second: Array, thresholds: Array, clear: Array, loss: Array) -> None:
    for i in range(len(loss)):
        surface = (np.uint32(first[i]) < np.uint32(layers)) | (np.uint32(second[i]) < np.uint32(layers))
        faded = (
            np.uint8(Loss.WEATHER.value)
            if detection_odds(clear[i]) >= thresholds[i]
            else np.uint8(Loss.OUT_OF_RANGE.value)
        )
        before = loss[i]
        reason = faded if before == Loss.NONE.value else before
        loss[i] = np.uint8(Loss.NONE.value) if surface else reason


@inline
def measure_run(job: Job, start: int, end: int, scratch: Scratch) -> None:
    (
        (hits, all_directions, table, air, receiver, out, all_chances, all_losses),
        (echoes, floats, ints, all_bits),
    ) = job, scratch
    layers, foggy, falling = len(hits.range), air.fog_signal > 0, air.particles.expected > 0
    n, directions, surfaces = end - start, all_directions[3 * start : 3 * end], hits.range[0, start:end]
    chance, loss, bits = all_chances[start:end], all_losses[start:end], all_bits[:n]
    extinction, near_density, thresholds, normals, spare = (
        floats[0, :n],
        floats[1, :n],
        floats[2, :n],
        floats[3, :n],
        floats[4, :n],
    )
    nothing, first, second, last = ints[0, :n], ints[1, :n], ints[2, :n], ints[3, :n]
    nothing[:], second[:] = np.int32(-1), np.int32(-1)

    _draw(air.draws.normal, receiver.key, start, 0, bits, normals)
    if air.fog > 0 and air.spread > 0:
        draw_factors(air.draws.trials, receiver.key, start, bits, air.spread, spare, last)
    else:
        spare[:] = 1
    extinction_along(air, directions, surfaces, spare, extinction, near_density, last)
    for layer in range(layers):
        add_surfaces(hits, layer, start, directions, table, air, receiver, extinction, echoes)
    merge_close(echoes, layers, n)
    if foggy:
        add_fog(air, receiver, bits, surfaces, near_density, layers, echoes)
    if falling:
        add_particles(air, receiver, start, surfaces, layers + foggy, echoes)

    clear, mode = extinction, receiver.mode
    _clear_air(echoes, layers, receiver.soft, clear, chance)
    _thresholds(receiver, bits, chance, loss, thresholds)
    choose(echoes, thresholds, STRONGEST if mode == DUAL else mode, nothing, spare, first)
    _report(receiver, echoes, first, spare, normals, out, 0, start)
    if mode == DUAL:
        choose(echoes, thresholds, LAST, nothing, spare, last)
        choose(echoes, thresholds, STRONGEST, first, spare, second)
        for i in range(n):
            second[i] = second[i] if last[i] == first[i] else last[i]
        _draw(air.draws.normal, receiver.key, start, SECOND_ECHO, bits, normals)
        _report(receiver, echoes, second, spare, normals, out, 1, start)
    _explain(layers, first, second, thresholds, clear, loss)


@inline
def candidates(job: Job) -> int:
    return len(job.hits.range) + int(job.air.fog_signal > 0) + int(job.air.particles.expected > 0)


@kernel
def measure(job: Job, share: int, shares: int) -> None:
    size, count = (candidates(job), RUN), len(job.losses)
    echoes = Candidates(
        np.zeros(size, f32),
        np.zeros(size, f32),
        np.zeros(size, f32),
        np.zeros(size, f32),
        np.zeros(size, np.int8),
    )
    scratch = Scratch(
        echoes, np.empty((FLOATS, RUN), f32), np.empty((INTS, RUN), np.int32), np.empty(RUN, np.uint64)
    )
    for start in range(share * RUN, count, shares * RUN):
        measure_run(job, start, min(start + RUN, count), scratch)
