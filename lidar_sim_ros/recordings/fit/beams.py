"""A sensor's beams, from its scans and from what is known of its model."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.recording.projection import find_rings
from lidar_sim_ros.io.recording.range_images import RangeImages
from lidar_sim_ros.io.recording.scans import Cloud
from lidar_sim_ros.sensor.calibrations.models import Keys
from lidar_sim_ros.sensor.datasheet import Datasheet, SensorSources
from lidar_sim_ros.sensor.files import PRESETS, named_source, read_keys, with_sources
from lidar_sim_ros.sensor.head import Head
from lidar_sim_ros.sensor.sensor import Sensor

RECOGNISED = np.radians(0.7)  # the most that a preset's beams are from the scans', on average
SAME_MODEL = np.radians(1.5)  # the same for a sensor that the user names
FEWEST_SEEN = 0.6  # of a model's beams; the others may look at the sky
ORIGIN_PRIOR = 0.05  # metres of height that a laser's origin is expected to be off, beside...
ELEVATION_NOISE = 0.01  # ...this many radians, shared by all its points
_STAGGER = "start_deg", "clockwise", "azimuth_offsets_deg", "pixel_shifts"
SAME_PACE = 0.05  # the fraction by which a head's speed wavers


class Beams(NamedTuple):
    keys: Keys  # of a sensor file, with no response yet
    rings: Array  # for each row of the images, its beam's number in that sensor
    total: int  # of the sensor's beams, of which the images may lack some
    basis: str  # what the datasheet's values come from; empty for the defaults


def fit_beams(images: RangeImages, clouds: list[Cloud], named: str) -> Beams:
    """The beams of the sensor that recorded `images`.

    Args:
        images: The scans.
        clouds: Some of them as clouds, if they came so. Only clouds show where each laser sits.
        named: The user's `sensor`, which gives the timing and the datasheet. If it is empty, a preset that
            has these beams does.
    """
    elevation = images.elevation.astype(float)
    heights = None
    if clouds:
        elevation, heights = _beam_lines(clouds, elevation)
    columns = images.range.shape[2]
    basis = named or _recognised(elevation)
    if not basis:
        keys: Keys = {"columns": columns, "elevations_deg": np.degrees(elevation).round(3).tolist()}
        if heights is not None:
            keys["origins"] = [[0, 0, height] for height in heights.round(4).tolist()]
        return Beams(_wide_enough(keys, images), np.arange(len(elevation))[::-1], len(elevation), "")

    head = Sensor.named(basis).head
    if head is None:
        raise InputError(f"{basis} has no spinning head, and only such a sensor can be fitted")
    rows, error = _matched_rows(head, elevation)
    if error > SAME_MODEL:
        top, bottom = np.degrees(elevation[[0, -1]])
        raise InputError(
            f"the scans have {len(elevation)} beams from {top:.1f} to {bottom:.1f} degrees, which are not "
            f"those of {basis}: name another --sensor, or none"
        )
    source = named_source(basis)
    keys = _all_keys(source)
    if not isinstance(source, Path) or source in PRESETS.values():  # a unit's own calibration is better
        keys |= _measured_geometry(head, rows, elevation, heights)
    if not (clouds or named):  # stored images have their beams aligned, and so will the sensor's own
        keys = {name: value for name, value in keys.items() if name not in _STAGGER}
    if not keys.get("field_of_view_deg"):
        keys |= _measured_pace(head, keys, columns, is_native=bool(clouds))
    count = len(head.elevation)
    return Beams(_wide_enough(keys, images), count - 1 - rows, count, basis)


def _beam_lines(clouds: list[Cloud], seen_from_origin: Array) -> tuple[Array, Array]:
    """Each beam's elevation, and the height at which it starts: its points lie on that line."""
    slopes: dict[int, list[Array]] = {}
    nearness: dict[int, list[Array]] = {}
    for cloud in clouds:
        horizontal = np.hypot(cloud.xyz[:, 0], cloud.xyz[:, 1]).clip(0.05)
        for name, points in find_rings(cloud).points.items():
            slopes.setdefault(name, []).append(cloud.xyz[points, 2] / horizontal[points])
            nearness.setdefault(name, []).append(1 / horizontal[points])
    lines = []
    for name in slopes:
        y = np.concatenate(slopes[name]).astype(float)
        x = np.concatenate(nearness[name]).astype(float)
        # A beam that sees one distance only cannot tell its height from its angle, and keeps the origin's.
        noise = min(y.var() + 1e-8, ELEVATION_NOISE**2) * 0.01
        height = np.mean((x - x.mean()) * (y - y.mean())) / (x.var() + noise / ORIGIN_PRIOR**2)
        lines.append((np.arctan(np.median(y)), np.arctan(np.median(y - height * x)), height))
    apparent, elevation, heights = np.array(lines).T
    rows, found = linear_sum_assignment((seen_from_origin[:, None] - apparent) ** 2)
    fitted = np.array([seen_from_origin, np.zeros(len(seen_from_origin))])
    fitted[:, rows] = elevation[found], heights[found]
    return fitted[0], fitted[1]


def _matched_rows(head: Head, elevation: Array) -> tuple[Array, float]:
    """The head's row for each elevation, and their mean distance in radians."""
    if not FEWEST_SEEN * len(head.elevation) <= len(elevation) <= len(head.elevation):
        return np.zeros(0, int), np.inf
    _, rows = linear_sum_assignment((elevation[:, None] - head.elevation) ** 2)
    return rows, float(np.abs(head.elevation[rows] - elevation).mean())


def _recognised(elevation: Array) -> str:
    """The preset whose beams these are, if there is one."""
    errors = {}
    for name in PRESETS:
        if (head := Sensor.preset(name).head) and len(elevation) > 1:
            # A dense head has a beam near any elevation, so missing beams count against it.
            missing = 1 - len(elevation) / len(head.elevation)
            errors[name] = _matched_rows(head, elevation)[1] + 4 * RECOGNISED * max(missing, 0)
    best = min(errors, key=lambda name: errors[name], default="")
    return best if best and errors[best] < RECOGNISED else ""


def _all_keys(source: Path | Keys) -> Keys:
    """A sensor's keys with those of its preset and calibration, so that the new file needs neither."""
    if isinstance(source, Path):
        source = with_sources(read_keys(source.expanduser()), source.expanduser().parent)
    references = SensorSources.model_fields.keys() - {"field_of_view_deg"}
    return {
        name: np.asarray(value, object).tolist() for name, value in source.items() if name not in references
    }


def _measured_geometry(head: Head, rows: Array, elevation: Array, heights: Array | None) -> Keys:
    """The lists stay in the order of the lasers' ids, which packets need."""
    by_laser = np.argsort(head.laser)
    elevations = head.elevation.copy()
    elevations[rows] = elevation
    keys: Keys = {"elevations_deg": np.degrees(elevations[by_laser]).round(3).tolist()}
    if heights is not None:
        origins = head.origin.copy()
        origins[rows, 2] = heights
        origins[:, 2] -= head.height
        keys |= {"origins": origins[by_laser].round(4).tolist(), "focus": 0.0}
    return keys


def _measured_pace(head: Head, keys: Keys, columns: int, *, is_native: bool) -> Keys:
    """The columns, and the rate that goes with them. Stored images may have fewer than the sensor."""
    if abs(columns / head.columns - 1) < SAME_PACE:
        return {}
    if not head.delay.any():
        return {"columns": columns} if is_native or columns > head.columns else {}
    if not is_native:
        return {}
    # Lasers that fire in turn keep their pace, so the columns tell how fast the head turns.
    rate = float(max(round(Datasheet.pick(keys).rate * head.columns / columns), 1))
    return {"rate": rate, "columns": head.with_period(1 / rate).columns}


def _wide_enough(keys: Keys, images: RangeImages) -> Keys:
    """The limits of range must admit what the sensor has measured."""
    datasheet = Datasheet.pick(keys)
    nearest, farthest = np.quantile(images.range[images.range > 0], [1e-4, 1 - 1e-5]).tolist()
    if farthest > datasheet.max_range:
        keys = keys | {"max_range": round(1.1 * farthest)}
    if nearest < datasheet.min_range:
        keys = keys | {"min_range": round(0.9 * nearest, 2)}
    return keys
