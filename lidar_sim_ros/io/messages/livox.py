"""Livox's CustomMsg as raw bytes. A typed message would make a Python object of every point."""

import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import get_types_from_msg

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.bags.storage import Channel
from lidar_sim_ros.io.clouds.fields import as_bytes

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
    return kind.endswith("/msg/CustomMsg") and "livox" in kind


def decode_livox(channel: Channel, raw: bytes) -> tuple[str, Array, Callable[[Array], bytes]]:
    """The message's frame, its points as 1 x n records, and a function that puts others in their place."""
    is_cdr = channel.encoding == "cdr"
    order: Literal["<", ">"] = ">" if is_cdr and not raw[1] & 1 else "<"
    before, point = _members(channel.kind, channel.definition)
    layout = np.dtype([(name, np.dtype(kind).newbyteorder(order)) for name, kind in point], align=is_cdr)
    at = _CDR_HEADER if is_cdr else 0

    def take(size: int, count: int = 1) -> int:
        """Pass `count` values, and return where they start."""
        nonlocal at
        start = at + (-(at - _CDR_HEADER) % size if is_cdr else 0)
        at = start + size * count
        return start

    frame = ""
    places = {}
    for name, (node, detail) in before:
        if node == Nodetype.NAME:  # the header; ROS 1's has a sequence number before its stamp
            take(4, 2 if is_cdr else 3)
            (length,) = struct.unpack_from(f"{order}I", raw, take(4))
            frame = raw[take(1, length) : at].rstrip(b"\0").decode(errors="replace")
        elif node == Nodetype.ARRAY:
            take(np.dtype(detail[0][1][0]).itemsize, detail[1])
        else:
            places[name] = take(np.dtype(detail[0]).itemsize)
    places["points"] = take(4)
    (count,) = struct.unpack_from(f"{order}I", raw, places["points"])
    unpadded = sum(layout[name].itemsize for name, _ in point)
    padding = layout.itemsize - unpadded  # the last point goes without
    records = np.frombuffer(raw[at:] + bytes(padding), layout, count)

    def encode(changed: Array) -> bytes:
        head = bytearray(raw[:at])
        for name in places.keys() & {"points", "point_num"}:
            struct.pack_into(f"{order}I", head, places[name], changed.size)
        body = as_bytes(changed).tobytes()
        return bytes(head) + body[: len(body) - padding]

    return frame, records[None], encode


@lru_cache(maxsize=8)
def _members(kind: str, definition: str) -> tuple[list[Any], list[tuple[str, str]]]:
    """The message's members before its points, and a point's names and types."""
    types: dict[str, Any] = get_types_from_msg(
        definition or _DEFINITION.format(package=kind.split("/")[0]), kind
    )
    *before, (name, (node, detail)) = types[kind][1]
    if (name, node) != ("points", Nodetype.SEQUENCE):
        raise InputError(f"{kind} does not end in its points, as Livox's CustomMsg does")
    return before, [(field, base[0]) for field, (_, base) in types[detail[0][1]][1]]
