"""Hesai's, RoboSense's and Livox's tables of angles. None names its model, so the angles must tell it."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.tables import DEGREES, Table, read_table
from lidar_sim_ros.sensor.calibrations.models import ANGLES, ASSUMPTION, MODEL, Keys, keys_of, nearest_model
from lidar_sim_ros.sensor.datasheet import MAX_BEAMS
from lidar_sim_ros.sensor.head import wrapped

EDGE_TOLERANCE_DEG = 1.5  # between a unit's outermost beams and its model's
VIEW_TOLERANCE = 0.3  # between the logarithms of a recorded pattern's field of view and its model's
_AZIMUTH = r"(azimuth|horizontal)(_offset)?(_angle)?"
_ELEVATION = r"(elevation|vertical)(_angle)?"
_ZENITH = r"zenith(_angle)?"
_CHANNEL = r"(channel|laser)_?(id|no|number)?"
_CHECKSUM = re.compile(r"[0-9a-f]{32,}")


def read_angles(path: Path) -> Keys:
    """The keys in a CSV file. Its columns tell the vendor."""
    table = read_table(path, "|".join([_AZIMUTH, _ELEVATION, _ZENITH, _CHANNEL]))
    if _CHECKSUM.fullmatch("".join(table.rows[-1])):
        table = replace(table, rows=table.rows[:-1], lines=table.lines[:-1])
    if not table.titles and table.width <= 2:
        return _robosense(*_untitled_angles(table))

    azimuth_column = table.column(_AZIMUTH)
    elevation_column = table.column(_ELEVATION)
    zenith_column = table.column(_ZENITH)
    if azimuth_column is not None and zenith_column is not None:
        azimuth, zenith = _degrees(table, azimuth_column, zenith_column)
        return _livox(azimuth, zenith)
    if azimuth_column is None or elevation_column is None:
        found = f", but has {table.listed_titles()}" if table.titles else ""
        raise InputError(
            f"it needs an azimuth column, and one of elevation as Hesai's or of zenith as Livox's{found}"
        )
    elevation, azimuth = _degrees(table, elevation_column, azimuth_column)
    if len(table.rows) > MAX_BEAMS:  # too many for channels, so they are a pattern's rays
        return _livox(azimuth, 90 - elevation)
    order = _channel_order(table)
    return _hesai(elevation[order], azimuth[order])


def _degrees(table: Table, *columns: int) -> Array:
    """Columns x rows."""
    angles = table.numbers(columns) * [table.scale(column, DEGREES) for column in columns]
    if not np.isfinite(angles).all():
        raise InputError("its angles must be finite")
    return angles.T


def _untitled_angles(table: Table) -> tuple[Array, Array]:
    """The elevations in the first column, and the azimuths in the second if there is one."""
    angles = _degrees(table, *range(table.width))
    elevation = angles[0]
    if elevation[0] in (0, 1) and (np.diff(elevation) == 1).all():
        raise InputError("its first column counts the rows: title the columns Channel, Elevation, Azimuth")
    azimuth = angles[1] if table.width == 2 else np.zeros_like(elevation)
    return elevation, azimuth


def _channel_order(table: Table) -> Array:
    """The rows' indices by channel, since a spreadsheet may have sorted them by something else."""
    column = table.column(_CHANNEL)
    if column is None:
        return np.arange(len(table.rows))
    channels = table.numbers([column])[:, 0]
    if (np.diff(np.sort(channels)) != 1).any():
        raise InputError("its channels must count up by one: a row is missing or repeated")
    return np.argsort(channels)


def _beams(elevation_deg: Array, clockwise_deg: Array) -> Keys:
    return {"elevations_deg": elevation_deg.tolist(), "azimuth_offsets_deg": (-clockwise_deg).tolist()}


def _hesai(elevation_deg: Array, clockwise_deg: Array) -> Keys:
    def distance(channels: int, first: float, last: float, azimuth: float) -> float:
        edges = max(abs(elevation_deg[0] - first), abs(elevation_deg[-1] - last)) / EDGE_TOLERANCE_DEG
        if channels != len(elevation_deg) or edges >= 1:
            return np.inf
        return (edges + min(abs(clockwise_deg[0] - azimuth), 1)) / 2  # some models differ only in azimuth

    keys = _beams(elevation_deg, clockwise_deg)
    if model := nearest_model("hesai", distance):
        return keys | {MODEL: model}
    stand_in = {"preset": "pandar64", "time_offsets_us": [0]}
    return keys | {MODEL: stand_in, ASSUMPTION: "1,800 columns and the 200 m of a pandar64"}


def _robosense(elevation_deg: Array, clockwise_deg: Array) -> Keys:
    def distance(channels: int, lowest: float, highest: float) -> float:
        if channels != len(elevation_deg):
            return np.inf
        edges = max(abs(elevation_deg.min() - lowest), abs(elevation_deg.max() - highest))
        return edges / (2 * EDGE_TOLERANCE_DEG)

    keys = _beams(elevation_deg, clockwise_deg)
    if model := nearest_model("robosense", distance):
        return keys | {MODEL: model}
    stand_in = keys_of("robosense", "rs32")
    return keys | {MODEL: stand_in, ASSUMPTION: "1,800 columns and the 200 m of an RS-LiDAR-32"}


def _livox(azimuth_deg: Array, zenith_deg: Array) -> Keys:
    azimuth = np.radians(azimuth_deg)
    zenith = np.radians(zenith_deg)
    view_deg = np.degrees([np.ptp(wrapped(azimuth)), np.ptp(zenith)]).clip(0.01)

    def distance(across: float, up: float) -> float:
        return np.abs(np.log(view_deg / (across, up))).max() / VIEW_TOLERANCE

    keys = {"pattern": "recorded", ANGLES: np.array([azimuth, np.pi / 2 - zenith])}
    if model := nearest_model("livox", distance):
        return keys | {MODEL: model}
    stand_in = {"preset": "mid360"}
    return keys | {MODEL: stand_in, ASSUMPTION: "the 200,000 points a second and 100 m of a mid360"}
