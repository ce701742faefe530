"""PLY clouds."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.clouds import fields
from lidar_sim_ros.io.clouds.external import ChangedCloud
from lidar_sim_ros.io.clouds.stored_cloud import (
    NotACloudError,
    StoredCloud,
    as_text,
    check_count,
    from_text,
    recounted,
)
from lidar_sim_ros.scene.loaders.meshes.ply import read_header


def read_ply(path: Path) -> StoredCloud:
    raw = path.read_bytes()
    file = io.BytesIO(raw)
    is_text, elements = read_header(file)
    header, body = raw[: file.tell()], raw[file.tell() :]
    for element in elements:
        if any(item.count_code for item in element.properties):  # they may count on the vertices' numbers
            raise NotACloudError(f"it is a mesh, or has lists in its `{element.name}`: a cloud has none")
    layouts = {e.name: np.dtype([(p.name, p.declared) for p in e.properties]) for e in elements}
    if "vertex" not in layouts:
        return StoredCloud(np.zeros((1, 0), [(axis, "f4") for axis in "xyz"]), _copier(raw))
    # Other elements, such as PCL's `camera`, are kept as they are.
    index = list(layouts).index("vertex")
    count, layout = elements[index].rows, layouts["vertex"]
    if is_text:
        lines = [line for line in body.splitlines(keepends=True) if line.strip()]
        first = sum(element.rows for element in elements[:index])
        points = from_text(lines[first : first + count], layout)
        before, after = b"".join(lines[:first]), b"".join(lines[first + count :])
    else:
        first = sum(element.rows * layouts[element.name].itemsize for element in elements[:index])
        points = np.frombuffer(body, layout, min(count, (len(body) - first) // layout.itemsize), first)
        before, after = body[:first], body[first + points.nbytes :]
    check_count(points, count)
    viewport = _PclCamera.find(elements, layouts, index, after, is_text)

    def save(cloud: ChangedCloud, target: Path) -> None:
        records = cloud.records
        rest = viewport.resized(records.shape) if viewport else after
        vertices = as_text(records) if is_text else records.tobytes()
        target.write_bytes(recounted(header, rb"element\s+vertex", records.size) + before + vertices + rest)

    return StoredCloud(points.reshape(viewport.shape(count) if viewport else (1, count)), save)


class _PclCamera(NamedTuple):
    """The last element of PCL's PLY files. It holds the viewpoint, and the cloud's width and height."""

    record: Array
    is_text: bool

    @staticmethod
    def find(
        elements: list[Any], layouts: dict[str, np.dtype], vertex: int, after: bytes, is_text: bool
    ) -> "_PclCamera | None":
        if [(element.name, element.rows) for element in elements[vertex + 1 :]] != [("camera", 1)]:
            return None
        layout = layouts["camera"]
        record = from_text(after.splitlines(), layout) if is_text else np.frombuffer(after, layout, 1)
        if any(record[name].any() for name in fields.find(record, ["view_px", "view_py", "view_pz"])):
            raise InputError("its camera is not at the origin: a cloud must be in the sensor's own frame")
        has_size = len(fields.find(record, ["viewportx", "viewporty"])) == 2
        return _PclCamera(record.copy(), is_text) if has_size and len(record) else None

    def shape(self, count: int) -> tuple[int, int]:
        height, width = int(self.record["viewporty"][0]), int(self.record["viewportx"][0])
        return (height, width) if height * width == count else (1, count)

    def resized(self, shape: tuple[int, ...]) -> bytes:
        self.record["viewporty"], self.record["viewportx"] = shape
        return as_text(self.record) if self.is_text else self.record.tobytes()


def _copier(raw: bytes) -> Callable[[ChangedCloud, Path], None]:
    def save(_: ChangedCloud, target: Path) -> None:
        target.write_bytes(raw)

    return save
