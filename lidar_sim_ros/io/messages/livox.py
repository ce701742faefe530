"""Livox's CustomMsg, as raw bytes: a typed message would make a Python object of every point."""

import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import get_types_from_msg

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.clouds.fields import as_bytes
from lidar_sim_ros.io.messages.serialization import Topic

LIVOX_PACKAGE = "livox_ros_driver2"
CUSTOM_POINTS = Topic("livox/lidar", f"{LIVOX_PACKAGE}/msg/CustomMsg")  # the driver's own name for it
_CUSTOM_POINT = np.dtype(
    [
        ("offset_time", "<u4"),
        *((axis, "<f4") for axis in "xyz"),
        ("reflectivity", "u1"),
        ("tag", "u1"),
        ("line", "u1"),
    ],
    align=True,
)
_CDR_HEADER = 4  # bytes; alignment counts from its end
# For bags from before Iron, which hold no definitions.
_DEFINITION = """std_msgs/Header header
uint64 timebase
uint32 point_num
uint8 lidar_id
uint8[3] rsvd
CustomPoint[] points
================================================================================
MSG: {package}/CustomPoint
uint32 offset_time
float32 x
float32 y
float32 z
uint8 reflectivity
uint8 tag
uint8 line
"""


def is_livox(kind: str) -> bool:
    """Whether a message type, such as livox_ros_driver2/msg/CustomMsg, is that of a Livox driver."""
    return kind.endswith("/msg/CustomMsg") and "livox" in kind


def encode_livox(points: Array, stamp_ns: int, frame: str) -> bytes:
    """A CustomMsg in CDR, from records of the default layout and the stamp of their sweep's start."""
    records = np.zeros(len(points), _CUSTOM_POINT)
    records["offset_time"] = np.rint(points["time"].astype(float) * 1e9)
    for axis in "xyz":
        records[axis] = points[axis]
    records["reflectivity"] = np.rint(points["intensity"]).clip(0, 255)
    records["line"] = points["ring"]
    name = frame.encode() + b"\0"
    start = struct.pack("<iII", *divmod(stamp_ns, 10**9), len(name)) + name
    start += bytes(-len(start) % 8) + struct.pack("<QI4xI", stamp_ns, len(records), len(records))
    return b"\0\1\0\0" + start + records.tobytes()


class _Cursor:
    """A position in a serialised message. CDR aligns each value to its size, and ROS 1 does not."""

    def __init__(self, raw: bytes, *, is_cdr: bool) -> None:
        self._raw = raw
        self._is_cdr = is_cdr
        self.byte_order: Literal["<", ">"] = ">" if is_cdr and not raw[1] & 1 else "<"
        self.offset = _CDR_HEADER if is_cdr else 0

    def skip(self, size: int, count: int = 1) -> int:
        """Pass `count` values of `size` bytes, and return the offset of the first."""
        start = self.offset
        if self._is_cdr:
            start += -(start - _CDR_HEADER) % size
        self.offset = start + size * count
        return start

    def read_length(self) -> int:
        """The uint32 that starts a string or a sequence."""
        return struct.unpack_from(f"{self.byte_order}I", self._raw, self.skip(4))[0]

    def read_header_frame(self) -> str:
        """Pass a std_msgs/Header, and return its frame."""
        self.skip(4, 2 if self._is_cdr else 3)  # ROS 1 has a sequence number before the stamp
        start = self.skip(1, self.read_length())
        return self._raw[start : self.offset].rstrip(b"\0").decode(errors="replace")


def decode_livox(
    raw: bytes, kind: str, *, definition: str, is_cdr: bool
) -> tuple[str, Array, Callable[[Array], bytes]]:
    """Find the points in a serialised CustomMsg.

    Args:
        raw: The message.
        kind: Its type's name.
        definition: Its type as a .msg file. If empty, that of Livox's drivers.
        is_cdr: Whether it is serialised as in ROS 2, not as in ROS 1.

    Returns:
        Its frame, its points as 1 x n records, and a function that serialises it with other records.
    """
    members, point_fields = _members(kind, definition)
    cursor = _Cursor(raw, is_cdr=is_cdr)
    frame = ""
    count_offsets = []  # where the message states its number of points
    for name, (node, detail) in members:
        if node == Nodetype.NAME:
            frame = cursor.read_header_frame()
        elif node == Nodetype.ARRAY:
            (_, (item_type, _)), length = detail
            cursor.skip(np.dtype(item_type).itemsize, length)
        else:
            offset = cursor.skip(np.dtype(detail[0]).itemsize)
            if name == "point_num":
                count_offsets.append(offset)
    count = cursor.read_length()
    points_offset = cursor.offset
    count_offsets.append(points_offset - 4)

    order = cursor.byte_order
    layout = np.dtype(
        [(name, np.dtype(code).newbyteorder(order)) for name, code in point_fields], align=is_cdr
    )
    # Each point is padded to align the next, so the last one is not.
    padding = layout.itemsize - sum(layout[name].itemsize for name, _ in point_fields)
    records = np.frombuffer(raw[points_offset:] + bytes(padding), layout, count)

    def encode(changed: Array) -> bytes:
        head = bytearray(raw[:points_offset])
        for offset in count_offsets:
            struct.pack_into(f"{order}I", head, offset, changed.size)
        body = as_bytes(changed).tobytes()
        return bytes(head) + body[: len(body) - padding]

    return frame, records[None], encode


@lru_cache(maxsize=8)
def _members(kind: str, definition: str) -> tuple[list[Any], list[tuple[str, str]]]:
    """The message's members before its points, as rosbags describes them, and a point's names and types."""
    definition = definition or _DEFINITION.format(package=kind.split("/")[0])
    types: dict[str, Any] = get_types_from_msg(definition, kind)
    _, members = types[kind]
    last_name, (last_node, last_detail) = members[-1]
    if last_name != "points" or last_node != Nodetype.SEQUENCE:
        raise InputError(f"{kind} does not end in its points, as Livox's CustomMsg does")
    (_, point_type), _ = last_detail
    _, point_members = types[point_type]
    return members[:-1], [(name, detail[0]) for name, (_, detail) in point_members]
