"""The second stage: which surfaces the sensor detects, and what it measures of them."""

from dataclasses import replace

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.attenuation.echo import Air, Receiver, apparent_reflectance, echo
from lidar_sim_ros.attenuation.link_budget import LinkBudget
from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.kernels import in_parallel, kernel
from lidar_sim_ros.randomness import Stream, stream_key
from lidar_sim_ros.scan import Echoes, Hits, Loss, Scan
from lidar_sim_ros.sensor.datasheet import Datasheet

f32 = np.float32
CHUNK = 4096  # rays; threads take chunks in turn, since the sky costs nothing


def attenuate(
    scan: Scan, datasheet: Datasheet, weather: Weather, physics: Physics, *, seed: int = 0, threads: int = 0
) -> Scan:
    """Turn an ideal scan into a measured one, with one echo a ray from its nearest surface."""
    air = Air(
        f32(weather.fog_extinction(datasheet.wavelength_nm)),
        f32(weather.visibility_spread),
        f32(weather.precipitation_extinction()),
        stream_key(seed, scan.frame, Stream.VISIBILITY),
    )
    receiver = Receiver(
        LinkBudget._make(map(f32, LinkBudget.calibrate(*datasheet.reach))),
        physics.detection == "soft",
        physics.range_noise,
        f32(datasheet.noise_floor**2),
        f32(datasheet.noise_at_limit**2),
        f32(datasheet.range_step),
        f32(datasheet.min_range),
        f32(datasheet.max_range),
        stream_key(seed, scan.frame, Stream.DETECTION),
    )
    rays, surfaces = len(scan.rays), physics.surfaces()
    if scan.hits.material.max() >= len(surfaces):
        raise InputError(
            f"the scan has material {scan.hits.material.max()}, which this release does not know"
        )
    echoes = Echoes(np.empty((1, rays), f32), np.empty((1, rays), f32))
    chance, loss = np.empty(rays, f32), scan.loss.copy()
    in_parallel(
        lambda *share: _attenuate(scan.hits, surfaces, air, receiver, *share, echoes, chance, loss), threads
    )
    return replace(scan, echoes=echoes, clear_probability=chance, loss=loss)


@kernel
def _attenuate(
    hits: Hits,
    surfaces: Array,
    air: Air,
    receiver: Receiver,
    share: int,
    shares: int,
    echoes: Echoes,
    chance: Array,
    loss: Array,
) -> None:
    distances, cosines, materials = hits.range[0], hits.cos_incidence[0], hits.material[0]
    ranges, intensities = echoes.range[0], echoes.intensity[0]
    for start in range(share * CHUNK, len(loss), shares * CHUNK):
        for i in range(start, min(start + CHUNK, len(loss))):
            if loss[i] != Loss.NONE.value:
                ranges[i], intensities[i], chance[i] = np.inf, 0, 0
                continue
            reflectance = apparent_reflectance(
                surfaces[materials[i], 0], surfaces[materials[i], 1], cosines[i]
            )
            ranges[i], intensities[i], chance[i], loss[i] = echo(air, receiver, i, distances[i], reflectance)
