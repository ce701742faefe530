"""`lidar-sim run`: the whole simulator, offline."""

import logging
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.cli.shared import ENDINGS, Config, Overwrite, given, progress_bar, with_settings
from lidar_sim_ros.core.device_settings import DeviceSettings
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.frames import EdgeSettings, FrameSettings
from lidar_sim_ros.core.motion_sensors import ImuSettings, OdometrySettings
from lidar_sim_ros.io.clouds.point_types import ExtraSettings, OutputSettings
from lidar_sim_ros.io.clouds.sweep import Sweep
from lidar_sim_ros.io.messages.timetable import sweeps_in
from lidar_sim_ros.io.output import SUFFIXES, Output, UdpOutput, for_sensor
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.raydrop.options import RayDropSettings
from lidar_sim_ros.simulation.config import refuse_unused, with_config
from lidar_sim_ros.simulation.driving.options import Drive
from lidar_sim_ros.simulation.options import (
    MaterialSettings,
    RobotSettings,
    ScenarioSettings,
    SceneSettings,
    SensorSettings,
)
from lidar_sim_ros.simulation.scenario import Scenario
from lidar_sim_ros.simulation.simulation import Simulation

STREAM_FRAMES = 100
MAX_FRAMES = 1_000_000
INTERRUPTED = 130  # the exit code after Ctrl-C
UDP = "udp://"
_log = logging.getLogger(__name__)


class _Job(NamedTuple):
    """One output, and what goes into it."""

    target: Output | UdpOutput
    sensors: list[str]
    duration_ns: int
    scans: int


@with_settings(
    ScenarioSettings,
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
    Drive,
    OdometrySettings,
    ImuSettings,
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
    *,
    frames: Annotated[
        int | None,
        typer.Option(
            help="The scans to make, in place of a duration; in a bag, those of the slowest sensor.  "
            f"[default: {STREAM_FRAMES} for a bag or packets, else 1]"
        ),
    ] = None,
    ideal: Annotated[
        bool, typer.Option("--ideal", help="Give the geometry alone, with no weather, noise or ray-drop.")
    ] = False,
    config: Config = "",
    overwrite: Overwrite = False,
    **values: Any,
) -> None:
    """Simulate scans and write them to a bag, cloud files, packets or a picture."""
    values = given(values)
    is_bag = not _suffix(output)
    if ideal:
        refuse_unused(values, (Optics, Weather, Physics, RayDropSettings), "--ideal is geometry alone")
    if not is_bag:
        refuse_unused(
            values, (ExtraSettings, EdgeSettings, OdometrySettings, ImuSettings), "only a bag has such topics"
        )
    if frames is not None and "duration" in values:
        raise InputError("give --frames or --duration, not both")
    scenario = _offline(with_config(config, values))
    jobs = _jobs(scenario, output, frames, overwrite)

    simulation = Simulation.of_scenario(scenario, ideal=ideal)
    for sensor in simulation.sensors.values():
        sensor.optics = None if ideal else sensor.optics
    for job in jobs:
        job.target.check()  # again, now that the run has read its files
    for job in jobs:
        simulation.reset()
        sweeps = simulation.advance(job.duration_ns / 1e9, sensors=job.sensors, ideal=ideal)
        counted = _Interruptible(sweeps, job.scans, keep=not job.target.replaces)
        outputs = [simulation.sensors[name].output for name in job.sensors]
        if is_bag:
            from lidar_sim_ros.simulation.truth import ground_truth  # rosbags is slow to import

            assert isinstance(job.target, Output)
            job.target.write_bag(counted, outputs, ground_truth(simulation, scenario.frames))
        else:
            job.target.write(counted, *outputs)
        _report(job, counted)


def _suffix(output: str) -> str:
    return ".pcap" if output.startswith(UDP) else Path(output).suffix.lower()


def _offline(values: dict[str, Any]) -> Scenario:
    """Without ROS nobody else can move a robot or describe it."""
    scenario = Scenario(values | {"publish_tf": True, "odometry_topic": ""})
    for robot in scenario.robots:
        if robot.description.is_topic:
            raise InputError(f"robot_description: there is no file {robot.description.robot_description}")
    return scenario


def _jobs(scenario: Scenario, output: str, frames: int | None, overwrite: bool) -> list[_Job]:
    """A bag takes all sensors. Any other kind of output is written once for each."""
    suffix = _suffix(output)
    periods = {plan.name: scenario.sensor(plan).datasheet.period_ns for plan in scenario.sensors}
    if frames is None and not scenario.duration_ns:
        frames = STREAM_FRAMES if suffix in ("", ".pcap") else 1
    if output.startswith(UDP) and len(periods) > 1:
        raise InputError("one UDP address takes one sensor: write .pcap files, or launch the scenario")
    groups = [[name] for name in periods] if suffix else [list(periods)]
    paths = [for_sensor(Path(output), name) for (name,) in groups] if len(groups) > 1 else [Path(output)]
    if len(set(paths)) < len(paths):
        raise InputError("two sensors would get the same file, as only a slash tells their names apart")
    jobs = []
    for names, path in zip(groups, paths, strict=True):
        longest_ns = max(periods[name] for name in names)
        duration_ns = scenario.duration_ns if frames is None else frames * longest_ns
        if not 1 <= sweeps_in(duration_ns, longest_ns) <= MAX_FRAMES:
            if frames is None:
                raise InputError(f"duration must hold 1 to {MAX_FRAMES:,} sweeps of {longest_ns / 1e9:g} s")
            raise InputError(f"frames must be from 1 to {MAX_FRAMES:,}, not {frames}")
        scans = sum(sweeps_in(duration_ns, periods[name]) for name in names)
        is_udp = output.startswith(UDP)
        target = UdpOutput(output.removeprefix(UDP)) if is_udp else Output(path, scans, overwrite=overwrite)
        jobs.append(_Job(target, names, duration_ns, scans))
    return jobs


class _Interruptible:
    """Sweeps with a progress bar. If `keep`, Ctrl-C ends them early and whole."""

    def __init__(self, sweeps: Iterator[Sweep], total: int, *, keep: bool) -> None:
        self.done = 0
        self.points = 0
        self._sweeps = sweeps
        self._total = total
        self._keep = keep

    def __iter__(self) -> Iterator[Sweep]:
        handlers = {number: signal.getsignal(number) for number in ENDINGS}
        handlers = {number: handler for number, handler in handlers.items() if handler != signal.SIG_IGN}
        try:
            with progress_bar(disable=self._total == 1) as progress:
                task = progress.add_task("Scanning", total=self._total)
                while self.done < self._total:
                    sweep = next(self._sweeps)
                    if self._keep and not self.done:
                        for number in handlers:
                            signal.signal(number, self._stop)
                    self.done += 1
                    self.points += int(np.count_nonzero(np.isfinite(sweep.scan.echoes.range)))
                    progress.advance(task)
                    yield sweep
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def _stop(self, *_: Any) -> None:
        self._total = 0


def _report(job: _Job, sweeps: _Interruptible) -> None:
    if not sweeps.points:
        _log.warning("no ray returned: check the pose, the weather, and that the scene is in metres")
    scans = "1 scan" if sweeps.done == 1 else f"{sweeps.done} scans"
    typer.echo(f"{job.target.describe(sweeps.done)}: {scans}, {sweeps.points:,} points")
    if sweeps.done < job.scans:
        raise typer.Exit(INTERRUPTED)
