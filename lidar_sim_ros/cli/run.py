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
from lidar_sim_ros.cli.shared import ENDINGS, Config, Overwrite, given, progress_bar, with_settings
from lidar_sim_ros.core.device_settings import DeviceSettings
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.frames import EdgeSettings, FrameSettings
from lidar_sim_ros.core.poses import velocities
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.io.clouds.point_types import ExtraSettings, OutputSettings
from lidar_sim_ros.io.clouds.sweep import Run, Sweep
from lidar_sim_ros.io.messages.timetable import first_stamp
from lidar_sim_ros.io.output import SUFFIXES, Output, UdpOutput
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.raycast.raycaster import Raycaster
from lidar_sim_ros.raydrop.options import RayDropSettings
from lidar_sim_ros.raydrop.stage import RayDrop
from lidar_sim_ros.scene.body import Body
from lidar_sim_ros.simulation.gpu_check import choose_device
from lidar_sim_ros.simulation.options import (
    ALL_SETTINGS,
    MaterialSettings,
    RobotSettings,
    SceneSettings,
    SensorSettings,
    refuse_unused,
    with_config,
)
from lidar_sim_ros.simulation.simulator import Simulator

STREAM_FRAMES, MAX_FRAMES = 100, 1_000_000
INTERRUPTED = 130
UDP = "udp://"


@with_settings(
    SceneSettings,
    RobotSettings,
    MaterialSettings,
    SensorSettings,
    DeviceSettings,
    Optics,
    Weather,
    Physics,
    RayDropSettings,
    OutputSettings,
    ExtraSettings,
    FrameSettings,
    EdgeSettings,
)
def run(
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            help=f"A {', '.join(SUFFIXES)} file; with no suffix, a rosbag2 folder; or {UDP}HOST:PORT.",
            metavar="OUT",
        ),
    ],
    frames: Annotated[
        int | None,
        typer.Option(help=f"Scans to make.  [default: {STREAM_FRAMES} for a bag or packets, else 1]"),
    ] = None,
    ideal: Annotated[
        bool, typer.Option("--ideal", help="Geometry alone: no weather, noise or ray-drop.")
    ] = False,
    config: Config = "",
    overwrite: Overwrite = False,
    **values: Any,
) -> None:
    """Simulate scans and write them to a bag, cloud files, packets or a picture."""
    values, suffix = given(values), ".pcap" if output.startswith(UDP) else Path(output).suffix.lower()
    if ideal:
        refuse_unused(values, (Optics, Weather, Physics, RayDropSettings), "--ideal is geometry alone")
    if suffix:
        refuse_unused(values, (ExtraSettings, EdgeSettings), "only a bag has such topics")
    values = with_config(config, values)
    for kind in ALL_SETTINGS:  # a mistake should cost no loading
        kind.pick(values)
    frames = (STREAM_FRAMES if suffix in ("", ".pcap") else 1) if frames is None else frames
    if not 1 <= frames <= MAX_FRAMES:
        raise InputError(f"frames must be from 1 to {MAX_FRAMES:,}, not {frames}")
    target = (
        UdpOutput(output.removeprefix(UDP))
        if output.startswith(UDP)
        else Output(Path(output), frames, overwrite=overwrite)
    )

    sensor, names, robot = (
        SensorSettings.pick(values).load(),
        FrameSettings.pick(values),
        RobotSettings.pick(values),
    )
    if robot.is_topic:
        raise InputError(f"robot_description: there is no file {robot.robot_description}")
    materials = MaterialSettings.pick(values).load()
    body = robot.load(materials, names)
    scene, ride = SceneSettings.pick(values).load(materials, body)
    job = Run(
        scene,
        sensor,
        ride,
        OutputSettings.pick(values),
        ExtraSettings.pick(values),
        names,
        EdgeSettings.pick(values),
    )
    sweeps = _Interruptible(_sweeps(_stages(job, values, ideal), job, body), frames, keep=not target.replaces)
    target.write(sweeps, job)
    if not sweeps.points:
        logging.getLogger(__name__).warning(
            "no ray returned: check the pose, the weather, and that the scene is in metres"
        )
    scans = f"{sweeps.done} scan{'s' * (sweeps.done != 1)}"
    typer.echo(f"{target.describe(sweeps.done)}: {scans}, {sweeps.points:,} points")
    if sweeps.done < frames:
        raise typer.Exit(INTERRUPTED)


def _stages(job: Run, values: dict[str, Any], ideal: bool) -> Callable[..., Scan]:
    options, device = SensorSettings.pick(values), choose_device(DeviceSettings.pick(values).device)
    if ideal:
        caster = Raycaster(job.scene, job.sensor, threads=options.threads, device=device)
        return lambda *pose, **motion: caster.cast(*pose, **motion).on_host()
    return Simulator(
        job.scene,
        job.sensor,
        weather=Weather.pick(values),
        physics=Physics.pick(values),
        optics=Optics.pick(values),
        ray_drop=RayDrop.from_settings(RayDropSettings.pick(values)) or False,
        seed=options.seed,
        threads=options.threads,
        device=device,
    ).scan


def _sweeps(simulate: Callable[..., Scan], job: Run, body: Body | None) -> Iterator[Sweep]:
    step = job.sensor.datasheet.period_ns
    on_sensor = {job.frames.base_frame: np.linalg.inv(job.ride.mount)}
    for frame in itertools.count():
        start, end = job.ride.sensor(np.array([frame, frame + 1]) * step / 1e9)
        stamp = first_stamp(step) + frame * step
        job.scene.set_time(frame * step / 1e9, step / 1e9)
        if body:
            body.place(job.scene, start, end, step / 1e9, on_sensor.get)
        velocity, spin = velocities(start, end, step / 1e9)
        scan = simulate(start, velocity=velocity, angular_velocity=spin, frame=frame)
        yield Sweep(scan, stamp, stamp + step, start, end)


class _Interruptible:
    """The first `frames` sweeps, with a progress bar. If `keep`, Ctrl-C ends them early and whole."""

    def __init__(self, sweeps: Iterator[Sweep], frames: int, *, keep: bool) -> None:
        self.sweeps, self.frames, self.keep, self.done, self.points = sweeps, frames, keep, 0, 0

    def __iter__(self) -> Iterator[Sweep]:
        previous = {n: was for n in ENDINGS if (was := signal.getsignal(n)) != signal.SIG_IGN}
        try:
            with progress_bar(disable=self.frames == 1) as progress:
                task = progress.add_task("Scanning", total=self.frames)
                while self.done < self.frames:
                    sweep = next(self.sweeps)
                    for number in previous if self.keep and not self.done else ():
                        signal.signal(number, self._stop)
                    self.done += 1
                    self.points += int(np.count_nonzero(np.isfinite(sweep.scan.echoes.range)))
                    progress.advance(task)
                    yield sweep
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def _stop(self, *_: Any) -> None:
        self.frames = 0
