"""The stage's kernel: gather each ray's echoes, let them compete, and report the winners."""

from typing import Any, NamedTuple

import numpy as np

from lidar_sim_ros.attenuation.air import Air
from lidar_sim_ros.attenuation.candidates import (
    Chunk,
    Surfaces,
    add_fog,
    add_particles,
    add_surfaces,
    fill_extinction,
)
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
from lidar_sim_ros.attenuation.visibility import RayDraws, draw_factors
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.randomness import QUANTILES, quantile, random_bits
from lidar_sim_ros.core.intensity import calibrate_intensities
from lidar_sim_ros.core.scan import Echoes, Hits, Loss

f32 = np.float32
CHUNK = 4096  # rays whose working arrays stay in the cache; threads take chunks in turn
SECOND_ECHO = 1 << 16  # the number of its draw, beyond any trial for the visibility

# The rows of Scratch.floats. Each step may use the first four as it likes; the others last from step to step.
TEMPORARY_ROWS = 4
EXTINCTION, NEAR_DENSITY, NORMALS, FLOAT_ROWS = range(TEMPORARY_ROWS, TEMPORARY_ROWS + 4)
INT_ROWS = 4  # all temporary


class Job(NamedTuple):
    """One scan's inputs, and the three arrays for its results."""

    hits: Hits
    directions: Array  # 3 x rays float32, flat
    surfaces: Array  # from `surface_table`
    air: Air
    receiver: Receiver
    echoes: Echoes
    clear_probability: Array  # rays float32
    loss: Array  # rays uint8; comes in with the ideal scan's


class Scratch(NamedTuple):
    """One thread's memory. Each array has a column for each ray of a chunk."""

    candidates: Candidates
    floats: Array  # FLOAT_ROWS float32
    ints: Array  # INT_ROWS int32
    bits: Array  # one row, uint64


@inline
def _draw(job: Job, chunk: Chunk, draw: int, normals: Array) -> None:
    """Fill the chunk's random bits, and a standard normal value for each ray."""
    key = job.receiver.key
    normal = job.air.quantiles.normal
    bits = chunk.bits
    for i in range(len(bits)):
        drawn = random_bits(key, chunk.start + i, draw)
        bits[i] = drawn
        normals[i] = normal[quantile(drawn, 1)]


@inline
def _find_extinction(job: Job, chunk: Chunk, scratch: Scratch) -> None:
    air = job.air
    count = len(chunk.bits)
    visibility_factors = scratch.floats[0, :count]
    if air.fog_extinction > 0 and air.visibility_spread > 0:
        draws = RayDraws(job.receiver.key, chunk.start, chunk.bits)
        draw_factors(air.quantiles.trials, draws, air.visibility_spread, visibility_factors, scratch.ints[0])
    else:
        visibility_factors[:] = 1
    fill_extinction(air, chunk, visibility_factors, scratch.ints[0])


@inline
def _gather_candidates(job: Job, chunk: Chunk, scratch: Scratch) -> None:
    """One candidate for each layer of hits, then the fog's and a particle's if the weather has them."""
    hits = job.hits
    air = job.air
    start = chunk.start
    end = start + len(chunk.bits)
    layers = len(hits.range)
    for layer in range(layers):
        surfaces = Surfaces(
            layer,
            hits.range[layer, start:end],
            hits.cos_incidence[layer, start:end],
            hits.share[layer, start:end],
            hits.material[layer, start:end],
            job.surfaces,
        )
        add_surfaces(air, job.receiver, chunk, surfaces, scratch.floats, scratch.candidates)
    merge_close(scratch.candidates, layers, end - start)
    slot = layers
    if air.fog_signal > 0:
        add_fog(air, job.receiver, chunk, slot, scratch.floats, scratch.candidates)
        slot += 1
    if air.particles.expected > 0:
        add_particles(air, job.receiver, chunk, slot, scratch.candidates)


@inline
def _clear_air(candidates: Candidates, layers: int, soft: bool, strongest: Array, probability: Array) -> None:
    """Each ray's strongest signal in clear air, and the chance of detecting it."""
    strongest[:] = 0
    for layer in range(layers):
        clear = candidates.clear_signal[layer]
        for i in range(len(strongest)):
            strongest[i] = max(strongest[i], clear[i])
    for i in range(len(strongest)):
        probability[i] = detection_probability(strongest[i], soft)


@inline
def _draw_thresholds(
    receiver: Receiver, bits: Array, probability: Array, loss: Array, thresholds: Array
) -> None:
    """One threshold serves every echo and any weather, so a ray that clear air loses is lost in fog too."""
    for i in range(len(thresholds)):
        draw = (f32(np.int32(quantile(bits[i], 0))) + f32(0.5)) * f32(1 / QUANTILES)
        # A recorded point drew a threshold that let its surface through in clear air.
        draw *= probability[i] if receiver.recorded else f32(1)
        threshold = draw / (f32(1) - draw) if receiver.soft else f32(1)
        blocked = loss[i] > Loss.OPEN_SKY.value
        thresholds[i] = f32(np.inf) if blocked else threshold


@inline
def _take(candidate: int, chosen: Array, values: Array, missing: Any, out: Array) -> None:
    """Copy a candidate's values where it was chosen. Unlike a look-up by `chosen`, this vectorises.

    The values are read before the choice is made, or the compiler would make the loads branches.
    """
    number = np.int32(candidate)
    if candidate == 0:
        for i in range(len(out)):
            value = values[i]
            out[i] = value if chosen[i] == number else missing
    else:
        for i in range(len(out)):
            value = values[i]
            before = out[i]
            out[i] = value if chosen[i] == number else before


@inline
def _report(job: Job, echo: int, start: int, chosen: Array, scratch: Scratch) -> None:
    """Write the chosen candidates as the scan's first or second echo, as the sensor measures them."""
    candidates = scratch.candidates
    noisy = job.receiver.noisy
    end = start + len(chosen)
    ranges = job.echoes.range[echo, start:end]
    intensities = job.echoes.intensity[echo, start:end]
    sources = job.echoes.source[echo, start:end]
    signals = scratch.floats[0, : len(chosen)]
    for k in range(len(candidates.range)):
        _take(k, chosen, candidates.range[k], f32(np.inf), ranges)
        _take(k, chosen, candidates.reflectance[k], f32(0), intensities)
        _take(k, chosen, candidates.source[k], np.int8(0), sources)
        if noisy:
            _take(k, chosen, candidates.signal[k], f32(1), signals)
    calibrate_intensities(intensities)
    if noisy:
        add_noise(job.receiver, ranges, signals, scratch.floats[NORMALS])


@inline
def _explain_losses(
    layers: int, first: Array, second: Array, thresholds: Array, clear: Array, loss: Array
) -> None:
    """Say why a ray reports no surface: clear air would have lost it too, or the weather did."""
    for i in range(len(loss)):
        # As unsigned, the -1 of no echo is beyond the layers, as clutter is.
        reports_surface = (np.uint32(first[i]) < np.uint32(layers)) | (
            np.uint32(second[i]) < np.uint32(layers)
        )
        seen_in_clear_air = detection_odds(clear[i]) >= thresholds[i]
        faded = np.uint8(Loss.WEATHER.value) if seen_in_clear_air else np.uint8(Loss.OUT_OF_RANGE.value)
        before = loss[i]
        reason = faded if before == Loss.NONE.value else before
        loss[i] = np.uint8(Loss.NONE.value) if reports_surface else reason


@inline
def _detect(job: Job, chunk: Chunk, scratch: Scratch) -> None:
    """Let the candidates compete, and write the chunk's results."""
    receiver = job.receiver
    candidates = scratch.candidates
    layers = len(job.hits.range)
    count = len(chunk.bits)
    probability = job.clear_probability[chunk.start : chunk.start + count]
    loss = job.loss[chunk.start : chunk.start + count]
    best_scores = scratch.floats[0, :count]  # only within `choose`, so `_report` may use this row too
    strongest_clear = scratch.floats[1, :count]
    thresholds = scratch.floats[2, :count]
    none = scratch.ints[0, :count]
    first = scratch.ints[1, :count]
    second = scratch.ints[2, :count]
    none[:] = np.int32(-1)
    second[:] = np.int32(-1)

    _clear_air(candidates, layers, receiver.soft, strongest_clear, probability)
    _draw_thresholds(receiver, chunk.bits, probability, loss, thresholds)
    choose(
        candidates,
        thresholds,
        STRONGEST if receiver.mode == DUAL else receiver.mode,
        none,
        best_scores,
        first,
    )
    _report(job, 0, chunk.start, first, scratch)
    if receiver.mode == DUAL:  # the second echo is the last one or, if that is the strongest, the runner-up
        last = scratch.ints[3, :count]
        choose(candidates, thresholds, LAST, none, best_scores, last)
        choose(candidates, thresholds, STRONGEST, first, best_scores, second)
        for i in range(count):
            second[i] = second[i] if last[i] == first[i] else last[i]
        _draw(job, chunk, SECOND_ECHO, scratch.floats[NORMALS])
        _report(job, 1, chunk.start, second, scratch)
    _explain_losses(layers, first, second, thresholds, strongest_clear, loss)


@inline
def measure_chunk(job: Job, start: int, end: int, scratch: Scratch) -> None:
    """Fill the job's results for the rays from `start` to `end`."""
    count = end - start
    chunk = Chunk(
        start,
        job.directions[3 * start : 3 * end],
        job.hits.range[0, start:end],
        scratch.bits[:count],
        scratch.floats[EXTINCTION, :count],
        scratch.floats[NEAR_DENSITY, :count],
    )
    _draw(job, chunk, 0, scratch.floats[NORMALS])
    _find_extinction(job, chunk, scratch)
    _gather_candidates(job, chunk, scratch)
    _detect(job, chunk, scratch)


@inline
def candidate_count(job: Job) -> int:
    return len(job.hits.range) + int(job.air.fog_signal > 0) + int(job.air.particles.expected > 0)


@kernel
def measure(job: Job, worker: int, workers: int) -> None:
    """Measure one worker's part of the rays."""
    shape = candidate_count(job), CHUNK
    candidates = Candidates(
        range=np.zeros(shape, f32),
        signal=np.zeros(shape, f32),
        clear_signal=np.zeros(shape, f32),
        reflectance=np.zeros(shape, f32),
        source=np.zeros(shape, np.int8),
    )
    scratch = Scratch(
        candidates=candidates,
        floats=np.empty((FLOAT_ROWS, CHUNK), f32),
        ints=np.empty((INT_ROWS, CHUNK), np.int32),
        bits=np.empty(CHUNK, np.uint64),
    )
    count = len(job.loss)
    for start in range(worker * CHUNK, count, workers * CHUNK):
        measure_chunk(job, start, min(start + CHUNK, count), scratch)
