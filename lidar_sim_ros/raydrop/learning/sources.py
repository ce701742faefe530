"""Finds range images in whatever the user recorded: bags, cloud files or .npz files."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.clouds.npz import read_array
from lidar_sim_ros.io.recording.entries import entries_of, is_bag, is_cloud_file, no_clouds
from lidar_sim_ros.io.recording.scans import Cloud, read_bag, read_cloud, read_scan_in
from lidar_sim_ros.raydrop.learning.images import RangeImages
from lidar_sim_ros.raydrop.learning.projection import Beam, project
from lidar_sim_ros.raydrop.model import Domain
from lidar_sim_ros.raydrop.range_image import COLUMNS

# These two files may lie beside the data, or in the folder above.
ANGLES = "angles.npz"
EGO_MASK = "mount_shadow.npz"
RANGE_UNIT = 0.002  # metres, in files of whole numbers
MOST_SCANS = 20_000  # of a bag, and of a folder of clouds; more are thinned evenly
ROW_MULTIPLE = 16  # images are padded to this, which the networks need
BODY_BELOW = np.radians(-8)  # rays above this miss so often for the sky that only constant misses count

Scans = Iterator[tuple[str, dict[int, Beam]]]  # each with the name of its drive


def load_images(path: Path, topic: str = "") -> RangeImages:
    """Read real scans as range images.

    Args:
        path: A bag, a file, or a folder of them. Each bag, each .npz and each folder of clouds is a drive.
        topic: The bags' cloud topic, if they have several.
    """
    scans = [(drive, beams) for drive, beams in _scans(path, topic) if beams]
    if not scans:
        raise InputError(f"{no_clouds(path)}. Range images may come as .npz")
    elevation_of_beam = _common_beams([beams for _, beams in scans])
    rows = len(elevation_of_beam)
    padding = -rows % ROW_MULTIPLE

    images = np.zeros((len(scans), rows + padding, COLUMNS), np.float32)
    for image, (_, beams) in zip(images, scans, strict=True):
        for row, name in enumerate(elevation_of_beam):
            if name in beams:
                image[row] = beams[name].range
    elevation = np.pad(np.array(list(elevation_of_beam.values()), np.float32), (0, padding), "edge")
    ego_mask = _ego_mask(path, images[:, :rows], elevation[:rows])
    ego_mask = np.pad(ego_mask, ((0, padding), (0, 0)), constant_values=True)
    if not images.any() or ego_mask.all():
        raise InputError(f"the scans in {path} have almost no returns")
    nearest = float(images.min(where=images > 0, initial=np.inf))
    domain = Domain(elevation, ego_mask, nearest, float(images.max()))
    return RangeImages(images, np.array([drive for drive, _ in scans]), domain)


def _common_beams(scans: list[dict[int, Beam]]) -> dict[int, float]:
    """The median elevation of each beam that returns in at least 5% of the scans, top beam first."""
    seen = Counter(name for beams in scans for name in beams)
    elevation = {
        name: float(np.median([beams[name].elevation for beams in scans if name in beams]))
        for name in seen
        if seen[name] >= len(scans) / 20
    }
    if len(elevation) < len(seen):
        logging.getLogger(__name__).warning(
            "%d beams that return in under 5%% of scans are left out", len(seen) - len(elevation)
        )
    return dict(sorted(elevation.items(), key=lambda beam: -beam[1]))


def _ego_mask(path: Path, images: Array, elevation: Array) -> Array:
    """Where the recording vehicle blanks the scan: as given, or where rays miss too often, with a margin."""
    if given := _beside(path, EGO_MASK):
        mask = read_array(given, "shadow")
        if mask.shape != images.shape[1:]:
            raise InputError(f"{given}: 'shadow' is {mask.shape}, but the images are {images.shape[1:]}")
        return mask.astype(bool)
    if len(images) < 4:  # too few to tell the vehicle from chance
        return np.zeros(images.shape[1:], bool)
    too_often = np.where(elevation < BODY_BELOW, min(0.35 + 1.5 / len(images) ** 0.5, 0.99), 0.99)
    blanked = (images == 0).mean(axis=0) > too_often[:, None]
    return ndimage.maximum_filter(blanked, 5, mode=("constant", "wrap"))


def _beside(path: Path, name: str) -> Path | None:
    folder = (path if path.is_dir() else path.parent).resolve()
    return next((found for found in (folder / name, folder.parent / name) if found.is_file()), None)


def _scans(root: Path, topic: str) -> Scans:
    def drive(entry: Path, own_name: str) -> str:
        """All within a subfolder is one drive."""
        inner = entry.relative_to(root).parts
        return inner[0] if len(inner) > 1 else own_name

    entries = sorted(entries_of(root), key=_reading_order)
    thinned = _thinned_cloud_files(entries)
    for entry in entries:
        if is_bag(entry):
            clouds = read_bag(entry, topic, MOST_SCANS)
            yield from ((drive(entry, entry.stem), _projected(cloud, entry)) for cloud in clouds)
        elif entry in thinned:
            cloud = read_cloud(entry) if entry == root else read_scan_in(root, entry)
            if cloud:
                yield drive(entry, entry.parent.resolve().name), _projected(cloud, entry)
        elif entry.suffix.lower() == ".npz" and entry.name not in (ANGLES, EGO_MASK):
            yield from ((drive(entry, entry.stem), beams) for beams in _stored(entry))


def _reading_order(entry: Path) -> tuple[str, ...]:
    """A folder's own clouds first, then its other entries by name. A resumed run needs the same order."""
    if is_cloud_file(entry):
        return *entry.parent.parts, "", entry.name
    return *entry.parent.parts, entry.name


def _thinned_cloud_files(entries: list[Path]) -> set[Path]:
    """At most MOST_SCANS of each folder, evenly spaced."""
    folders = defaultdict(list)
    for file in filter(is_cloud_file, entries):
        folders[file.parent].append(file)
    return {file for files in folders.values() for file in files[:: math.ceil(len(files) / MOST_SCANS)]}


def _projected(cloud: Cloud, path: Path) -> dict[int, Beam]:
    try:
        return project(cloud)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _stored(path: Path) -> Iterator[dict[int, Beam]]:
    """Range images, with their rays' directions in the same file or their angles in ANGLES."""
    stored = read_array(path, "range")
    stored = stored[None] if stored.ndim == 2 else stored
    metres = stored.astype(np.float32) * np.float32(RANGE_UNIT if stored.dtype.kind in "iu" else 1)
    metres[~(np.isfinite(metres) & (metres > 0))] = 0
    has_directions = "directions" in _names(path)
    angles = None if has_directions else _beside(path, ANGLES)
    if not (has_directions or angles):
        raise InputError(
            f"{path} needs an array `directions`, or {ANGLES} beside it with the beams' `elevation`"
        )
    layout = read_array(angles, "elevation") if angles else read_array(path, "directions")
    if metres.ndim != 3 or layout.shape[:2] not in (metres.shape[1:], metres.shape[1:2]):
        raise InputError(f"{path}: 'range' is {stored.shape}, but the angles are {layout.shape}")
    if angles:
        columns = metres.shape[2]
        elevation = np.median(layout.reshape(len(layout), -1), axis=1)
        nearest = ((np.arange(COLUMNS) + 0.5) * columns / COLUMNS).astype(int)
        for image in metres:
            yield {row: Beam(elevation[row], image[row, nearest]) for row in range(len(image))}
    else:
        for image in metres:
            yield project(Cloud((layout * image[..., None])[image > 0], np.nonzero(image)[0]))


def _names(path: Path) -> list[str]:
    with np.load(path) as arrays:
        return list(arrays)
