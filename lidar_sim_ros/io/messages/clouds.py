"""Between a PointCloud2's members and a record array. rclpy's messages and rosbags' both fit."""

from typing import Any

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.clouds.fields import as_bytes, coordinates

CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
_CODES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"], start=1))
_DATATYPES = {code: number for number, code in _CODES.items()}


def point_fields(layout: np.dtype) -> list[dict]:
    """The arguments of a PointField for each field of a record type."""
    return [
        {"name": name, "offset": offset, "datatype": _DATATYPES[kind.str[1:]], "count": 1}
        for name, (kind, offset, *_) in (layout.fields or {}).items()
    ]


def cloud_arguments(records: Array, *, dense: bool) -> dict:
    """A PointCloud2's plain members for a record array, which is one row or rows x columns."""
    height, width = np.atleast_2d(records).shape
    step = records.itemsize
    sizes = {"height": height, "width": width, "point_step": step, "row_step": step * width}
    return sizes | {"is_bigendian": False, "is_dense": dense}


def records_of(message: Any) -> Array:
    """A view of the points, height x width. Fields of several values or of unknown type count as padding."""
    fields = {f.name: f for f in message.fields if f.count <= 1 and f.datatype in _CODES and f.name}
    try:
        layout = np.dtype(
            {
                "names": list(fields),
                "formats": ["<>"[bool(message.is_bigendian)] + _CODES[f.datatype] for f in fields.values()],
                "offsets": [f.offset for f in fields.values()],
                "itemsize": message.point_step,
            }
        )
        strides = max(message.row_step, message.width * message.point_step), message.point_step
        if message.height * message.width and not len(message.data):  # numpy checks any other size itself
            raise ValueError("there is none")
        return np.ndarray((message.height, message.width), layout, message.data, strides=strides)
    except (TypeError, ValueError) as error:
        raise InputError(f"the cloud's fields do not describe its data: {error}") from error


def rewritten(message: Any, records: Array) -> tuple[Array, dict]:
    """The data and the members that change when a message's points become `records`."""
    if records.shape != (message.height, message.width):
        return as_bytes(records).ravel(), {"width": records.size, "row_step": records.nbytes}
    data = np.frombuffer(message.data, np.uint8).copy()
    old = records_of(message)
    as_bytes(np.ndarray(old.shape, old.dtype, data, strides=old.strides))[:] = as_bytes(records)
    is_finite = np.isfinite(records[coordinates(records)[0]]).all() if records.size else True
    return data, {"is_dense": bool(message.is_dense and is_finite)}
