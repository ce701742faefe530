"""Hesai's, RoboSense's and Livox's tables of angles. None names its model, so the angles must tell it."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.tables import DEGREES, Table, read_table
from lidar_sim_ros.sensor.calibrations.models import ANGLES, ASSUMED, MODEL, Keys, keys_of, nearest_model
from lidar_sim_ros.sensor.datasheet import MAX_BEAMS
from lidar_sim_ros.sensor.head import wrapped

EDGE_TOLERANCE_DEG = 1.5  # between a unit's outermost beams and its model's
VIEW_TOLERANCE = 0.3  # between the logarithms of a recording's field of view and its model's
_AZIMUTH = r"(azimuth|horizontal)(_offset)?(_angle)?"
_ELEVATION = r"(elevation|vertical)(_angle)?"
_ZENITH = r"zenith(_angle)?"
_CHANNEL = r"(channel|laser)_?(id|no|number)?"
_CHECKSUM = re.compile(r"[0-9a-f]{32,}")


def read_angles(path: Path) -> Keys:
    table = read_table(path, "|".join([_AZIMUTH, _ELEVATION, _ZENITH, _CHANNEL]))
    if _CHECKSUM.fullmatch("".join(table.rows[-1])):
        table = replace(table, rows=table.rows[:-1], lines=table.lines[:-1])
    if not table.titles and table.width <= 2:
        up, *right = _degrees(table, *range(table.width))
        if up[0] in (0, 1) and (np.diff(up) == 1).all():
            raise InputError(
                "its first column counts the rows: title the columns Channel, Elevation, Azimuth"
            )
        return _robosense(up, right[0] if right else 0 * up)
    azimuth, elevation, zenith = map(table.column, (_AZIMUTH, _ELEVATION, _ZENITH))
    if azimuth is not None and zenith is not None:
        return _livox(*np.radians(_degrees(table, azimuth, zenith)))
    if azimuth is None or elevation is None:
        found = f", but has {table.listed_titles()}" if table.titles else ""
        raise InputError(
            f"it needs an azimuth column, and one of elevation as Hesai's or of zenith as Livox's{found}"
        )
    angles = _degrees(table, elevation, azimuth)
    if len(table.rows) > MAX_BEAMS:  # so they are rays in turn, not channels
        return _livox(*np.radians([angles[1], 90 - angles[0]]))
    if (channel := table.column(_CHANNEL)) is not None:  # a spreadsheet may have sorted the rows
        channels = table.numbers([channel])[:, 0]
        if (np.diff(np.sort(channels)) != 1).any():
            raise InputError("its channels must count up by one: a row is missing or repeated")
        angles = angles[:, np.argsort(channels)]
    return _hesai(*angles)


def _degrees(table: Table, *columns: int) -> Array:
    angles = table.numbers(columns) * [table.scale(column, DEGREES) for column in columns]
    if not np.isfinite(angles).all():
        raise InputError("its angles must be finite")
    return angles.T


def _beams(up: Array, right: Array) -> Keys:
    return {"elevations_deg": up.tolist(), "azimuth_offsets_deg": (-right).tolist()}


def _hesai(up: Array, right: Array) -> Keys:
    def distance(channels: int, first: float, last: float, azimuth: float) -> float:
        edges = max(abs(up[0] - first), abs(up[-1] - last)) / EDGE_TOLERANCE_DEG
        if channels != len(up) or edges >= 1:
            return np.inf
        return (edges + min(abs(right[0] - azimuth), 1)) / 2  # some models differ in their azimuths alone

    if model := nearest_model("hesai", distance):
        return _beams(up, right) | {MODEL: model}
    stand_in = {"preset": "pandar64", "time_offsets_us": [0]}
    return _beams(up, right) | {MODEL: stand_in, ASSUMED: "1,800 columns and the 200 m of a pandar64"}


def _robosense(up: Array, right: Array) -> Keys:
    def distance(channels: int, lowest: float, highest: float) -> float:
        edges = max(abs(up.min() - lowest), abs(up.max() - highest)) / (2 * EDGE_TOLERANCE_DEG)
        return np.inf if channels != len(up) else edges

    if model := nearest_model("robosense", distance):
        return _beams(up, right) | {MODEL: model}
    stand_in = keys_of("robosense", "rs32")
    return _beams(up, right) | {MODEL: stand_in, ASSUMED: "1,800 columns and the 200 m of an RS-LiDAR-32"}


def _livox(azimuth: Array, zenith: Array) -> Keys:
    view = np.degrees([np.ptp(wrapped(azimuth)), np.ptp(zenith)]).clip(0.01)

    def distance(across: float, up: float) -> float:
        return np.abs(np.log(view / (across, up))).max() / VIEW_TOLERANCE

    keys = {"pattern": "recorded", ANGLES: np.array([azimuth, np.pi / 2 - zenith])}
    if model := nearest_model("livox", distance):
        return keys | {MODEL: model}
    return keys | {MODEL: {"preset": "mid360"}, ASSUMED: "the 200,000 points a second and 100 m of a mid360"}
