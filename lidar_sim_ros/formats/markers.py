"""MarkerArray messages as raw CDR bytes.

A typed message makes a Python object of every point, which takes seconds for a street; here the points stay
one array. Humble and later share this layout.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.errors import InputError

MARKERS_TYPE = "visualization_msgs/msg/MarkerArray"
CUBE, SPHERE, CYLINDER, MESH_RESOURCE, TRIANGLE_LIST = 1, 2, 3, 10, 11
ADD, DELETE, DELETE_ALL = 0, 2, 3
_HEADER = b"\0\1\0\0"  # plain CDR, little-endian; alignment counts from its end


@dataclass(frozen=True, eq=False)
class Marker:
    frame: str = ""
    ns: str = ""
    id: int = 0
    type: int = TRIANGLE_LIST
    action: int = ADD
    pose: tuple[float, ...] = (0, 0, 0, 0, 0, 0, 1)  # position, then xyzw
    scale: tuple[float, ...] = (1, 1, 1)
    colour: tuple[float, ...] = (1, 1, 1, 1)
    lifetime: float = 0  # seconds; 0 is for ever
    points: Array = field(default_factory=lambda: np.empty((0, 3)))
    text: str = ""
    mesh_resource: str = ""
    stamp_ns: int = 0  # these two are for rviz, and are not read
    frame_locked: bool = False


class _Reader:
    def __init__(self, raw: bytes) -> None:
        self.body, self.at, self.order = memoryview(raw)[len(_HEADER) :], 0, "<" if raw[1] & 1 else ">"

    def numbers(self, code: str, count: int = 1) -> Any:
        size = struct.calcsize(code)
        self.at += -self.at % size + size * count
        return struct.unpack_from(f"{self.order}{count}{code}", self.body, self.at - size * count)

    def sequence(self, kind: str, width: int = 1) -> Array:
        (count,) = self.numbers("I")
        dtype = np.dtype(self.order + kind)
        self.at += -self.at % dtype.itemsize if count else 0
        values = np.frombuffer(self.body, dtype, count * width, self.at)
        self.at += values.nbytes
        return values.reshape(count, width)

    def string(self) -> str:
        return self.sequence("u1").tobytes()[:-1].decode(errors="replace")

    def header(self) -> str:
        self.numbers("i", 2)
        return self.string()

    def marker(self) -> Marker:
        frame, ns, (number, kind, action) = self.header(), self.string(), self.numbers("i", 3)
        pose, scale, colour = self.numbers("d", 7), self.numbers("d", 3), self.numbers("f", 4)
        (seconds, nanoseconds), _, points = self.numbers("i", 2), self.numbers("B"), self.sequence("f8", 3)
        self.sequence("f4", 4), self.string()  # colours, texture resource
        self.header(), self.string(), self.sequence("u1"), self.sequence("f4", 2)  # texture
        text, resource = self.string(), self.string()
        self.string(), self.sequence("u1"), self.numbers("B")  # embedded mesh
        return Marker(
            frame,
            ns,
            number,
            kind,
            action,
            pose,
            scale,
            colour,
            seconds + 1e-9 * nanoseconds,
            points,
            text,
            resource,
        )


def read_markers(raw: bytes) -> list[Marker]:
    """The points are views of `raw`."""
    try:
        reader = _Reader(raw)
        return [reader.marker() for _ in range(reader.numbers("I")[0])]
    except (struct.error, ValueError, IndexError) as error:
        raise InputError(f"the MarkerArray is truncated or malformed: {error}") from error


class _Writer:
    def __init__(self) -> None:
        self.parts: list[Any] = [_HEADER]
        self.at = 0

    def append(self, data: Any, alignment: int = 1) -> None:
        padding = bytes(-self.at % alignment)
        self.parts += [padding, data]
        self.at += len(padding) + len(data)

    def numbers(self, code: str, *values: float) -> None:
        self.append(struct.pack(f"<{len(values)}{code}", *values), struct.calcsize(code))

    def strings(self, *texts: str) -> None:
        for text in texts:
            self.numbers("I", len(encoded := text.encode() + b"\0"))
            self.append(encoded)

    def marker(self, marker: Marker) -> None:
        self.numbers("i", *divmod(marker.stamp_ns, 10**9))
        self.strings(marker.frame, marker.ns)
        self.numbers("i", marker.id, marker.type, marker.action)
        self.numbers("d", *marker.pose, *marker.scale)
        self.numbers("f", *marker.colour)
        self.numbers("i", *divmod(round(marker.lifetime * 1e9), 10**9))
        self.numbers("B", marker.frame_locked)
        self.numbers("I", len(marker.points))
        if len(marker.points):
            self.append(np.ascontiguousarray(marker.points, "<f8").data.cast("B"), 8)
        self.numbers("I", 0)  # no colours
        self.strings("")  # and no texture
        self.numbers("i", 0, 0)
        self.strings("", "")
        self.numbers("I", 0, 0)
        self.strings(marker.text, marker.mesh_resource, "")
        self.numbers("I", 0)  # no embedded mesh
        self.numbers("B", 0)


def write_markers(markers: Sequence[Marker]) -> bytes:
    writer = _Writer()
    writer.numbers("I", len(markers))
    for marker in markers:
        writer.marker(marker)
    return b"".join(writer.parts)
