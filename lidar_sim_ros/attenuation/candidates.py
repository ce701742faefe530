"""Every echo that a run of rays could report, with its power: surfaces, fog, and drops or flakes.

Each step is a short loop over the run, so that the compiler can vectorise those without look-ups.
"""

import math
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.attenuation.fog import SHELLS, bearing_of, shell_of
from lidar_sim_ros.attenuation.link_budget import decay
from lidar_sim_ros.attenuation.particles import Particles
from lidar_sim_ros.attenuation.receiver import SEPARATION, Candidates, Receiver
from lidar_sim_ros.attenuation.surfaces import (
    GLOSS,
    LEVEL,
    REFLECTANCE,
    ROUGHNESS,
    WETS,
    WIDENING,
    apparent_reflectance,
    water_film,
)
from lidar_sim_ros.attenuation.visibility import Trials
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline
from lidar_sim_ros.compute.randomness import quantile, random_bits, uniform
from lidar_sim_ros.core.scan import FOG, Hits

f32 = np.float32
FAR = f32(1e5)  # metres; stands in for infinity
BACKSCATTER_SHELL = 3  # of the fog's density: about 3 m out


class Quantiles(NamedTuple):
    """Equally likely values. As arguments, they stay out of a card's small constant memory."""

    normal: Array
    jitter: Array
    fluctuation: Array
    trials: Trials


class Air(NamedTuple):
    fog: f32  # extinction per metre at the mean visibility
    spread: f32
    density: Array  # from `fog_density`, flat; empty if the fog is even
    fog_range: f32
    fog_signal: f32  # 0 for no backscatter
    precipitation: f32  # extinction per metre
    particles: Particles
    water: f32
    down: tuple[f32, f32, f32]  # in the sensor's frame
    clutter_key: np.uint64
    draws: Quantiles


@inline
def extinction_along(
    air: Air,
    directions: Array,
    ranges: Array,
    factors: Array,
    extinction: Array,
    near_density: Array,
    ints: Array,
) -> None:
    """Each ray's mean extinction up to its first surface, and the fog's density where it backscatters.

    `directions` is flat. `factors` scale each ray's visibility. `ints` is scratch.
    """
    fog, precipitation, density = air.fog, air.precipitation, air.density
    if density.size:
        for i in range(len(ranges)):
            ints[i] = bearing_of(directions[3 * i], directions[3 * i + 1]) * SHELLS << 8 | shell_of(ranges[i])
        for i in range(len(ranges)):
            row, shell = np.uint32(ints[i] >> 8), np.uint32(ints[i] & 255)
            extinction[i], near_density[i] = density[row + shell], density[row + np.uint32(BACKSCATTER_SHELL)]
    else:
        extinction[:], near_density[:] = 1, 1
    for i in range(len(ranges)):
        extinction[i] = precipitation + fog * extinction[i] / factors[i]


@inline
def add_surfaces(
    hits: Hits,
    layer: int,
    start: int,
    directions: Array,
    table: Array,
    air: Air,
    receiver: Receiver,
    extinction: Array,
    out: Candidates,
) -> None:
    end, link = start + len(extinction), receiver.link
    metres, cosines = hits.range[layer, start:end], hits.cos_incidence[layer, start:end]
    materials, shares = hits.material[layer, start:end], hits.share[layer, start:end]
    ranges, signal, clear, seen = out.range[layer], out.signal[layer], out.clear[layer], out.seen[layer]
    out.source[layer] = layer
    if receiver.apparent:
        for i in range(len(metres)):
            seen[i] = shares[i]
    else:
        for i in range(len(metres)):  # the outputs serve as scratch, so that the next loop has no look-up
            m = materials[i]
            seen[i], ranges[i], clear[i], signal[i] = (
                table[m, REFLECTANCE],
                table[m, ROUGHNESS],
                table[m, GLOSS],
                table[m, WIDENING],
            )
        for i in range(len(metres)):
            seen[i] = shares[i] * apparent_reflectance(seen[i], ranges[i], clear[i], signal[i], cosines[i])
    for i in range(len(metres)):
        r = ranges[i] = min(metres[i], FAR)
        constant = link.constant if (r >= receiver.min_range) & (r < FAR) else f32(0)
        clear[i] = constant * seen[i] * decay(f32(2) * link.extinction * r) / (r * r)
    if link.exponent != 2:
        for i in range(len(metres)):
            clear[i] *= ranges[i] ** (f32(2) - link.exponent)
    if receiver.detected:
        for i in range(len(metres)):
            clear[i] = max(clear[i], f32(1))

    for i in range(len(metres)):  # `signal` holds the share that the weather leaves
        signal[i] = decay(f32(2) * extinction[i] * ranges[i])
    if air.water > 0:
        for i in range(len(metres)):
            level = (
                directions[3 * i] * air.down[0]
                + directions[3 * i + 1] * air.down[1]
                + directions[3 * i + 2] * air.down[2]
            )
            if table[materials[i], WETS] > 0 and level > 0 and abs(cosines[i] - level) < LEVEL:
                signal[i] *= f32(1) + air.water * (water_film(seen[i], cosines[i]) - f32(1))
    for i in range(len(metres)):
        seen[i] *= signal[i]
        signal[i] *= clear[i]


@inline
def _in_front(metres: f32, surface: f32, receiver: Receiver) -> np.bool_:
    return (metres >= receiver.min_range) & (metres < min(surface - SEPARATION, receiver.max_range))


@inline
def _finish_clutter(receiver: Receiver, slot: int, count: int, out: Candidates) -> None:
    ranges, signal, seen = out.range[slot], out.signal[slot], out.seen[slot]
    for i in range(count):
        seen[i] = signal[i] * ranges[i] * ranges[i] * (f32(1) / receiver.link.constant)


@inline
def add_fog(
    air: Air,
    receiver: Receiver,
    bits: Array,
    surfaces: Array,
    near_density: Array,
    slot: int,
    out: Candidates,
) -> None:
    ranges, signal = out.range[slot], out.signal[slot]
    out.source[slot] = FOG
    for i in range(len(surfaces)):
        ranges[i], signal[i] = (
            air.draws.jitter[quantile(bits[i], 2)],
            air.draws.fluctuation[quantile(bits[i], 2)],
        )
    for i in range(len(surfaces)):
        r, strength = ranges[i] + air.fog_range, signal[i] * air.fog_signal * near_density[i]
        ranges[i], signal[i] = r, strength if _in_front(r, surfaces[i], receiver) else f32(0)
    _finish_clutter(receiver, slot, len(surfaces), out)


@inline
def add_particles(
    air: Air, receiver: Receiver, start: int, surfaces: Array, slot: int, out: Candidates
) -> None:
    """The brightest drop or flake in front of each surface."""
    expected, at_range, with_signal, of_source = air.particles
    ranges, signal, source, none = (
        out.range[slot],
        out.signal[slot],
        out.source[slot],
        f32(math.exp(-expected)),
    )
    ranges[:], signal[:] = 0, 0
    for i in range(len(surfaces)):
        draw, product = 1, uniform(random_bits(air.clutter_key, start + i, 1))
        while product > none:  # Knuth's Poisson count
            draw += 1
            bits = random_bits(air.clutter_key, start + i, draw)
            k, product = quantile(bits, 0), product * uniform(bits)
            if with_signal[k] > signal[i] and _in_front(at_range[k], surfaces[i], receiver):
                ranges[i], signal[i], source[i] = at_range[k], with_signal[k], of_source[k]
    _finish_clutter(receiver, slot, len(surfaces), out)
