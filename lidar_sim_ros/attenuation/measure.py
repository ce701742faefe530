"""The stage's kernel: gather each ray's echoes, let them compete, and report the winners."""

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.attenuation.candidates import Air, add_fog, add_particles, add_surfaces, extinction_along
from lidar_sim_ros.attenuation.receiver import (
    DUAL,
    LAST,
    STRONGEST,
    THRESHOLDS,
    Candidates,
    Receiver,
    add_noise,
    choose,
    detection_probability,
    merge_close,
)
from lidar_sim_ros.intensity import calibrated_intensity
from lidar_sim_ros.kernels import inline, kernel
from lidar_sim_ros.randomness import NORMAL, quantile, random_bits
from lidar_sim_ros.scan import Echoes, Hits, Loss

f32 = np.float32
RUN = 2048  # rays whose working arrays stay in the cache; threads take runs in turn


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
def _draw(key: np.uint64, start: int, bits: Array) -> None:
    """One hash a ray gives five table indices: threshold, two noises, and the fog's range and strength."""
    for i in range(len(bits)):
        bits[i] = random_bits(key, start + i, 0)


@inline
def _thresholds(
    receiver: Receiver, bits: Array, clear: Array, chance: Array, loss: Array, draws: Array
) -> None:
    """One threshold serves every echo and any weather, so a ray that clear air loses is lost in fog too."""
    if not receiver.soft:
        draws[:] = 1
    elif receiver.detected:  # only thresholds that let the surface through in clear air
        for i in range(len(draws)):
            draws[i] = min(THRESHOLDS[np.uint32(f32(quantile(bits[i], 0)) * chance[i])], clear[i])
    else:
        for i in range(len(draws)):
            draws[i] = THRESHOLDS[quantile(bits[i], 0)]
    for i in range(len(draws)):
        threshold = draws[i]
        draws[i] = threshold if loss[i] <= Loss.OPEN_SKY.value else f32(np.inf)  # the beam is blocked


@inline
def _report(
    receiver: Receiver,
    echoes: Candidates,
    chosen: Array,
    bits: Array,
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
    for i in range(len(chosen)):
        k, found = np.uint32(max(chosen[i], 0)), chosen[i] >= 0
        metres, signal, seen, source = (
            echoes.range[k, i],
            echoes.signal[k, i],
            echoes.seen[k, i],
            echoes.source[k, i],
        )
        ranges[i], signals[i], sources[i] = metres if found else f32(np.inf), signal, source
        intensities[i], normals[i] = (
            calibrated_intensity(seen if found else f32(0)),
            NORMAL[quantile(bits[i], 1 + echo)],
        )
    if receiver.noisy:
        add_noise(receiver, ranges, signals, normals)


@inline
def _explain(layers: int, first: Array, second: Array, thresholds: Array, clear: Array, loss: Array) -> None:
    for i in range(len(loss)):
        surface = (np.uint32(first[i]) < np.uint32(layers)) | (np.uint32(second[i]) < np.uint32(layers))
        faded = (
            np.uint8(Loss.WEATHER.value) if clear[i] >= thresholds[i] else np.uint8(Loss.OUT_OF_RANGE.value)
        )
        before = loss[i]
        reason = faded if before == Loss.NONE.value else before
        loss[i] = np.uint8(Loss.NONE.value) if surface else reason


@kernel
def measure(
    hits: Hits,
    all_directions: Array,
    table: Array,
    air: Air,
    receiver: Receiver,
    share: int,
    shares: int,
    out: Echoes,
    all_chances: Array,
    all_losses: Array,
) -> None:
    """`all_losses` comes in with the ideal scan's."""
    layers, foggy, falling = len(hits.range), air.fog_signal > 0, air.particles.expected > 0
    size = layers + foggy + falling, RUN
    echoes = Candidates(
        np.zeros(size, f32),
        np.zeros(size, f32),
        np.zeros(size, f32),
        np.zeros(size, f32),
        np.zeros(size, np.int8),
    )
    floats, ints = np.empty((5, RUN), f32), np.full((4, RUN), -1, np.int32)
    all_bits = np.empty(RUN, np.uint64)
    for start in range(share * RUN, len(all_losses), shares * RUN):
        end = min(start + RUN, len(all_losses))
        n, directions, surfaces = end - start, all_directions[start:end], hits.range[0, start:end]
        chance, loss, bits = all_chances[start:end], all_losses[start:end], all_bits[:n]
        extinction, near_density, thresholds, normals, spare = (
            floats[0, :n],
            floats[1, :n],
            floats[2, :n],
            floats[3, :n],
            floats[4, :n],
        )
        nothing, first, second, last = ints[0, :n], ints[1, :n], ints[2, :n], ints[3, :n]

        _draw(receiver.key, start, bits)
        extinction_along(air, start, directions, surfaces, extinction, near_density, spare, last)
        for layer in range(layers):
            add_surfaces(hits, layer, start, directions, table, air, receiver, extinction, echoes)
        merge_close(echoes, layers, n)
        if foggy:
            add_fog(air, receiver, bits, surfaces, near_density, layers, echoes)
        if falling:
            add_particles(air, receiver, start, surfaces, layers + foggy, echoes)

        clear, mode = extinction, receiver.mode
        _clear_air(echoes, layers, receiver.soft, clear, chance)
        _thresholds(receiver, bits, clear, chance, loss, thresholds)
        choose(echoes, thresholds, STRONGEST if mode == DUAL else mode, nothing, spare, first)
        _report(receiver, echoes, first, bits, spare, normals, out, 0, start)
        if mode == DUAL:
            choose(echoes, thresholds, LAST, nothing, spare, last)
            choose(echoes, thresholds, STRONGEST, first, spare, second)
            for i in range(n):
                second[i] = second[i] if last[i] == first[i] else last[i]
            _report(receiver, echoes, second, bits, spare, normals, out, 1, start)
        _explain(layers, first, second, thresholds, clear, loss)
