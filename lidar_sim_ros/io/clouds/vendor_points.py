"""Points as Velodyne's, Ouster's, Hesai's, Livox's and Autoware's drivers lay them out, byte for byte."""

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
OUSTER_SIGNAL = f32(1000)  # Ouster's raw signal for each percent of reflectance at 1 m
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


def _ouster_layout(ring: str) -> np.dtype:
    fields = [("intensity", "<f4"), ("t", "<u4"), ("reflectivity", "<u2"), ("ring", ring), ("ambient", "<u2")]
    names, formats = zip(*_XYZ, *fields, ("range", "<u4"), strict=True)
    offsets = 0, 4, 8, 16, 20, 24, 26, 28, 32
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": 48})


OUSTER = _ouster_layout(ring="<u2")
OUSTER_RING8 = _ouster_layout(ring="u1")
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


def velodyne_points(listing: Listing) -> Array:
    """The listing's own points, changed in place to have whole intensities, and NaN for that of a miss."""
    points = listing.points
    points["intensity"] = np.where(np.isnan(points["x"]), f32("nan"), np.rint(points["intensity"]))
    return points


def ouster_points(
    listing: Listing, scan: Scan, head: Head | None, layout: np.dtype, *, turned: bool
) -> Array:
    """Points in one of Ouster's layouts, in which ring 0 is the top beam.

    Args:
        listing: The points.
        scan: The scan that they are from.
        head: The sensor's head, if it has one.
        layout: OUSTER or OUSTER_RING8.
        turned: Whether to give them in the frame os_lidar, which lies in the head and faces backwards.
    """
    out = np.zeros(len(listing.points), layout)
    range_offsets = head.range_offset if head else np.zeros(_ring_count(scan))
    sign = -1 if turned else 1
    height = head.height if head and turned else 0
    _to_ouster(listing, scan.echoes.range.ravel(), range_offsets.astype(f32), f32(sign), f32(height), out)
    return out


def livox_points(listing: Listing, stamp_ns: int) -> Array:
    """Points of the type LIVOX, with absolute times in nanoseconds. The sweep starts at `stamp_ns`."""
    out = np.zeros(len(listing.points), LIVOX)
    _to_livox(listing.points, float(stamp_ns), out)
    return out


def hesai_points(listing: Listing, scan: Scan, head: Head | None, stamp_ns: int) -> Array:
    """Points of the type HESAI, with absolute times in seconds. The ring is the channel's index."""
    out = np.zeros(len(listing.points), HESAI)
    channels = head.laser[::-1] if head else np.arange(_ring_count(scan))
    _to_hesai(listing.points, channels.astype(np.uint16), stamp_ns / 1e9, out)
    return out


def autoware_points(listing: Listing, scan: Scan, numbering: str) -> Array:
    """Points of the type AUTOWARE. As in Autoware's driver, the azimuth runs clockwise from x.

    Args:
        listing: The points.
        scan: The scan that they are from.
        numbering: Whose codes the field `return_type` holds: "autoware" or "nebula".
    """
    out = np.empty(len(listing.points), AUTOWARE)
    ranges = scan.echoes.range
    return_types = _return_types(ranges, scan.return_mode, _RETURN_TYPES[numbering])
    _to_autoware(listing, ranges.ravel(), return_types.ravel(), _angles(scan.rays), out)
    return out


def _ring_count(scan: Scan) -> int:
    return int(scan.rays.ring.max(initial=0)) + 1


def _return_types(ranges: Array, return_mode: str, codes: dict[str, int]) -> Array:
    """Echoes x rays uint8. Of a dual return's two echoes, the first row holds the stronger."""
    if len(ranges) == 1:
        return np.full(ranges.shape, codes.get(return_mode, codes["strongest"]), np.uint8)
    cases = [("only", "only"), ("strong first", "weak last"), ("strong last", "weak first")]
    table = np.array([[codes[kind] for kind in pair] for pair in cases], np.uint8)
    has_both = np.isfinite(ranges).all(axis=0)
    weak_is_first = has_both & (ranges[1] < ranges[0])
    case = has_both.astype(np.intp) + weak_is_first
    return table.T.take(case, axis=1)


@lru_cache(maxsize=2)
def _angles(rays: Rays) -> Array:
    """Rays x 2 float32: the clockwise azimuth and the elevation, in radians."""
    x, y, z = rays.direction.T
    azimuth = -np.arctan2(y, x) % f32(2 * math.pi)
    elevation = np.arctan2(z, np.hypot(x, y))
    return np.column_stack([azimuth, elevation])


@inline
def _nanoseconds(seconds: f32) -> float:
    return np.rint(np.float64(seconds) * 1e9)


@kernel
def _to_ouster(
    listing: Listing, ranges: Array, range_offsets: Array, sign: f32, height: f32, out: Array
) -> None:
    points, echo = listing
    for k in range(len(points)):
        old = points[k]
        new = out[k]
        distance = ranges[echo[k]]
        beam = max(len(range_offsets) - 1 - old.ring, 0)
        new.x, new.y, new.z = sign * old.x, sign * old.y, old.z - height
        new.t = _nanoseconds(old.time)
        new.ring = beam
        if distance < np.inf:
            new.intensity = min(np.rint(old.intensity * OUSTER_SIGNAL / (distance * distance)), f32(65535))
            new.reflectivity = np.rint(old.intensity)
            new.range = np.rint((distance + range_offsets[beam]) * f32(1000))


# The next three kernels read neighbouring fields before they write any, which compiles to faster code.
@kernel
def _to_livox(points: Array, stamp_ns: float, out: Array) -> None:
    for k in range(len(points)):
        old = points[k]
        new = out[k]
        new.x, new.y, new.z, new.intensity = old.x, old.y, old.z, np.rint(old.intensity)
        new.line = old.ring
        new.timestamp = stamp_ns + _nanoseconds(old.time)


@kernel
def _to_hesai(points: Array, channels: Array, stamp_s: float, out: Array) -> None:
    for k in range(len(points)):
        old = points[k]
        new = out[k]
        new.x, new.y, new.z, new.intensity = old.x, old.y, old.z, np.rint(old.intensity)
        new.ring = channels[min(old.ring, len(channels) - 1)]
        new.timestamp = stamp_s + np.float64(old.time)


@kernel
def _to_autoware(listing: Listing, ranges: Array, return_types: Array, angles: Array, out: Array) -> None:
    points, echo = listing
    for k in range(len(points)):
        old = points[k]
        new = out[k]
        i = echo[k]
        ray = i - len(angles) * (i >= len(angles))  # with two echoes at most, this is a faster i % rays
        new.x, new.y, new.z, new.intensity = old.x, old.y, old.z, np.rint(old.intensity)
        time_ns = _nanoseconds(old.time)
        ring = old.ring
        new.return_type = return_types[i]
        new.channel = ring
        new.time_stamp = time_ns
        new.azimuth, new.elevation = angles[ray, 0], angles[ray, 1]
        new.distance = ranges[i] if ranges[i] < np.inf else 0
