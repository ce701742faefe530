"""Two recordings on one grid, cut into the samples that are compared."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.angles import nearest_columns, nearest_row
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.recording.drives import RecordedScan, recorded_scans
from lidar_sim_ros.io.recording.hole_causes import distinct_views, find_ego_mask
from lidar_sim_ros.io.recording.projection import BINNED_COLUMNS, NoBeamsError, binned
from lidar_sim_ros.io.recording.range_images import (
    RangeImages,
    check_enough_returns,
    one_sensor,
    to_range_images,
)
from lidar_sim_ros.io.recording.scans import Cloud
from lidar_sim_ros.io.recording.stored_images import ImageScan
from lidar_sim_ros.recordings.statistics import Image, darkest_intensity, images_of

COLUMNS = 512
MOST_OF_A_DRIVE = 50  # clouds
MOST_SCANS = 150  # of a recording
FEWEST_SCANS = 12  # with fewer views, each scan is cut into sectors
SECTORS = 4
PLACES = 8  # with fewer, each drive is cut into stretches
STRETCHES = 4
SAME_SENSOR = np.radians(1.5)  # the most that the beams of two units differ on average


class Samples(NamedTuple):
    """One recording's scans or sectors."""

    images: list[Image]
    places: Array  # for each, an int; those with one number show the same things
    scans: list[Image]  # whole, for the pictures

    def select(self, chosen: Array) -> "Samples":
        return Samples([self.images[k] for k in np.flatnonzero(chosen)], self.places[chosen], self.scans)

    def halves(self) -> tuple["Samples", "Samples"]:
        """Two parts that have no place in common, as nearly equal as the places allow."""
        names, sizes = np.unique(self.places, return_counts=True)
        parts: tuple[list[int], list[int]] = [], []
        for k in np.argsort(-sizes, kind="stable"):
            min(parts, key=lambda part: sizes[part].sum()).append(k)
        in_first = np.isin(self.places, names[parts[0]])
        return self.select(in_first), self.select(~in_first)


class Pair(NamedTuple):
    real: Samples
    simulated: Samples
    in_sectors: bool


def read_pair(real_path: Path, simulated_path: Path, topics: tuple[str, str] = ("", "")) -> Pair:
    """Both recordings along the beams that they share, outside the ego masks of both."""
    sides = [
        (path, _read(path, topic)) for path, topic in zip((real_path, simulated_path), topics, strict=True)
    ]
    try:
        real, simulated = (_images(path, scans) for path, scans in sides)
    except NoBeamsError:  # a Livox, say: both get the same coarse grid
        real, simulated = (_images(path, [_binned(scan) for scan in scans]) for path, scans in sides)
    real, simulated = _on_shared_beams(real, simulated)
    mask = _ego_mask(real) | _ego_mask(simulated)
    real, simulated = (images.evenly_spaced(MOST_SCANS) for images in (real, simulated))
    in_sectors = min(len(distinct_views(images.range)) for images in (real, simulated)) < FEWEST_SCANS
    darkest = darkest_intensity(real)
    return Pair(
        _samples(real, mask, darkest, in_sectors), _samples(simulated, mask, darkest, in_sectors), in_sectors
    )


def _read(path: Path, topic: str) -> list[RecordedScan]:
    scans = list(recorded_scans(path, topic, MOST_OF_A_DRIVE))
    return [scans[k] for k in np.unique(nearest_columns(len(scans), MOST_SCANS))] if scans else []


def _images(path: Path, scans: list[RecordedScan]) -> RangeImages:
    images = one_sensor(to_range_images(scans, path, columns=COLUMNS), path)
    check_enough_returns(images, path)
    return images.with_columns(COLUMNS)


def _binned(recorded: RecordedScan) -> RecordedScan:
    if not isinstance(recorded.scan, Cloud):
        raise InputError(
            f"{recorded.file} holds range images, but the other recording's clouds have no beams"
        )
    return recorded._replace(scan=ImageScan(binned(recorded.scan), np.ones(BINNED_COLUMNS, bool)))


def _on_shared_beams(first: RangeImages, second: RangeImages) -> tuple[RangeImages, RangeImages]:
    """The pairs of beams of which each is the other's nearest."""
    if (
        first.elevation.shape == second.elevation.shape
        and np.abs(first.elevation - second.elevation).mean() < SAME_SENSOR
    ):
        return first, second
    partner = nearest_row(second.elevation, first.elevation)
    is_mutual = nearest_row(first.elevation, second.elevation)[partner] == np.arange(len(partner))
    rows = np.flatnonzero(is_mutual & (np.abs(first.elevation - second.elevation[partner]) < SAME_SENSOR))
    if not len(rows):
        raise InputError("the two recordings have no beam at the same elevation")
    return _with_rows(first, rows), _with_rows(second, partner[rows])


def _with_rows(images: RangeImages, rows: Array) -> RangeImages:
    return replace(
        images,
        range=images.range[:, rows],
        intensity=images.intensity[:, rows],
        elevation=images.elevation[rows],
        ego_mask=None if images.ego_mask is None else images.ego_mask[rows],
    )


def _ego_mask(images: RangeImages) -> Array:
    return find_ego_mask(images) if images.ego_mask is None else images.ego_mask


def _samples(scans: RangeImages, mask: Array, darkest: float, in_sectors: bool) -> Samples:
    whole = images_of(scans, mask, darkest)
    places = _places(scans)
    if not in_sectors:
        return Samples(whole, places, whole)
    sectors = np.split(np.arange(COLUMNS), SECTORS)
    images = [image.columns(columns) for image in whole for columns in sectors]
    if len(np.unique(places)) < PLACES:  # each direction then stands in for a place
        return Samples(images, (places[:, None] * SECTORS + np.arange(SECTORS)).ravel(), whole)
    return Samples(images, places.repeat(SECTORS), whole)


def _places(scans: RangeImages) -> Array:
    """A number for each scan's place. If there are few, each drive is cut into stretches."""
    names, places = np.unique(scans.place, return_inverse=True)
    if len(names) >= PLACES:
        return places
    stretches = np.zeros(len(scans), int)
    for place in range(len(names)):
        own = np.flatnonzero(places == place)
        views = distinct_views(scans.range[own])
        if len(views) >= FEWEST_SCANS:
            view = np.searchsorted(views, np.arange(len(own)), "right") - 1
            stretches[own] = view * STRETCHES // len(views)
    return places * STRETCHES + stretches
