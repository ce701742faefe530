"""`lidar-sim run`: the whole simulator, offline."""

import itertools
import logging
import signal
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.cli.shared import Config, Overwrite, given, progress_bar, with_settings
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.formats.output import Output
from lidar_sim_ros.formats.point_types import OutputSettings
from lidar_sim_ros.formats.sweep import Sweep
from lidar_sim_ros.options import (
    FrameSettings,
    MaterialSettings,
    SceneSettings,
    SensorSettings,
    refuse_unused,
    with_config,
)
from lidar_sim_ros.poses import velocities
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.raycast.raycaster import Raycaster
from lidar_sim_ros.raydrop.options import RayDropSettings
from lidar_sim_ros.raydrop.stage import RayDrop
from lidar_sim_ros.scan import Scan
from lidar_sim_ros.scene.motion import Trajectory
from lidar_sim_ros.sensor.sensor import Sensor
from lidar_sim_ros.simulator import Simulator

BAG_FRAMES, MAX_FRAMES = 100, 1_000_000
START_NS = 10**9  # to ROS a stamp of zero means "the latest"
INTERRUPTED = 130


@with_settings(
    SceneSettings,
    MaterialSettings,
    SensorSettings,
    Optics,
    Weather,
    Physics,
    RayDropSettings,
    OutputSettings,
    FrameSettings,
)
def run(
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", help="A .pcd, .ply, .bin, .npz or .png file; with no suffix, a rosbag2 folder."
        ),
    ],
    frames: Annotated[
        int | None, typer.Option(help=f"Scans to make.  [default: {BAG_FRAMES} for a bag, else 1]")
    ] = None,
    ideal: Annotated[
        bool, typer.Option("--ideal", help="Geometry alone: no weather, noise or ray-drop.")
    ] = False,
    config: Config = "",
    overwrite: Overwrite = False,
    **values: Any,
) -> None:
    """Simulate scans and write them to a bag, cloud files or a picture."""
    if ideal:
        refuse_unused(given(values), (Optics, Weather, Physics, RayDropSettings), "--ideal is geometry alone")
    values = with_config(config, given(values))
    place, options, names = (
        SceneSettings.pick(values),
        SensorSettings.pick(values),
        FrameSettings.pick(values),
    )
    weather, physics, dropping = Weather.pick(values), Physics.pick(values), RayDropSettings.pick(values)
    optics, layout = Optics.pick(values), OutputSettings.pick(values)
    frames = (1 if output.suffix else BAG_FRAMES) if frames is None else frames
    if not 1 <= frames <= MAX_FRAMES:
        raise InputError(f"frames must be from 1 to {MAX_FRAMES:,}, not {frames}")
    target, sensor = Output(output, frames, overwrite=overwrite), Sensor.named(options.sensor)
    scene, trajectory = place.load(MaterialSettings.pick(values).load())
    simulate: Callable[..., Scan]
    if ideal:
        simulate = Raycaster(scene, sensor, threads=options.threads).cast
    else:
        ray_drop = RayDrop.from_settings(dropping) or False
        simulate = Simulator(
            scene,
            sensor,
            weather=weather,
            physics=physics,
            optics=optics,
            ray_drop=ray_drop,
            seed=options.seed,
            threads=options.threads,
        ).scan

    sweeps = _Interruptible(
        _sweeps(simulate, trajectory, sensor.datasheet.period), frames, keep=not target.replaces
    )
    target.write(sweeps, layout, scene, names.world_frame, names.sensor_frame)
    if not sweeps.points:
        logging.getLogger(__name__).warning(
            "no ray returned: check the pose, the weather, and that the scene is in metres"
        )
    written = target.paths[: sweeps.done]
    where = f"{written[0]} to {written[-1].name}" if len(written) > 1 else output
    typer.echo(f"{where}: {sweeps.done} scan{'s' * (sweeps.done != 1)}, {sweeps.points:,} points")
    if sweeps.done < frames:
        raise typer.Exit(INTERRUPTED)


def _sweeps(simulate: Callable[..., Scan], trajectory: Trajectory, period: float) -> Iterator[Sweep]:
    end, step = trajectory(0), round(period * 1e9)
    for frame in itertools.count():
        start, end = end, trajectory((frame + 1) * period)
        velocity, spin = velocities(start, end, period)
        scan = simulate(start, velocity=velocity, angular_velocity=spin, frame=frame)
        yield Sweep(scan, START_NS + frame * step, START_NS + (frame + 1) * step, start, end)


class _Interruptible:
    """The first `frames` sweeps, with a progress bar. If `keep`, Ctrl-C ends them early and whole."""

    def __init__(self, sweeps: Iterator[Sweep], frames: int, *, keep: bool) -> None:
        self.sweeps, self.frames, self.keep, self.done, self.points = sweeps, frames, keep, 0, 0

    def __iter__(self) -> Iterator[Sweep]:
        previous = signal.getsignal(signal.SIGINT)
        try:
            with progress_bar(disable=self.frames == 1) as progress:
                task = progress.add_task("Scanning", total=self.frames)
                while self.done < self.frames:
                    sweep = next(self.sweeps)
                    if self.keep:
                        signal.signal(signal.SIGINT, self._stop)
                    self.done += 1
                    self.points += int(np.count_nonzero(np.isfinite(sweep.scan.echoes.range)))
                    progress.advance(task)
                    yield sweep
        finally:
            signal.signal(signal.SIGINT, previous)

    def _stop(self, *_: Any) -> None:
        self.frames = 0
