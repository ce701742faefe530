"""Cloud files read whole, in a way that lets them be written again as they were laid out."""

import re
import struct
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.scene.readers.ply import read_header


class StoredCloud(NamedTuple):
    records: Array  # height x width
    save: Callable[[Array, Path], None]  # writes other records of the same kind


def read_stored(path: Path) -> StoredCloud:
    try:
        return READERS[path.suffix.lower()](path)
    except (OSError, ValueError, RuntimeError, TypeError, struct.error) as error:
        raise InputError(f"cannot read {path}: {str(error).splitlines()[0]}") from error


def _read_pcd(path: Path) -> StoredCloud:
    from pypcd4 import Encoding, PointCloud  # slow to import

    try:
        cloud = PointCloud.from_path(path)
    except ValidationError:
        raise InputError("its PCD header is missing or incomplete") from None
    if any(cloud.metadata.viewpoint[:3]):
        raise InputError("its VIEWPOINT is not the origin: a cloud must be in the sensor's own frame")
    metadata, height = cloud.metadata, max(1, cloud.metadata.height)
    if cloud.pc_data.size != metadata.points:
        raise InputError(f"it holds {cloud.pc_data.size} of its {metadata.points} points")

    def save(records: Array, target: Path) -> None:
        metadata.points, metadata.width = records.size, records.shape[1]
        if metadata.data == Encoding.ASCII:  # pypcd4 would round small numbers
            target.write_bytes(metadata.compose_header(data=Encoding.ASCII).encode() + _as_text(records))
        else:
            PointCloud(metadata, records.reshape(-1)).save(target, metadata.data)

    return StoredCloud(cloud.pc_data.reshape(height, metadata.points // height), save)


def is_nuscenes(path: Path) -> bool:
    return path.name.lower().endswith(".pcd.bin")


def _read_bin(path: Path) -> StoredCloud:
    """KITTI's layout, or nuScenes' if the name ends in .pcd.bin."""
    names = ["x", "y", "z", "intensity", "ring"][: 5 if is_nuscenes(path) else 4]
    if path.stat().st_size % (4 * len(names)):
        raise InputError(f"its size does not fit float32 {' '.join(names)}")
    return StoredCloud(np.fromfile(path, [(name, "<f4") for name in names])[None], np.ndarray.tofile)


def _read_ply(path: Path) -> StoredCloud:
    with path.open("rb") as file:
        is_text, elements = read_header(file)
        size, body = file.tell(), file.read()
        file.seek(0)
        header = file.read(size)
    if [element.name for element in elements] != ["vertex"] or any(
        p.count_code for p in elements[0].properties
    ):
        raise InputError("a cloud must have vertices and nothing else")
    layout, count = np.dtype([(p.name, p.declared) for p in elements[0].properties]), elements[0].rows
    points = np.loadtxt(body.splitlines(), layout, ndmin=1) if is_text else np.frombuffer(body, layout, count)
    if len(points) != count:
        raise InputError(f"it holds {len(points)} of its {count} points")

    def save(records: Array, target: Path) -> None:
        counted = re.sub(rb"(element\s+vertex\s+)\d+", rb"\g<1>%d" % records.size, header)
        target.write_bytes(counted + (_as_text(records) if is_text else records.tobytes()))

    return StoredCloud(points[None], save)


def _as_text(records: Array) -> bytes:
    columns = (records[name].ravel().astype(str) for name in records.dtype.names or ())
    return "".join(" ".join(point) + "\n" for point in zip(*columns, strict=True)).encode()


READERS = {".pcd": _read_pcd, ".bin": _read_bin, ".ply": _read_ply}
