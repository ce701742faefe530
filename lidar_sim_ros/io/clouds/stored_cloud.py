"""What every reader of a cloud file returns, and the handling of text that PCD and PLY share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.clouds.external import ChangedCloud


class NotACloudError(InputError):
    """A sound file that holds something else, such as a mesh."""


class StoredCloud(NamedTuple):
    records: Array  # height x width
    save: Callable[[ChangedCloud, Path], None]  # writes a changed copy in the same format
    intensity_scale: float | None = None  # the value of 100% reflectance, if the format tells it


def check_count(points: Any, announced: int) -> None:
    if len(points) != announced:
        raise InputError(f"it holds {len(points)} of its {announced} points")


def recounted(header: bytes, keyword: bytes, count: int) -> bytes:
    return re.sub(rb"(?m)^([ \t]*%b[ \t]+)\d+" % keyword, rb"\g<1>%d" % count, header)


def from_text(lines: list[bytes], layout: np.dtype) -> Array:
    has_rows = any(line.strip() for line in lines)
    return np.loadtxt(lines, layout, ndmin=1) if has_rows else np.zeros(0, layout)


def as_text(records: Array) -> bytes:
    columns = (records[name].ravel().astype(str) for name in records.dtype.names or ())
    return "".join(" ".join(point) + "\n" for point in zip(*columns, strict=True)).encode()
