"""Files that hold a value for each point of a cloud file, and so must lose the points that it loses."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.formats.foreign import ChangedCloud
from lidar_sim_ros.formats.npz import read_array
from lidar_sim_ros.inputs import as_input
from lidar_sim_ros.labels import Label

NUSCENES_NOISE = 0  # a class


class PointLabels:
    """Knows which of a folder's files go with which cloud."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._by_stem: dict[tuple[Path, str], list[Path]] = defaultdict(list)
        self._by_cloud: dict[Path, list[Path]] = defaultdict(list)
        for file in files:
            if file.suffix in (".label", ".npy") and file.parent.name != "voxels":
                self._by_stem[file.parent.parent, file.stem].append(file)
            elif file.name in ("lidarseg.json", "panoptic.json"):
                self._read_nuscenes_table(file)

    def of(self, cloud: Path, points: int) -> list[Path]:
        """In the cloud's own folder, in one beside it such as `labels`, or where nuScenes' tables say."""
        named = self._by_stem.get((cloud.parent.parent, cloud.stem), [])
        return [file for file in named if _count(file) == points] + self._by_cloud.get(cloud, [])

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
    return [file for file in places if file.is_file() and _count(file) == points][:1]


def write_labels(source: Path, cloud: ChangedCloud, target: Path) -> None:
    """The values of the points that the cloud keeps. Clutter gets the format's class for noise."""
    values = _read(as_input(source))
    if len(values) != len(cloud.kept):
        raise InputError(f"{source} has {len(values):,} labels for {len(cloud.kept):,} points")
    if source.suffix != ".npy":  # whose classes are its owner's
        values[cloud.clutter > 0] = Label.GHOST if source.suffix == ".label" else NUSCENES_NOISE
    values = values[cloud.kept]
    if source.suffix == ".npy":
        np.save(target, values)
    elif source.suffix == ".npz":
        np.savez_compressed(target, data=values)
    else:
        target.write_bytes(values.tobytes())


def _read(file: Path) -> Array:
    if file.suffix == ".npy":
        return np.load(file)
    if file.suffix == ".npz":
        return read_array(file, "data")
    return np.fromfile(file, "<u4" if file.suffix == ".label" else "u1")


def _count(file: Path) -> float | None:
    if file.suffix == ".label":
        return file.stat().st_size / 4
    try:
        return len(np.load(file, mmap_mode="r"))
    except (ValueError, TypeError, EOFError):  # pickled, or one number: no array of points
        return None
