"""What a decoder must know of a Velodyne: as its YAML file, and as an HDL-64E's status bytes."""

import struct
import time
from functools import lru_cache

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.sensor.head import Head, wrapped

_CLOCK_TYPES, _DATA_TYPES = b"HMSDNYGTV", b"1234567"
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
    """The `lasers` of a calibration file."""
    left = wrapped(head.azimuth + 2 * np.pi * head.delay / head.period)
    far, (x, y, height) = -head.range_offset, head.origin.T
    near, side = (head.near_correction + far[:, None]).T, y * np.cos(left) - x * np.sin(left)
    table = np.column_stack([head.elevation, left, far, *near, height, side, 0 * far, 0 * far])
    rows = (table[np.argsort(head.laser)].round(9) + 0).tolist()
    return [{"laser_id": k, **dict(zip(_RECORD, row, strict=True))} for k, row in enumerate(rows)]


def hdl64e_status(head: Head, mode: str, seconds: int) -> Array:
    """Type and value for the 4,160 packets of an S2's cycle: nine of its clock, then seven of its data."""
    now = time.gmtime(seconds)
    clock = now.tm_hour, now.tm_min, now.tm_sec, now.tm_mday, now.tm_mon, now.tm_year % 100, 0, 25, 0x47
    data = np.frombuffer(_status_data(head, mode), np.uint8).reshape(-1, len(_DATA_TYPES))
    values = np.c_[np.tile(clock, (len(data), 1)), data].ravel()
    return np.c_[np.tile(list(_CLOCK_TYPES + _DATA_TYPES), len(data)), values]


@lru_cache(maxsize=4)
def _status_data(head: Head, mode: str) -> bytes:
    records = (
        struct.pack(
            "<B9hBB", laser["laser_id"], *(round(laser[k] / unit) for k, unit in _RECORD.items()), 0, 255
        )
        for laser in laser_entries(head)
    )
    calibrated_on, loopback = bytes([0, 1, 1, 0, 0, 0, 0]), bytes([127, 0, 0, 1])
    rpm, returns = round(60 / head.period), {"last": 1, "dual": 2}.get(mode, 0)
    unit = struct.pack("<4H4s4s3BH", rpm, 0, 36000, 0, loopback, loopback, returns, 0, 0xA8, _DATA_BYTES)
    return b"UNIT#\0\0" + bytes(7).join(records) + calibrated_on + unit
