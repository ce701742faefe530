"""Paths as users write them: waypoints in a scene file, or a recorded trajectory."""

from dataclasses import replace
from pathlib import Path

from pydantic import model_validator

from lidar_sim_ros.core.settings import Settings, setting
from lidar_sim_ros.scene.loaders.trajectories import read_trajectory
from lidar_sim_ros.scene.paths import SAMPLES, MotionPath


class PathEntry(Settings):
    """The keys of a path in a scene file."""

    waypoints: list[list[float]] | None = setting(
        None,
        "The points that the path passes, as rows of x y z, x y z yaw, or x y z roll pitch yaw, in metres "
        "and radians. Without angles it stays level and faces ahead.",
    )
    speed: float = setting(1.0, "The constant speed along the waypoints, in m/s.", gt=0, le=1000)
    times: list[float] | None = setting(
        None,
        "The seconds from the start at which it is at each waypoint, to use instead of `speed`. "
        "It waits at the first waypoint until the first time. A loop has one more time, for its return.",
    )
    loop: bool = setting(
        False, "Whether it leads back to the first waypoint and goes round again, instead of stopping."
    )
    trajectory: str = setting(
        "", "A file of poses to use instead of waypoints: TUM's, EuRoC's, KITTI's, or a table with titles."
    )
    start: float = setting(0.0, "How many seconds along the path it is at time zero.", ge=0)
    ramp: float = setting(
        0.0, "How many seconds it takes to gather speed from rest, and to lose it before the end.", ge=0
    )

    @model_validator(mode="after")
    def _one_kind(self) -> "PathEntry":
        given = self.model_fields_set
        if bool(self.trajectory) == bool(self.waypoints):
            raise ValueError("a path needs either waypoints or a trajectory")
        if {"speed", "times"} <= given or (self.trajectory and given & {"speed", "times", "loop"}):
            raise ValueError("give speed or times, not both; a trajectory takes neither, and no loop")
        return self

    def path(self, folder: Path, samples: int = SAMPLES) -> MotionPath:
        """The path that these keys describe.

        Args:
            folder: What a relative `trajectory` is relative to: the scene file's folder.
            samples: As in `MotionPath.through`.
        """
        if self.waypoints:
            waypoints = self.waypoints
            times = self.times
            if times and times[0] > 0 and not self.loop:  # it waits at the first waypoint until then
                waypoints = [waypoints[0], *waypoints]
                times = [0, *times]
            path = MotionPath.through(
                waypoints, speed=self.speed, times=times, loop=self.loop, samples=samples
            )
        else:
            path = read_trajectory(folder / Path(self.trajectory).expanduser())
        return replace(path, start=self.start, ramp=self.ramp)
