"""What a decoder must know of a Velodyne: as its YAML file, and as an HDL-64E's status bytes."""

import struct
import time
from functools import lru_cache

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.sensor.head import Head, wrapped

# Each packet has one status byte, and a second byte that gives its type.
_CLOCK_TYPES = b"HMSDNYGTV"
_DATA_TYPES = b"1234567"
_DATA_BYTES = 1820
# The fields of a laser's status record, with their units in radians or metres.
_RECORD = {
    "vert_correction": np.radians(0.01),
    "rot_correction": np.radians(0.01),
    "dist_correction": 0.001,
    "dist_correction_x": 0.001,
    "dist_correction_y": 0.001,
    "vert_offset_correction": 0.001,
    "horiz_offset_correction": 0.001,
    "focal_distance": 1,
    "focal_slope": 1,
}


def laser_entries(head: Head) -> list[dict]:
    """The `lasers` of a calibration file, by id, in radians and metres."""
    # A decoder adds the head's turn during each laser's delay itself.
    azimuth = wrapped(head.azimuth + 2 * np.pi * head.delay / head.period)
    x, y, z = head.origin.T
    far = -head.range_offset
    columns = {
        "vert_correction": head.elevation,
        "rot_correction": azimuth,
        "dist_correction": far,
        "dist_correction_x": head.near_correction[:, 0] + far,
        "dist_correction_y": head.near_correction[:, 1] + far,
        "vert_offset_correction": z,
        "horiz_offset_correction": y * np.cos(azimuth) - x * np.sin(azimuth),
        "focal_distance": np.zeros_like(far),
        "focal_slope": np.zeros_like(far),
    }
    table = np.column_stack(list(columns.values()))[np.argsort(head.laser)]
    rows = (table.round(9) + 0).tolist()  # the addition turns -0 into 0
    return [{"laser_id": laser, **dict(zip(columns, row, strict=True))} for laser, row in enumerate(rows)]


def hdl64e_status(head: Head, return_mode: str, seconds: int) -> Array:
    """The status bytes of an HDL-64E S2: nine of its clock, then seven of its data, and so on.

    Args:
        head: The sensor's head.
        return_mode: Which echoes it reports.
        seconds: The time on its clock, since 1970.

    Returns:
        4,160 x 2: the type and the value for each packet of the cycle.
    """
    now = time.gmtime(seconds)
    gps_status = 0
    temperature = 25
    firmware = 0x47
    clock = [now.tm_hour, now.tm_min, now.tm_sec, now.tm_mday, now.tm_mon, now.tm_year % 100]
    clock += [gps_status, temperature, firmware]
    data = np.frombuffer(_status_data(head, return_mode), np.uint8).reshape(-1, len(_DATA_TYPES))
    types = np.tile(list(_CLOCK_TYPES + _DATA_TYPES), len(data))
    values = np.c_[np.tile(clock, (len(data), 1)), data].ravel()
    return np.c_[types, values]


@lru_cache(maxsize=4)
def _status_data(head: Head, return_mode: str) -> bytes:
    records = []
    for laser in laser_entries(head):
        counts = [round(laser[key] / unit) for key, unit in _RECORD.items()]
        intensity_limits = 0, 255
        records.append(struct.pack("<B9hBB", laser["laser_id"], *counts, *intensity_limits))
    calibration_date = bytes([0, 1, 1, 0, 0, 0, 0])
    rpm = round(60 / head.period)
    view = 0, 36000  # hundredths of a degree
    loopback = bytes([127, 0, 0, 1])
    mode_code = {"last": 1, "dual": 2}.get(return_mode, 0)
    settings = struct.pack("<4H4s4s3BH", rpm, *view, 0, loopback, loopback, mode_code, 0, 0xA8, _DATA_BYTES)
    return b"UNIT#\0\0" + bytes(7).join(records) + calibration_date + settings
