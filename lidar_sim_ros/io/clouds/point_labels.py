"""Files that hold a value for each point of a cloud file, and so must lose the points that it loses."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import compress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.inputs import as_input
from lidar_sim_ros.core.labels import Label
from lidar_sim_ros.io.clouds.external import ChangedCloud
from lidar_sim_ros.io.recording.entries import is_cloud_file

NUSCENES_NOISE = 0  # a class
FEWEST_LINES = 100  # a shorter text may have as many lines as its cloud has points by chance
_TEXTS = ".txt", ".labels", ".seg"
_SUFFIXES = ".label", ".npy", ".npz", ".bin", *_TEXTS


class PointLabels:
    """Knows which of a folder's files go with which cloud."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._by_stem: dict[tuple[Path, str], list[Path]] = defaultdict(list)
        self._by_cloud: dict[Path, list[Path]] = defaultdict(list)
        for file in files:
            if file.suffix in _SUFFIXES and file.parent.name != "voxels" and not is_cloud_file(file):
                for stem in {file.stem, re.sub(r"[-_.][a-zA-Z_]+$", "", file.stem)}:  # as in 000000_label
                    self._by_stem[file.parent.parent, stem].append(file)
            elif file.name in ("lidarseg.json", "panoptic.json"):
                self._read_nuscenes_table(file)

    def of(self, cloud: Path, points: int) -> list[Path]:
        """In the cloud's own folder, in one beside it such as `labels`, or where nuScenes' tables say."""
        named = self._by_stem.get((cloud.parent.parent, cloud.stem), [])
        listed = self._by_cloud.get(cloud, [])
        for file in listed:
            if not _fits(file, points):
                raise InputError(f"{file} does not have one label for each of its cloud's {points:,} points")
        return [file for file in named if file not in listed and _fits(file, points)] + listed

    def _read_nuscenes_table(self, table: Path) -> None:
        root = table.parent.parent
        try:
            samples = json.loads(table.with_name("sample_data.json").read_bytes())
            clouds = {sample["token"]: root / sample["filename"] for sample in samples}
            for entry in json.loads(table.read_bytes()):
                if (root / entry["filename"]).is_file():
                    self._by_cloud[clouds[entry["sample_data_token"]]].append(root / entry["filename"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"cannot tell from {table} which cloud each label file is for: {error}"
            ) from None


def labels_beside(cloud: Path, points: int) -> list[Path]:
    """SemanticKITTI's labels, for a cloud that was given without its sequence's folder."""
    cloud = cloud.absolute()
    places = cloud.parent.parent / "labels" / f"{cloud.stem}.label", cloud.with_suffix(".label")
    return [file for file in places if file.is_file() and _fits(file, points)][:1]


def write_labels(source: Path, cloud: ChangedCloud, target: Path) -> None:
    """The values of the points that the cloud keeps. Clutter gets the format's class for noise, if any.

    `source` comes from `PointLabels.of` or `labels_beside`, which have checked that it fits.
    """
    points = len(cloud.kept)
    as_input(source)
    is_nuscenes = source.stem.endswith(("_lidarseg", "_panoptic"))
    noise = Label.GHOST if source.suffix == ".label" else NUSCENES_NOISE if is_nuscenes else None

    def kept(values: Array) -> Array:
        if noise is not None:
            values[cloud.clutter > 0] = noise
        return values[cloud.kept]

    if source.suffix == ".npy":
        np.save(target, kept(np.load(source)))
    elif source.suffix == ".npz":
        with np.load(source) as stored:
            arrays: dict[str, Any] = {
                k: kept(x) if x.shape[:1] == (points,) else x for k, x in stored.items()
            }
        np.savez_compressed(target, **arrays)
    elif _is_text(source):
        target.write_bytes(b"".join(compress(_lines(source), cloud.kept)))
    else:
        width = source.stat().st_size // points if points else 1
        target.write_bytes(kept(np.fromfile(source, f"<u{width}")).tobytes())


def _fits(file: Path, points: int) -> bool:
    """Whether a file has one entry for each point."""
    try:
        if file.suffix == ".npy":
            return len(np.load(file, mmap_mode="r")) == points
        if file.suffix == ".npz":
            with np.load(file) as stored:
                return (points,) in [array.shape[:1] for array in stored.values()]
    except (ValueError, TypeError, EOFError, BadZipFile):  # pickled, or one number: no array of points
        return False
    if _is_text(file):
        return len(_lines(file)) == points >= FEWEST_LINES
    widths = [4] if file.suffix == ".label" else [1, 2, 4, 8]
    return file.stat().st_size in [points * width for width in widths]


def _is_text(file: Path) -> bool:
    return file.suffix in _TEXTS and b"\0" not in file.read_bytes()


def _lines(file: Path) -> list[bytes]:
    return [line for line in file.read_bytes().splitlines(keepends=True) if line.strip()]
