"""PCD clouds."""

import io
import re
from pathlib import Path

from pydantic import ValidationError

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.clouds.external import ChangedCloud
from lidar_sim_ros.io.clouds.stored_cloud import (
    StoredCloud,
    as_text,
    check_count,
    from_text,
    recounted,
)


def read_pcd(path: Path) -> StoredCloud:
    from pypcd4 import Encoding, MetaData, PointCloud  # slow to import

    raw = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    end = re.search(rb"^[ \t]*DATA\s.*\n?", raw, re.MULTILINE)
    header = raw[: end.end()] if end else b""
    try:
        metadata = MetaData.parse_header([line.strip() for line in header.decode("latin-1").splitlines()])
    except ValidationError:
        raise InputError("its PCD header is missing or incomplete") from None
    if any(metadata.viewpoint[:3]):
        raise InputError("its VIEWPOINT is not the origin: a cloud must be in the sensor's own frame")
    is_text = metadata.data == Encoding.ASCII
    if is_text:  # pypcd4 wants exactly one space between values, and rounds small ones when it writes
        points = from_text(raw[len(header) :].splitlines(), metadata.build_dtype())
    else:
        points = PointCloud.from_fileobj(io.BytesIO(raw)).pc_data  # type: ignore[arg-type]
    check_count(points, metadata.points)

    def save(cloud: ChangedCloud, target: Path) -> None:
        records = cloud.records
        counted = recounted(recounted(header, rb"WIDTH", records.shape[1]), rb"POINTS", records.size)
        if is_text or not records.size:
            body = as_text(records)
        else:
            metadata.points, metadata.width = records.size, records.shape[1]
            whole = io.BytesIO()
            PointCloud(metadata, records.reshape(-1)).save(whole, metadata.data)
            body = whole.getvalue()[len(metadata.compose_header(data=metadata.data).encode()) :]
        target.write_bytes(counted + body)

    return StoredCloud(points.reshape(max(1, metadata.height), len(points) // max(1, metadata.height)), save)
