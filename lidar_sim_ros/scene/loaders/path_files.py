"""Paths as users write them: waypoints in a scene file, or a recorded trajectory."""

from dataclasses import replace
from pathlib import Path

from pydantic import model_validator

from lidar_sim_ros.core.settings import Settings, setting
from lidar_sim_ros.scene.loaders.trajectories import read_trajectory
from lidar_sim_ros.scene.paths import SAMPLES, MotionPath


class PathEntry(Settings):
    waypoints: list[list[float]] | None = setting(
        None,
        "Rows of x y z, x y z yaw, or x y z roll pitch yaw, in metres and radians. "
        "Without angles it stays level and faces ahead.",
    )
    speed: float = setting(1.0, "Along the waypoints, in m/s.", gt=0, le=1000)
    times: list[float] | None = setting(
        None,
        "In place of `speed`, when it is at each waypoint, in seconds from the start. "
        "It waits for the first; a loop has one more.",
    )
    loop: bool = setting(False, "Lead back to the first waypoint and go round again, instead of stopping.")
    trajectory: str = setting(
        "", "In place of waypoints, a TUM, EuRoC or KITTI file, or a table with titles."
    )
    start: float = setting(0.0, "Begin this many seconds along the path.", ge=0)
    ramp: float = setting(0.0, "Seconds to gather speed from rest, and to lose it before the end.", ge=0)

    @model_validator(mode="after")
    def _one_kind(self) -> "PathEntry":
        given = self.model_fields_set
        if bool(self.trajectory) == bool(self.waypoints):
            raise ValueError("a path needs either waypoints or a trajectory")
        if {"speed", "times"} <= given or (self.trajectory and given & {"speed", "times", "loop"}):
            raise ValueError("give speed or times, not both; a trajectory takes neither, and no loop")
        return self

    def path(self, folder: Path, samples: int = SAMPLES) -> MotionPath:
        """`folder` holds the scene file. `samples` is as in `MotionPath.through`."""
        if self.waypoints:
            waypoints, times = self.waypoints, self.times
            if times and times[0] > 0 and not self.loop:  # it waits until then
                waypoints, times = [waypoints[0], *waypoints], [0, *times]
            path = MotionPath.through(
                waypoints, speed=self.speed, times=times, loop=self.loop, samples=samples
            )
        else:
            path = read_trajectory(folder / Path(self.trajectory).expanduser())
        return replace(path, start=self.start, ramp=self.ramp)
