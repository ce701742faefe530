"""The second stage: which echoes the sensor detects, and what it measures of them."""

import math
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from lidar_sim_ros.attenuation.candidates import Air, Quantiles
from lidar_sim_ros.attenuation.fog import FLUCTUATION, JITTER, fog_density, fog_echo
from lidar_sim_ros.attenuation.link_budget import LinkBudget
from lidar_sim_ros.attenuation.measure import Job, measure
from lidar_sim_ros.attenuation.particles import Beam, particles_in
from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.receiver import DUAL, MODES, Receiver
from lidar_sim_ros.attenuation.surfaces import LONG_WAVE_NM, MEASURED, surface_table
from lidar_sim_ros.attenuation.visibility import TRIALS
from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.compute.device import Gpu
from lidar_sim_ros.compute.kernels import in_parallel
from lidar_sim_ros.compute.randomness import NORMAL, Stream, stream_key
from lidar_sim_ros.core.scan import Scan, empty_echoes
from lidar_sim_ros.scene.materials import MATERIALS, MaterialTable
from lidar_sim_ros.sensor.datasheet import Datasheet

f32 = np.float32
HDL64E_CONSTANT, HDL64E_GAIN = LinkBudget.calibrate(50, 120).constant, 0.01
_CLEAR, _EVEN = Weather(), np.empty(0, f32)
Origin = Literal["raycaster", "ideal", "recorded"]


def attenuate(
    scan: Scan,
    datasheet: Datasheet,
    weather: Weather,
    physics: Physics,
    *,
    materials: MaterialTable = MATERIALS,
    origin: Origin = "raycaster",
    seed: int = 0,
    fog_seed: int | None = None,
    threads: int = 0,
) -> Scan:
    """Turn an ideal scan into a measured one.

    Somebody else's cloud has apparent reflectances in `hits.share`. If it was recorded, its points were
    detected in clear air and have their noise already. `fog_seed` shapes the fog's patches, which all
    sensors in one world share; unset, it is `seed`.
    """
    if origin == "recorded" and weather.is_clear:
        return scan
    link, recorded = LinkBudget.calibrate(*datasheet.reach), origin == "recorded"
    receiver = Receiver(
        LinkBudget._make(map(f32, link)),
        MODES[physics.return_mode],
        physics.detection == "soft",
        physics.range_noise and not recorded,
        recorded,
        origin != "raycaster",
        f32(datasheet.noise_floor**2),
        f32(datasheet.noise_at_limit**2),
        f32(datasheet.range_step),
        f32(datasheet.min_range if origin == "raycaster" else 0),
        f32(datasheet.max_range if origin == "raycaster" else np.inf),
        stream_key(seed, scan.frame, Stream.DETECTION),
    )
    table = MEASURED
    if origin == "raycaster":
        materials.check(scan.hits.material)
        table = surface_table(materials, physics.reflectances, datasheet.wavelength_nm)
    air = _air(scan, datasheet, link, weather, physics.clutter, seed, seed if fog_seed is None else fog_seed)
    device, count = scan.device, len(scan.rays)
    results = (
        empty_echoes(1 + (receiver.mode == DUAL), count, device),
        device.xp.empty(count, f32),
        scan.loss.copy(),
    )
    job = Job(scan.hits, scan.rays.flat[1], table, air, receiver, *results)
    if isinstance(device, Gpu):
        from lidar_sim_ros.attenuation.gpu_measure import measure_ray  # needs numba-cuda

        device.launch(measure_ray, count, job)
    else:
        in_parallel(partial(measure, job), threads)
    return replace(
        scan,
        echoes=job.echoes,
        clear_probability=job.chances,
        loss=job.losses,
        return_mode=physics.return_mode,
    )


def _air(
    scan: Scan,
    datasheet: Datasheet,
    link: LinkBudget,
    weather: Weather,
    clutter: bool,
    seed: int,
    fog_seed: int,
) -> Air:
    fog, precipitation = weather.fog_extinction(datasheet.wavelength_nm), weather.precipitation_extinction()
    # A more sensitive receiver is better shielded from the air before it, or haze would blind it.
    gain = (
        HDL64E_GAIN * HDL64E_CONSTANT / link.constant
        if datasheet.backscatter_gain is None
        else datasheet.backscatter_gain
    )
    fog_range, fog_signal = fog_echo(fog) if fog and clutter else (0, 0)
    beam = Beam(
        gain / HDL64E_GAIN * link.constant,
        math.sqrt(math.prod(datasheet.divergence_mrad)) / 1000,
        datasheet.wavelength_nm > LONG_WAVE_NM,
    )
    seconds, patchy = scan.frame * datasheet.period, fog and weather.patchiness
    x, y, z = -scan.pose[2, :3].astype(f32)
    return Air(
        f32(fog),
        f32(weather.visibility_spread),
        fog_density(scan.pose, seconds, weather.wind, weather.patchiness, fog_seed).ravel()
        if patchy
        else _EVEN,
        f32(fog_range),
        f32(gain * link.constant * fog_signal),
        f32(precipitation),
        particles_in(weather if clutter else _CLEAR, fog + precipitation, beam),
        f32(weather.ground_water),
        (x, y, z),
        stream_key(seed, scan.frame, Stream.CLUTTER),
        Quantiles(NORMAL, JITTER, FLUCTUATION, TRIALS),
    )
