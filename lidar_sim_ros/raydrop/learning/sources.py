"""Finds range images in whatever the user recorded: bags, cloud files or .npz files."""

import logging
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
from lidar_sim_ros.raydrop.canvas import COLUMNS
from lidar_sim_ros.raydrop.learning.images import RangeImages
from lidar_sim_ros.raydrop.learning.projection import Beam, project
from lidar_sim_ros.raydrop.model import Domain

ANGLES, SHADOW = "angles.npz", "mount_shadow.npz"  # beside the data, or in the folder above
RANGE_UNIT = 0.002  # metres, in files of whole numbers
MOST_SCANS = 20_000  # of a bag, and of a folder of clouds; more are thinned evenly
ROW_MULTIPLE = 16
BODY_BELOW = np.radians(-8)  # rays above this miss so often for the sky that only constant misses count

Scans = Iterator[tuple[str, dict[int, Beam]]]  # each with the name of its drive


def load_images(path: Path, topic: str = "") -> RangeImages:
    """Read a bag, a file, or a folder of them. Each bag, each .npz and each folder of clouds is a drive."""
    scans = [(drive, beams) for drive, beams in _scans(path, topic) if beams]
    if not scans:
        raise InputError(f"{no_clouds(path)}. Range images may come as .npz")
    seen = Counter(name for _, beams in scans for name in beams)
    elevation = {
        name: np.median([beams[name].elevation for _, beams in scans if name in beams]) for name in seen
    }
    names = sorted(
        (name for name in seen if seen[name] >= len(scans) / 20), key=lambda name: -elevation[name]
    )
    if len(names) < len(seen):
        logging.getLogger(__name__).warning(
            "%d beams that return in under 5%% of scans are left out", len(seen) - len(names)
        )

    images = np.zeros((len(scans), len(names) + -len(names) % ROW_MULTIPLE, COLUMNS), np.float32)
    for image, (_, beams) in zip(images, scans, strict=True):
        for row, name in enumerate(names):
            image[row] = beams[name].range if name in beams else 0
    angles = np.pad(
        np.array([elevation[name] for name in names], np.float32), (0, images.shape[1] - len(names)), "edge"
    )
    shadow = _shadow(path, images[:, : len(names)], angles[: len(names)])
    shadow = np.pad(shadow, ((0, len(angles) - len(names)), (0, 0)), constant_values=True)
    if not images.any() or shadow.all():
        raise InputError(f"the scans in {path} have almost no returns")
    domain = Domain(angles, shadow, float(images.min(where=images > 0, initial=np.inf)), float(images.max()))
    return RangeImages(images, np.array([drive for drive, _ in scans]), domain)


def _shadow(path: Path, images: Array, elevation: Array) -> Array:
    """Where the recording vehicle blanks the scan: as given, or where rays miss too often, with a margin."""
    if given := _beside(path, SHADOW):
        if (shadow := read_array(given, "shadow")).shape != images.shape[1:]:
            raise InputError(f"{given}: 'shadow' is {shadow.shape}, but the images are {images.shape[1:]}")
        return shadow.astype(bool)
    if len(images) < 4:  # too few to tell a shadow from chance
        return np.zeros(images.shape[1:], bool)
    often = np.where(elevation < BODY_BELOW, min(0.35 + 1.5 / len(images) ** 0.5, 0.99), 0.99)
    return ndimage.maximum_filter((images == 0).mean(axis=0) > often[:, None], 5, mode=("constant", "wrap"))


def _beside(path: Path, name: str) -> Path | None:
    folder = (path if path.is_dir() else path.parent).resolve()
    return next((found for found in (folder / name, folder.parent / name) if found.is_file()), None)


def _scans(root: Path, topic: str) -> Scans:
    def drive(entry: Path, own_name: str) -> str:
        """All within a subfolder is one drive."""
        inner = entry.relative_to(root).parts
        return inner[0] if len(inner) > 1 else own_name

    # A folder's own clouds come first, then its other entries by name: a resumed run needs the same order.
    entries = sorted(
        entries_of(root), key=lambda e: e.parent.parts + (("", e.name) if is_cloud_file(e) else (e.name,))
    )
    folders = defaultdict(list)
    for file in filter(is_cloud_file, entries):
        folders[file.parent].append(file)
    thinned = {file for files in folders.values() for file in files[:: -(-len(files) // MOST_SCANS)]}
    for entry in entries:
        if is_bag(entry):
            clouds = read_bag(entry, topic, MOST_SCANS)
            yield from ((drive(entry, entry.stem), _projected(cloud, entry)) for cloud in clouds)
        elif entry in thinned:
            if cloud := read_cloud(entry) if entry == root else read_scan_in(root, entry):
                yield drive(entry, entry.parent.resolve().name), _projected(cloud, entry)
        elif entry.suffix.lower() == ".npz" and entry.name not in (ANGLES, SHADOW):
            yield from ((drive(entry, entry.stem), beams) for beams in _stored(entry))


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
    angles = None if "directions" in _names(path) else _beside(path, ANGLES)
    if not angles and "directions" not in _names(path):
        raise InputError(
            f"{path} needs an array `directions`, or {ANGLES} beside it with the beams' `elevation`"
        )
    layout = read_array(angles, "elevation") if angles else read_array(path, "directions")
    if metres.ndim != 3 or layout.shape[:2] not in (metres.shape[1:], metres.shape[1:2]):
        raise InputError(f"{path}: 'range' is {stored.shape}, but the angles are {layout.shape}")
    if angles:
        columns, elevation = metres.shape[2], np.median(layout.reshape(len(layout), -1), axis=1)
        nearest = ((np.arange(COLUMNS) + 0.5) * columns / COLUMNS).astype(int)
        for image in metres:
            yield {row: Beam(elevation[row], image[row, nearest]) for row in range(len(image))}
    else:
        for image in metres:
            yield project(Cloud((layout * image[..., None])[image > 0], np.nonzero(image)[0]))


def _names(path: Path) -> list[str]:
    with np.load(path) as arrays:
        return list(arrays)
