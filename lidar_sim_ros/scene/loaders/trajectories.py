"""Recorded trajectories: TUM's, EuRoC's and KITTI's files, and tables with titles."""

import logging
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.checks import finite_array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.poses import TO_CAMERA
from lidar_sim_ros.core.tables import METRES, SECONDS, Table, read_table
from lidar_sim_ros.core.text_files import read_text
from lidar_sim_ros.scene.paths import MotionPath

KITTI_PERIOD = 0.1  # seconds between poses, without a times.txt
DATES = 9e8, 4.2e9  # seconds since 1970 of the years 1998 to 2103
LONGEST_STEP = 3600.0  # seconds; poses that are usually further apart are timed in a smaller unit
STRAIGHT_AHEAD = 0.8  # the least share of its travel that a car makes along its own length
SAME_PLACE = 0.05  # metres
RARE = 0.02  # the share of rows that may repeat a stamp at another place

# Whole titles. ROS's tools put a field's path before its name, and EuRoC's frames stand before the axis.
_STAMP = r"(\w+_)?header_stamp"
_NANOSECONDS = r"(\w*stamp_)?(nanosecs?|nsecs?)"
_WHOLE_SECONDS = r"(\w*stamp_)?secs?"
_TIME = r"t|time|time(stamp)?_secs?|time_?stamp|stamp|secs?|seconds"
_POSITION = r"(\w+_)?(position|translation)_|(p|t|pos|trans)_?|p_rs_r_"
_QUATERNION = r"(\w+_)?(orientation|rotation)_|(q|quat|quaternion|rot|ori)_?|q_rs_"
_KNOWN = rf"{_TIME}|{_STAMP}|({_POSITION}|{_QUATERNION})?[xyzw]|q_?\d"


def read_trajectory(file: Path) -> MotionPath:
    """The path in a file. Its first row is time zero."""
    try:
        table = read_table(file, _KNOWN)
        if table.titles:
            times, poses = _titled(table)
        elif table.width == 12:
            times, poses = _kitti(table, file)
        elif table.width == 8:
            times, poses = _tum(table)
        else:
            raise InputError(
                f"its rows have {table.width} numbers: without titles they must be TUM's "
                "time x y z qx qy qz qw, or KITTI's 12"
            )
        kept = _first_at_each_stamp(times, poses)
        if kept.sum() > 1 and (step := np.median(np.diff(times[kept]))) > LONGEST_STEP:
            raise InputError(
                f"its poses are {step:.3g} s apart: times must be in seconds, or titled like 'time [ns]'"
            )
        return MotionPath.through_poses(times[kept], poses[kept])
    except InputError as error:
        raise InputError(str(error) if str(file) in str(error) else f"{file}: {error}") from None


def _tum(table: Table) -> tuple[Array, Array]:
    rows = table.numbers(range(8))
    unit = _unit_of_date(rows[0, 0])
    if unit != 1 and table.delimiter == ",":  # EuRoC's rows look like this, and have qw first
        raise InputError("its times must be in seconds, or its columns need titles that say where qw is")
    return (rows[:, 0] - rows[0, 0]) * unit, rows[:, 1:]


def _titled(table: Table) -> tuple[Array, Array]:
    fraction = table.column(_NANOSECONDS)
    clocks = (_STAMP, _TIME) if fraction is None else (_WHOLE_SECONDS,)
    time = next((k for title in clocks if (k := table.column(title)) is not None), None)
    position, quaternion = _axes(table, _POSITION, "xyz"), _axes(table, _QUATERNION, "xyzw")
    if position and quaternion and _axes(table, "", "xyz"):
        raise InputError(f"its columns are ambiguous, with two positions among {table.listed_titles()}")
    if position:
        quaternion = quaternion or _axes(table, "", "xyzw")
    position = position or _axes(table, "", "xyz")
    if time is None or not position or not quaternion:
        clock = "time" if fraction is None else "sec"
        lacking = clock if time is None else "qx, qy, qz and qw" if position else "x, y and z"
        raise InputError(f"it has no {lacking} among its columns {table.listed_titles()}")

    rows = table.numbers([time, *position, *quaternion])
    rows[:, 1:4] *= [table.scale(column, METRES) for column in position]
    unit = table.scale(time, SECONDS) if table.titles[time].unit else _unit_of_date(rows[0, 0])
    times = (rows[:, 0] - rows[0, 0]) * unit
    if fraction is not None:
        times += table.numbers([fraction])[:, 0] * 1e-9
    return times, rows[:, 1:]


def _axes(table: Table, prefix: str, axes: str) -> list[int]:
    """The columns of a vector, or none if one is missing."""
    found = [table.column(f"({prefix}){axis}") for axis in axes]
    return [] if None in found else [column for column in found if column is not None]


def _unit_of_date(stamp: float) -> float:
    """Seconds in the unit that makes a stamp a date of our time; 1 if none does."""
    return next((unit for unit in (1e-3, 1e-6, 1e-9) if DATES[0] < stamp * unit < DATES[1]), 1.0)


def _kitti(table: Table, file: Path) -> tuple[Array, Array]:
    matrices = finite_array("its poses", table.numbers(range(12)), -1, 12).reshape(-1, 3, 4)
    turns, places = matrices[:, :, :3], matrices[:, :, 3]
    if not np.allclose(turns @ turns.transpose(0, 2, 1), np.eye(3), atol=0.01) or np.linalg.det(turns[0]) < 0:
        raise InputError("its rows have 12 numbers, but are not KITTI's 3 x 4 poses")
    # KITTI's own poses are a camera's, which travels along its z. Odometry tools also write a LiDAR's.
    travel = np.abs(np.einsum("nij,ni->nj", turns[:-1], np.diff(places, axis=0))).sum(axis=0)
    if travel[2] > STRAIGHT_AHEAD * travel.sum():
        logging.getLogger(__name__).info("%s travels along its z, so it is taken as KITTI's camera", file)
        axes = TO_CAMERA[:3, :3]
        turns = axes.T @ turns @ axes
        places = places @ axes
    return _kitti_times(file, len(places)), np.c_[places, Rotation.from_matrix(turns).as_quat()]


def _kitti_times(file: Path, count: int) -> Array:
    for times in (file.with_name("times.txt"), file.parent.parent / "sequences" / file.stem / "times.txt"):
        if times.is_file():
            return finite_array(f"the times in {times}", read_text(times).split(), count)
    return np.arange(count) * KITTI_PERIOD


def _first_at_each_stamp(times: Array, poses: Array) -> Array:
    """Loggers repeat a stamp now and then. Many repeats at other places mean that the times were rounded."""
    repeated = np.diff(times) == 0
    moved = repeated & (np.linalg.norm(np.diff(poses[:, :3], axis=0), axis=1) > SAME_PLACE)
    if moved.sum() > RARE * len(times):
        row = moved.argmax() + 1
        raise InputError(f"its times must rise, but poses {row} and {row + 1} have one time and two places")
    return np.r_[True, ~repeated]
