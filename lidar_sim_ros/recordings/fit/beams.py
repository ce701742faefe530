"""A sensor's beams, from its scans and from what is known of its model."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.recording.projection import find_rings
from lidar_sim_ros.io.recording.range_images import RangeImages
from lidar_sim_ros.io.recording.scans import Cloud
from lidar_sim_ros.recordings.fit.lasers import Lines
from lidar_sim_ros.recordings.fit.options import NO_SENSOR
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
NARROWEST_CROP = 1 / 12  # of a turn
USUAL_RATES = 5, 10, 15, 20  # Hz
MOST_THINNED = 1024  # columns of a stored image that has fewer than its sensor
_STAGGER = "start_deg", "clockwise", "azimuth_offsets_deg", "pixel_shifts"
SAME_PACE = 0.05  # the fraction by which a head's speed wavers


class Beams(NamedTuple):
    keys: Keys  # of a sensor file, with no response yet
    rings: Array  # for each row of the images, its beam's number in that sensor
    total: int  # of the sensor's beams, of which the images may lack some
    lines: Lines  # of the images' rows
    summary: str


def fit_beams(images: RangeImages, clouds: list[Cloud], named: str) -> Beams:
    """The beams of the sensor that recorded `images`.

    Args:
        images: The scans.
        clouds: Some of them as clouds, if they came so. Only clouds show where each laser sits.
        named: The user's `sensor`, which gives the timing and the datasheet. If it is empty, a preset that
            has these beams does, and if it is NO_SENSOR, none.
    """
    seen = images.elevation.astype(float)
    lines = _beam_lines(clouds, seen) if clouds else Lines(seen, np.zeros(len(seen)))
    columns = images.range.shape[2]
    basis = named or _recognised(lines.elevation, columns, is_native=bool(clouds))
    top, bottom = np.degrees(lines.elevation[[0, -1]])
    summary = f"Beams: {len(seen)}, from {top:.1f} to {bottom:.1f} degrees."
    if basis == NO_SENSOR:
        keys: Keys = {"columns": columns, "elevations_deg": np.degrees(lines.elevation).round(3).tolist()}
        if clouds:
            keys["origins"] = [[0, 0, height] for height in lines.height.round(4).tolist()]
        summary += " The rate, the detection ranges and the optics are defaults, since the model is unknown."
        return Beams(keys | _limits(images), np.arange(len(seen))[::-1], len(seen), lines, summary)

    head = Sensor.named(basis).head
    if head is None:
        raise InputError(f"{basis} has no spinning head, and only such a sensor can be fitted")
    rows, error = _matched_rows(head, lines.elevation)
    if error > SAME_MODEL:
        raise InputError(
            f"the scans have {len(seen)} beams from {top:.1f} to {bottom:.1f} degrees, which are not "
            f"those of {basis}: name another --sensor, or `{NO_SENSOR}`"
        )
    source = named_source(basis)
    keys = _all_keys(source)
    if not isinstance(source, Path) or source in PRESETS.values():  # a unit's own calibration is better
        keys |= _measured_geometry(head, rows, lines.elevation, lines.height if clouds else None)
    if not (clouds or named):  # stored images have their beams aligned, and so will the sensor's own
        keys = {name: value for name, value in keys.items() if name not in _STAGGER}
    summary += f" The timing, the detection ranges and the optics are those of {basis}."
    if not keys.get("field_of_view_deg"):
        pace = _measured_pace(head, keys, columns, is_native=bool(clouds))
        keys |= pace
        if "rate" in pace:
            summary += f" Its lasers fire at a fixed pace, so {columns} columns mean {pace['rate']:g} Hz."
    total = len(head.elevation)
    return Beams(keys, total - 1 - rows, total, lines, summary)


def _beam_lines(clouds: list[Cloud], seen_from_origin: Array) -> Lines:
    """The line on which each beam's points lie."""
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
    return Lines(fitted[0], fitted[1])


def _matched_rows(head: Head, elevation: Array) -> tuple[Array, float]:
    """The head's row for each elevation, and their mean distance in radians."""
    if not FEWEST_SEEN * len(head.elevation) <= len(elevation) <= len(head.elevation):
        return np.zeros(0, int), np.inf
    _, rows = linear_sum_assignment((elevation[:, None] - head.elevation) ** 2)
    return rows, float(np.abs(head.elevation[rows] - elevation).mean())


def _recognised(elevation: Array, columns: int, *, is_native: bool) -> str:
    """The preset that has these beams and can have these columns, or NO_SENSOR."""
    errors = {NO_SENSOR: RECOGNISED}
    for name in PRESETS:
        sensor = Sensor.preset(name)
        if not (head := sensor.head):
            continue
        rate = sensor.datasheet.rate * head.columns / columns
        has_its_pace = not head.delay.any() or np.isclose(rate, USUAL_RATES, rtol=SAME_PACE).any()
        if has_its_pace or (not is_native and columns <= MOST_THINNED):
            # A dense head has a beam near any elevation, so missing beams count against it.
            missing = 1 - len(elevation) / len(head.elevation)
            errors[name] = _matched_rows(head, elevation)[1] + 4 * RECOGNISED * max(missing, 0)
    return min(errors, key=lambda name: errors[name])


def _all_keys(source: Path | Keys) -> Keys:
    """A sensor's keys with those of its preset and calibration, so that the new file needs neither."""
    if isinstance(source, Path):
        source = with_sources(read_keys(source.expanduser()), source.expanduser().parent)
    references = SensorSources.model_fields.keys() - {"field_of_view_deg"}
    own = {name: value for name, value in source.items() if name not in references}
    return json.loads(json.dumps(own, default=lambda array: array.tolist()))  # plain lists and numbers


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


def _limits(images: RangeImages) -> Keys:
    """For an unknown model, the limits of range must admit what the sensor has measured."""
    defaults = Datasheet()
    nearest, farthest = np.quantile(images.range[images.range > 0], [0.001, 0.9999]).tolist()
    return {
        "max_range": max(round(1.1 * farthest), defaults.max_range),
        "min_range": min(round(0.9 * nearest, 2), defaults.min_range),
    }


def recorded_view(covered: Array) -> list[float] | None:
    """A sensor file's `field_of_view_deg`, if clouds have no return in a wide sector; columns bool."""
    if covered.all() or not covered.any():
        return None
    start = int(np.argmax(covered))  # so that no gap lies across the ends
    gaps = ndimage.find_objects(ndimage.label(~np.roll(covered, -start))[0])
    (widest,) = max(gaps, key=lambda gap: gap[0].stop - gap[0].start)
    if widest.stop - widest.start < NARROWEST_CROP * len(covered):
        return None
    edges_deg = 180 - (np.array([widest.start, widest.stop]) + start) * (360 / len(covered))
    return ((edges_deg + 180) % 360 - 180).round(2).tolist()
