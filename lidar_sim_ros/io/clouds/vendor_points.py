"""Points as Ouster's, Hesai's, Livox's and Autoware's drivers lay them out, byte for byte."""

import math
from functools import lru_cache

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.core.scan import Rays, Scan
from lidar_sim_ros.io.clouds.points import Listing
from lidar_sim_ros.sensor.head import Head

f32 = np.float32
_XYZ = [("x", "<f4"), ("y", "<f4"), ("z", "<f4")]
SIGNAL = f32(1000)  # Ouster's raw signal for each percent of reflectance at 1 m
# Autoware's own enumeration and that of its driver, Nebula, number the kinds of return differently.
_RETURN_TYPES = {
    "autoware": {
        "strongest": 1,
        "last": 2,
        "first": 1,
        "only": 7,
        "strong first": 3,
        "strong last": 4,
        "weak first": 5,
        "weak last": 6,
    },
    "nebula": {
        "strongest": 3,
        "last": 1,
        "first": 2,
        "only": 6,
        "strong first": 9,
        "strong last": 10,
        "weak first": 4,
        "weak last": 5,
    },
}


def _ouster(ring: str) -> np.dtype:
    fields = [("intensity", "<f4"), ("t", "<u4"), ("reflectivity", "<u2"), ("ring", ring), ("ambient", "<u2")]
    names, formats = zip(*_XYZ, *fields, ("range", "<u4"), strict=True)
    offsets = 0, 4, 8, 16, 20, 24, 26, 28, 32
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": 48})


OUSTER, OUSTER_RING8 = _ouster("<u2"), _ouster("u1")
LIVOX = np.dtype([*_XYZ, ("intensity", "<f4"), ("tag", "u1"), ("line", "u1"), ("timestamp", "<f8")])
HESAI = np.dtype([*_XYZ, ("intensity", "<f4"), ("ring", "<u2"), ("timestamp", "<f8")])
AUTOWARE = np.dtype(
    [
        *_XYZ,
        ("intensity", "u1"),
        ("return_type", "u1"),
        ("channel", "<u2"),
        *((name, "<f4") for name in ("azimuth", "elevation", "distance")),
        ("time_stamp", "<u4"),
    ]
)


def ouster_points(
    listing: Listing, scan: Scan, head: Head | None, layout: np.dtype, *, turned: bool
) -> Array:
    """Ring 0 is the top beam. If `turned`, the points are in the frame os_lidar."""
    out, top = np.zeros(len(listing.points), layout), int(scan.rays.ring.max(initial=0))
    offsets = (head.range_offset if head else np.zeros(top + 1)).astype(f32)
    sign, height = (-1, head.height if head else 0) if turned else (1, 0)
    _to_ouster(*listing, scan.echoes.range.ravel(), offsets, f32(sign), f32(height), out)
    return out


def livox_points(listing: Listing, stamp_ns: int) -> Array:
    out = np.zeros(len(listing.points), LIVOX)
    _to_livox(listing.points, float(stamp_ns), out)
    return out


def hesai_points(listing: Listing, scan: Scan, head: Head | None, stamp_ns: int) -> Array:
    """The ring is the channel's place in the calibration."""
    out = np.zeros(len(listing.points), HESAI)
    channels = head.laser[::-1] if head else np.arange(int(scan.rays.ring.max(initial=0)) + 1)
    _to_hesai(listing.points, channels.astype(np.uint16), stamp_ns / 1e9, out)
    return out


def autoware_points(listing: Listing, scan: Scan, numbering: str) -> Array:
    """The azimuth is the sensor's own, clockwise from x, as Autoware's driver writes it."""
    out, ranges = np.empty(len(listing.points), AUTOWARE), scan.echoes.range
    kinds = _return_types(ranges, scan.return_mode, _RETURN_TYPES[numbering])
    _to_autoware(*listing, ranges.ravel(), kinds.ravel(), _angles(scan.rays), out)
    return out


def _return_types(ranges: Array, return_mode: str, codes: dict[str, int]) -> Array:
    """For each echo. Of a dual return's two, the first row holds the stronger."""
    if len(ranges) == 1:
        return np.full(ranges.shape, codes.get(return_mode, codes["strongest"]), np.uint8)
    pairs = [("only", "only"), ("strong first", "weak last"), ("strong last", "weak first")]
    table = np.array([[codes[kind] for kind in pair] for pair in pairs], np.uint8)
    case = np.isfinite(ranges).all(axis=0) * (1 + (ranges[1] < ranges[0]))
    return table.T.take(case, axis=1)


@lru_cache(maxsize=2)
def _angles(rays: Rays) -> Array:
    x, y, z = rays.direction.T
    return np.column_stack([-np.arctan2(y, x) % f32(2 * math.pi), np.arctan2(z, np.hypot(x, y))])


@inline
def _nanoseconds(seconds: f32) -> float:
    return np.rint(np.float64(seconds) * 1e9)


@kernel
def _to_ouster(
    points: Array, echo: Array, ranges: Array, offsets: Array, sign: f32, height: f32, out: Array
) -> None:
    for k in range(len(points)):
        old, new, metres = points[k], out[k], ranges[echo[k]]
        row = max(len(offsets) - 1 - old.ring, 0)
        new.x, new.y, new.z, new.t, new.ring = (
            sign * old.x,
            sign * old.y,
            old.z - height,
            _nanoseconds(old.time),
            row,
        )
        if metres < np.inf:
            new.intensity = min(np.rint(old.intensity * SIGNAL / (metres * metres)), f32(65535))
            new.reflectivity, new.range = np.rint(old.intensity), np.rint((metres + offsets[row]) * f32(1000))


@kernel
def _to_livox(points: Array, stamp_ns: float, out: Array) -> None:
    for k in range(len(points)):
        old, new = points[k], out[k]
        new.x, new.y, new.z, new.intensity = old.x, old.y, old.z, np.rint(old.intensity)
        new.line, new.timestamp = old.ring, stamp_ns + _nanoseconds(old.time)


@kernel
def _to_hesai(points: Array, channels: Array, stamp: float, out: Array) -> None:
    for k in range(len(points)):
        old, new = points[k], out[k]
        new.x, new.y, new.z, new.intensity = old.x, old.y, old.z, np.rint(old.intensity)
        new.ring, new.timestamp = channels[min(old.ring, len(channels) - 1)], stamp + np.float64(old.time)


@kernel
def _to_autoware(points: Array, echo: Array, ranges: Array, kinds: Array, angles: Array, out: Array) -> None:
    for k in range(len(points)):
        old, new, i = points[k], out[k], echo[k]
        ray = i - len(angles) * (i >= len(angles))
        new.x, new.y, new.z, new.intensity = old.x, old.y, old.z, np.rint(old.intensity)
        new.return_type, new.channel, new.time_stamp = kinds[i], old.ring, _nanoseconds(old.time)
        new.azimuth, new.elevation = angles[ray, 0], angles[ray, 1]
        new.distance = ranges[i] if ranges[i] < np.inf else 0
