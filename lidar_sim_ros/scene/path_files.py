"""Paths as users write them: waypoints in a scene file, or a TUM trajectory."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import model_validator

from lidar_sim_ros.errors import InputError
from lidar_sim_ros.scene.paths import MotionPath
from lidar_sim_ros.settings import Settings, setting
from lidar_sim_ros.text_files import read_table

LATEST = 1e11  # seconds; a later stamp is today's date in a smaller unit
_TITLES = (
    r"time|stamp|^\W*t\b",
    *(rf"^(?!.*(q|orientation|rot)).*{axis}\b" for axis in "xyz"),
    *(rf"(q|orientation|rot).*{axis}\b" for axis in "xyzw"),
)


class PathEntry(Settings):
    waypoints: list[list[float]] | None = setting(
        None,
        "Rows of x y z, x y z yaw, or x y z roll pitch yaw. Without angles it stays level and faces ahead.",
    )
    speed: float = setting(1.0, "Along the waypoints, in m/s.", gt=0, le=1000)
    times: list[float] | None = setting(
        None, "In place of `speed`, when it is at each waypoint, in seconds; a loop has one more."
    )
    loop: bool = setting(False, "Lead back to the first waypoint and go round again, instead of stopping.")
    trajectory: str = setting("", "In place of waypoints, a TUM file: rows of time x y z qx qy qz qw.")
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

    def path(self, folder: Path) -> MotionPath:
        if self.waypoints:
            waypoints, times = self.waypoints, self.times
            if times and times[0] > 0 and not self.loop:  # it waits until then
                waypoints, times = [waypoints[0], *waypoints], [0, *times]
            path = MotionPath.through(waypoints, speed=self.speed, times=times, loop=self.loop)
        else:
            path = read_tum(folder / Path(self.trajectory).expanduser())
        return replace(path, start=self.start, ramp=self.ramp)


def read_tum(file: Path) -> MotionPath:
    """Its first row is time zero."""
    table = read_table(file)
    try:
        rows = table.numbers(table.find(*_TITLES))
        if rows.shape[1] != 8:
            raise InputError(f"its rows must be time x y z qx qy qz qw, but have {rows.shape[1]} numbers")
        if not table.find(*_TITLES) and (w := table.find(r"(q|orientation).*w\b")) and w != [7]:
            raise InputError("its title row has qw before the end: name the columns time x y z qx qy qz qw")
        rows = rows[np.r_[True, np.diff(rows, axis=0).any(axis=1)][: len(rows)]]  # loggers repeat rows
        if len(rows) > 1 and rows[0, 0] > LATEST:
            raise InputError(f"its times must be in seconds, but start at {rows[0, 0]:.3g}")
        return MotionPath.through_poses(rows[:, 0], rows[:, 1:])
    except ValueError as error:
        raise InputError(f"{file}: {error}") from None
