"""The steps from a recording to a sensor file."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.angles import column_azimuths, nearest_columns
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.recording.drives import recorded_scans
from lidar_sim_ros.io.recording.hole_causes import FEWEST_VIEWS, STEEP, has_travelled
from lidar_sim_ros.io.recording.range_images import (
    RangeImages,
    check_enough_returns,
    one_sensor,
    to_range_images,
)
from lidar_sim_ros.io.recording.scans import Cloud
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.options import SHIPPED_MODELS
from lidar_sim_ros.raydrop.real_scans import FEWEST_LEVELS
from lidar_sim_ros.recordings import statistics
from lidar_sim_ros.recordings.fit import drops, lasers
from lidar_sim_ros.recordings.fit.beams import Beams, fit_beams, recorded_view
from lidar_sim_ros.recordings.fit.options import FitSettings
from lidar_sim_ros.recordings.fit.streets import Twin, is_street
from lidar_sim_ros.recordings.ground import find_ground
from lidar_sim_ros.recordings.statistics import Image
from lidar_sim_ros.sensor.calibrations.models import Keys
from lidar_sim_ros.sensor.datasheet import Datasheet
from lidar_sim_ros.sensor.response import Losses, Response

MOST_OF_A_DRIVE = 48  # clouds
MOST_CLOUDS = 96
MOST_PIXELS = 2_500_000  # of the scans that give the response and the calibration
CLOUDS_FOR_BEAMS = 8
_OF_INTENSITY = [name for name in Response.model_fields if name.startswith(("intensity", "speckle"))]
EDGE_DEG = 10  # inside each edge of a field of view
DENSE_EDGE = 0.4  # of the usual fraction of returns


class Fit(NamedTuple):
    keys: Keys  # of the sensor file
    summary: list[str]  # a sentence on each part
    real: list[Image]
    simulated: list[Image]  # of our streets with that sensor; empty unless the recording is of streets
    mask: Array  # beams x columns bool


def fit_sensor(path: Path, settings: FitSettings, topic: str = "") -> Fit:
    """Fit a sensor file to a recording. `topic` is the bags' cloud topic, if they have several."""
    models = [Model.load(name) for name in (*SHIPPED_MODELS, settings.model) if name]
    images, clouds = _read(path, topic)
    beams = fit_beams(images, clouds, settings.sensor)
    mask = drops.blanked_pixels(images)
    summary = [f"Scans read: {len(images)}. {beams.summary}", _of_mask(images, mask)]

    few = _balanced(replace(images, range=images.range * ~mask))
    fitted = Response.model_fields.keys() | Losses.model_fields.keys()
    keys = {name: value for name, value in beams.keys.items() if name not in fitted}
    keys |= _range_response(few, beams) | _intensity_response(few, beams, summary)

    left_out = mask if images.ego_mask is None else mask | images.ego_mask
    real = statistics.images_of(few, left_out, statistics.darkest_intensity(few))
    simulated = []
    heights = find_ground(few).heights
    if settings.match_streets and is_street(few, heights):
        height = float(np.nanmedian(heights))
        twin = Twin(few, beams.rings, height, left_out, keys)
        keys |= twin.matched(real, keys)
        simulated = twin.images(keys, real[0].darkest)
        summary.append(
            f"The intensity scale and the noise are matched on random streets, seen from {height:.2f} m."
        )
    else:
        # Without a known scene, the model's own scale is the best guess.
        keys |= {
            name: beams.keys[name] for name in ("intensity_curve", "intensity_falloff") if name in beams.keys
        }
        summary.append(f"The intensity scale is not fitted: {_why_unmatched(settings, heights)}.")

    if clouds:
        keys |= _field_of_view(images, beams, summary)
    keys["shadow"] = drops.as_sectors(mask, beams.rings) + _dead_beams(beams)
    keys["drop_calibrations"] = _calibrations({m.name: m for m in models}, few, mask, beams, summary)
    Datasheet.pick(keys)  # checks them
    return Fit({"format": 2} | keys, summary, real, simulated, mask)


def _read(path: Path, topic: str) -> tuple[RangeImages, list[Cloud]]:
    scans = list(recorded_scans(path, topic, MOST_OF_A_DRIVE))
    if sum(isinstance(recorded.scan, Cloud) for recorded in scans) > MOST_CLOUDS:
        scans = [scans[k] for k in nearest_columns(len(scans), MOST_CLOUDS)]
    images = one_sensor(to_range_images(scans, path, columns=None), path)
    check_enough_returns(images, path)
    if np.median(images.intensity[images.range > 0]) < 0:
        raise InputError(
            f"{path}: the intensities are mostly negative, as decibels are: they must grow from zero"
        )
    images.intensity.clip(0, 255, out=images.intensity)
    clouds = [recorded.scan for recorded in scans if isinstance(recorded.scan, Cloud)]
    return images, clouds[:: len(clouds) // CLOUDS_FOR_BEAMS + 1]


def _balanced(images: RangeImages) -> RangeImages:
    """Few enough scans. A long drive repeats itself, so it gets fewer than its share."""
    _, place, sizes = np.unique(images.place, return_inverse=True, return_counts=True)
    most = max(MOST_PIXELS // images.range[0].size, 4)
    if len(images) <= most:
        return images
    order = np.argsort(place, kind="stable")
    weight = np.cumsum(sizes[place[order]] ** -0.7)
    return images.select(
        np.unique(order[np.searchsorted(weight, (np.arange(most) + 0.5) * weight[-1] / most)])
    )


def _by_ring(values: Array, beams: Beams, neutral: float, digits: int) -> list[float]:
    """From the images' rows to a sensor file's list, in which unseen beams are neutral."""
    listed = np.full(beams.total, neutral, float)
    listed[beams.rings] = values
    return (listed.round(digits) + 0.0).tolist()  # the sum turns -0.0 into 0.0


def _range_response(images: RangeImages, beams: Beams) -> Keys:
    metres, radians = lasers.range_errors(images, beams.lines)
    keys: Keys = {
        "range_errors": _by_ring(metres.clip(-0.2, 0.2), beams, 0, 4),
        "elevation_errors_deg": _by_ring(np.degrees(radians).clip(-0.5, 0.5), beams, 0, 3),
    }
    datasheet = Datasheet.pick(beams.keys)
    noise = lasers.range_noise(images)
    if np.isfinite(noise):
        keys["noise_floor"] = round(max(noise**2 - datasheet.range_step**2 / 12, 1e-6) ** 0.5, 4)
    return keys


def _intensity_response(images: RangeImages, beams: Beams, summary: list[str]) -> Keys:
    levels = np.unique(images.intensity[images.range > 0])
    if len(levels) < FEWEST_LEVELS:
        summary.append("The scans have no intensities.")
        images.intensity[:] = 0
        return {name: beams.keys[name] for name in _OF_INTENSITY if name in beams.keys}
    # The darker levels are all in use. Their mean gap holds even if a conversion has rounded them again.
    step = float(np.diff(levels[: max(min(len(levels) // 2, 40), 2)]).mean())
    step = round(step) if abs(step - round(step)) < 0.1 * step else round(step, 2) * (step > 0.2)
    gains, offsets = lasers.intensity_errors(images, beams.lines)
    speckle, noise = lasers.intensity_noise(images, step)
    return {
        "intensity_floor": round(min(float(levels[0]), 100), 2),
        "intensity_step": min(step, 100),
        "speckle": round(min(speckle, 2), 3),
        "intensity_noise": round(noise, 3),
        "intensity_gains": _by_ring(gains, beams, 1, 3),
        "intensity_offsets": _by_ring(offsets, beams, 0, 2),
    }


def _dead_beams(beams: Beams) -> list[list[float]]:
    """A beam that no cloud holds is dead if it lies among the others. Above them, it may see only sky."""
    between = set(range(beams.rings.min(), beams.rings.max())) - set(beams.rings.tolist())
    return [[ring, -180.0, 180.0] for ring in sorted(between)]


def _calibrations(
    models: dict[str, Model], images: RangeImages, mask: Array, beams: Beams, summary: list[str]
) -> list[Keys]:
    entries = []
    for name, model in models.items():
        if found := drops.calibrate(model, images, mask):
            terms = {
                key: round(getattr(found, key), 3)
                for key in ("slope", "offset", "per_log_range", "per_reflectance")
            }
            entries.append(
                {"model": name} | terms | {"beam_offsets": _by_ring(found.row_offsets, beams, 0, 2)}
            )
            before, after = found.losses
            summary.append(
                f"Ray-drop model `{name}`: on these scans its log loss was {before:.2f} times that of "
                f"a constant drop rate, and is {after:.2f} times with the calibration."
            )
    return entries


def _field_of_view(images: RangeImages, beams: Beams, summary: list[str]) -> Keys:
    """Clouds do not say what they left out. A sector in which even the ground is missing was cropped."""
    view = recorded_view(images.covered.max(axis=0))
    if not view or beams.keys.get("field_of_view_deg"):
        return {}
    text = f"No return lies in the {(view[0] - view[1]) % 360:.0f} degrees to the left of azimuth {view[1]:g}"
    is_cropped = images.elevation.min() < STEEP and _has_sharp_edges(images, view)
    if len(images) > 1 and (is_cropped or has_travelled(images)):
        summary.append(f"{text}, so the rest becomes the field of view.")
        return {"field_of_view_deg": view}
    summary.append(f"{text}. If the sensor sees no more, add `field_of_view_deg: {view}` to the file.")
    return {}


def _has_sharp_edges(images: RangeImages, view: list[float]) -> bool:
    """Returns are dense up to a crop, but thin out towards something that is inside the minimum range."""
    density = (images.range > 0).mean(axis=(0, 1))
    azimuth_deg = np.degrees(column_azimuths(len(density)))
    edges = (azimuth_deg - view[0]) % 360 < EDGE_DEG, (view[1] - azimuth_deg) % 360 < EDGE_DEG
    return all(density[edge].mean() > DENSE_EDGE * np.median(density[density > 0]) for edge in edges)


def _of_mask(images: RangeImages, mask: Array) -> str:
    if not has_travelled(images):
        return f"No ego mask is fitted: that needs scans from {FEWEST_VIEWS} or more positions."
    return f"The ego mask blanks {mask.mean():.1%} of the rays."


def _why_unmatched(settings: FitSettings, heights: Array) -> str:
    if not settings.match_streets:
        return "as asked"
    return (
        "the scans are not of streets"
        if np.isfinite(heights).any()
        else "no ground was found below the sensor"
    )
