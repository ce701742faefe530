"""PLY, text or binary.

trimesh refuses a binary file that mixes triangles and quads, as Blender writes them, and needs 700 MB for a
million triangles of text.
"""

import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.loaders.meshes.parts import MeshFile, Part
from lidar_sim_ros.scene.loaders.meshes.polygons import triangulate
from lidar_sim_ros.scene.mesh import check_size

_CODES = {
    "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I", "float": "f",
    "int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "float32": "f",
    "int64": "q", "uint64": "Q", "double": "d", "float64": "d",
}  # fmt: skip
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}


class _Property(NamedTuple):
    name: str
    declared: str  # the type that the header gives
    code: str  # as it is read, for struct and numpy alike
    count_code: str = ""  # only a list has one


class _Element(NamedTuple):
    name: str
    rows: int
    properties: list[_Property]


Columns = dict[str, tuple[Array, Array]]  # each property's values, and how many of them each row has


def read_ply(path: Path) -> MeshFile:
    with path.open("rb") as file:
        is_text, elements = read_header(file)
        if not any(element.name == "face" and element.rows for element in elements):
            return MeshFile([])
        check_size(sum(element.rows for element in elements if element.name == "face"))
        # Text becomes a stream of doubles, which is then read like any binary body.
        body = np.fromstring(file.read(), sep=" ").data.cast("B") if is_text else memoryview(file.read())
    tables: dict[str, Columns] = {}
    for element in elements:
        try:
            tables[element.name], size = _columns(element, body)
        except struct.error as error:
            raise InputError(f"cut short within its {element.rows} {element.name} entries") from error
        body = body[size:]
    vertices = np.column_stack([tables["vertex"][axis][0] for axis in "xyz"])
    indices, counts = tables["face"].get("vertex_index") or tables["face"]["vertex_indices"]
    return MeshFile([Part(triangulate(vertices, indices.astype(np.int64).ravel(), counts.astype(np.int64)))])


def read_header(file: BinaryIO) -> tuple[bool, list[_Element]]:
    if file.readline(80).decode("utf-8-sig", "replace").strip().lower() != "ply":
        raise InputError("not a PLY file: it does not start with `ply`")
    order, elements = "", []
    for line in file:
        keyword, *words = line.decode("latin-1").split() or [""]
        try:
            if keyword == "format":
                order = _BYTE_ORDERS[words[0]]
            elif keyword == "element":
                elements.append(_Element(words[0], int(words[1]), []))
            elif keyword == "property":
                types = [_CODES[word] for word in words[-2::-1] if word != "list"]
                codes = [order + code if order else "=d" for code in types]
                elements[-1].properties.append(_Property(words[-1], order + types[0], *codes))
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"bad header line {' '.join([keyword, *words])[:80]!r}") from error
        if keyword == "end_header":
            return not order, [element for element in elements if element.rows > 0 and element.properties]
    raise InputError("cut short within its header")


def _columns(element: _Element, body: memoryview) -> tuple[Columns, int]:
    """An element's columns and its size in bytes. Rows that are all like the first are read at once."""
    first, size = _walk(element._replace(rows=1), body)
    if size * element.rows > len(body):
        return _walk(element, body)
    columns, offset = {}, 0
    for name, _, code, count_code in element.properties:
        count = int(first[name][1][0])
        if count_code:
            if (np.ndarray(element.rows, count_code, body, offset, size) != count).any():
                return _walk(element, body)
            offset += struct.calcsize(count_code)
        width = struct.calcsize(code)
        values = np.ndarray((element.rows, count), code, body, offset, (size, width))
        columns[name] = values, np.broadcast_to(count, element.rows)
        offset += count * width
    return columns, size * element.rows


def _walk(element: _Element, body: memoryview) -> tuple[Columns, int]:
    """The same, a row at a time."""
    found = {item.name: (bytearray(), bytearray()) for item in element.properties}
    steps = [(*found[p.name], p.count_code, struct.calcsize(p.code)) for p in element.properties]
    offset = 0
    for _ in range(element.rows):
        for values, counts, count_code, width in steps:
            count = 1
            if count_code:
                count = int(struct.unpack_from(count_code, body, offset)[0])
                offset += struct.calcsize(count_code)
            if not 0 <= count * width <= len(body) - offset:
                raise struct.error
            values += body[offset : offset + count * width]
            counts += count.to_bytes(4, "little")
            offset += count * width
    return {
        name: (np.frombuffer(found[name][0], code), np.frombuffer(found[name][1], "<u4"))
        for name, _, code, _ in element.properties
    }, offset
