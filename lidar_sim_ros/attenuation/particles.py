"""Echoes of single drops and flakes, after Kilic et al. 2021.

A beam holds a thousand drops, but few are near and large enough to be seen. Those form a Poisson process
along the ray, which is tabulated once for a weather and a sensor.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.attenuation.link_budget import LinkBudget
from lidar_sim_ros.attenuation.weather import TRACE, Sizes, Weather
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.randomness import GOLDEN, QUANTILES
from lidar_sim_ros.core.scan import RAIN, SNOW

DROP_REFLECTANCE = (0.328 / 2.328) ** 2  # Fresnel's, head on
FLAKE_REFLECTANCE = {False: 0.8, True: 0.08}  # by whether the laser is beyond 1200 nm, where ice absorbs
FAINTEST = 0.25  # a signal that the soft rule detects once in 4,000 times
NEAREST, SMALLEST = 1.5, 0.05  # metres from the sensor, and millimetres across
# Linnhoff et al. measured a VLP-16's chance of clutter for a ray, per mm/h. It sets the share of
# particles that glint towards the sensor; the sizes alone would give twenty times as much.
MEASURED_CLUTTER = {RAIN: 1.69e-4, SNOW: 0.01569}


class Beam(NamedTuple):
    constant: float  # the link budget's, times the gain for airborne echoes
    divergence: float  # radians
    long_wave: bool = False


MEASURED_BEAM = Beam(LinkBudget.calibrate(50, 120).constant, (3e-3 * 1.5e-3) ** 0.5)


class Particles(NamedTuple):
    """The expected number on an endless ray, and QUANTILES equally likely ones."""

    expected: np.float32
    range: Array
    signal: Array
    source: Array


def tabulate(
    sizes: Sizes, reflectance: float, extinction: float, beam: Beam, count: int = QUANTILES
) -> tuple[float, Array, Array]:
    """The expected number of particles brighter than FAINTEST, and the range and signal of `count`."""

    def width_and_signal(metres: Array) -> tuple[Array, Array, Array]:
        width, filled = (
            1000 * beam.divergence * metres,
            beam.constant * reflectance * np.exp(-2 * extinction * metres) / metres**2,
        )
        return width, filled, np.maximum(width * np.sqrt(FAINTEST / np.maximum(filled, 1e-30)), SMALLEST)

    edges = np.geomspace(NEAREST, 150, 600)
    width, filled, least = width_and_signal((edges[1:] + edges[:-1]) / 2)
    volume = np.pi / 4 * (width / 1000) ** 2 * np.diff(edges)
    total = np.r_[
        0, np.cumsum(volume * sizes.number / sizes.slope * np.exp(-sizes.slope * least) * (filled > FAINTEST))
    ]
    rank = np.arange(count) + 0.5
    metres = np.interp(rank / max(count, 1) * total[-1], total, edges)
    width, filled, least = width_and_signal(metres)
    diameter = least - np.log(rank * GOLDEN % 1) / sizes.slope
    return float(total[-1]), metres, filled * np.minimum(1, (diameter / width) ** 2)


@lru_cache(maxsize=16)
def particles_in(weather: Weather, extinction: float, beam: Beam) -> Particles:
    kinds = []
    for source, rate, sizes_of in ((RAIN, weather.rain, weather.drops), (SNOW, weather.snow, weather.flakes)):
        if rate > TRACE:
            sizes = sizes_of()
            own, measured = (
                DROP_REFLECTANCE if source == RAIN else FLAKE_REFLECTANCE[b.long_wave]
                for b in (beam, MEASURED_BEAM)
            )
            number, _, signal = tabulate(sizes, measured, sizes.extinction(), MEASURED_BEAM)
            glinting = min(1, MEASURED_CLUTTER[source] * rate / max(number * (signal >= 1).mean(), 1e-30))
            kinds.append((glinting * tabulate(sizes, own, extinction, beam, 0)[0], source, sizes, own))
    expected, columns = sum(kind[0] for kind in kinds), [np.zeros((3, QUANTILES))]
    for number, source, sizes, own in kinds if expected else ():
        _, metres, signal = tabulate(
            sizes, own, extinction, beam, int(np.ceil(QUANTILES * number / expected))
        )
        columns.insert(0, np.array([metres, signal, np.full(len(metres), source)]))
    metres, signal, source = np.hstack(columns)[:, :QUANTILES]
    return Particles(
        np.float32(expected), metres.astype(np.float32), signal.astype(np.float32), source.astype(np.int8)
    )
