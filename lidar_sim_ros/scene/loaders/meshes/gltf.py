"""glTF 2 and GLB: the default scene's triangles, as a viewer first shows them."""

import base64
import json
import struct
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from scipy.spatial.transform import Rotation

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.inputs import as_input
from lidar_sim_ros.scene.loaders.meshes.parts import MeshFile, Part, corners_of
from lidar_sim_ros.scene.mesh import check_size
from lidar_sim_ros.scene.surfaces import transform_triangles

Json = dict[str, Any]
# A primitive's modes that have surfaces.
_TRIANGLES = 4
_STRIP = 5
_FAN = 6
_BYTE = 5121
_COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}
_DRACO = "KHR_draco_mesh_compression"
_MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_TRS_DEFAULTS = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}
_GLB_JSON_START = 20  # bytes: the file's header and the first chunk's
_GLB_CHUNK_HEADER = 8  # bytes


def read_gltf(path: Path) -> MeshFile:
    """One part for each primitive of each node."""
    header, binary = _header_and_binary(path.read_bytes())
    if not str(header.get("asset", {}).get("version", "2")).startswith("2"):
        raise InputError("only glTF 2 is read")
    for extension in header.get("extensionsRequired", ()):
        if extension in _MESHOPT:
            raise InputError(f"needs the extension {extension}: export it with Draco, or without compression")
    _check_sizes(header)
    _check_tree(header.get("nodes", []))
    buffers = [_buffer(path, buffer.get("uri", ""), binary) for buffer in header.get("buffers", ())]
    return MeshFile(list(_Document(header, buffers).parts()), up="Y")


def _header_and_binary(data: bytes) -> tuple[Json, memoryview]:
    """The JSON header, and the binary chunk if it is a GLB."""
    if not data.startswith(b"glTF"):
        return json.loads(data), memoryview(b"")
    file_size, json_size = struct.unpack_from("<II", data, 8)
    if len(data) < file_size:
        raise InputError(f"cut short: it holds {len(data)} of its {file_size} bytes")
    json_end = _GLB_JSON_START + json_size
    return json.loads(data[_GLB_JSON_START:json_end]), memoryview(data)[json_end + _GLB_CHUNK_HEADER :]


def _check_sizes(header: Json) -> None:
    """Refuse a file that announces too much, before any of it is read."""
    counts = [accessor["count"] for accessor in header.get("accessors", ())]
    mesh_corners = [
        sum(counts[part.get("indices", part["attributes"]["POSITION"])] for part in mesh["primitives"])
        for mesh in header.get("meshes", ())
    ]
    corners = 0
    instances = 0
    for node in header.get("nodes", ()):
        copies = max((counts[index] for index in _instancing(node).values()), default=1)
        instances += copies
        if "mesh" in node:
            corners += copies * mesh_corners[node["mesh"]]
    check_size(max([corners, *counts]) // 3, instances)


def _check_tree(nodes: list[Json]) -> None:
    try:
        TopologicalSorter({index: node.get("children", ()) for index, node in enumerate(nodes)}).prepare()
    except CycleError as error:
        raise InputError(f"its node {error.args[1][0]} contains itself") from None
    children = [child for node in nodes for child in node.get("children", ())]
    if len(set(children)) < len(children):
        raise InputError("one of its nodes has two parents")


def _instancing(node: Json) -> dict[str, int]:
    """The accessor of each attribute of a node's instances. It is empty if the node is not instanced."""
    return node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})


def _buffer(path: Path, uri: str, binary: memoryview) -> memoryview:
    if not uri:
        return binary
    if uri.startswith("data:"):
        return memoryview(base64.b64decode(uri.partition(",")[2]))
    return memoryview(as_input(path.parent / unquote(uri)).read_bytes())


class _Document:
    """A header with its buffers."""

    def __init__(self, header: Json, buffers: list[memoryview]) -> None:
        self._header = header
        self._buffers = buffers

    def parts(self) -> Iterator[Part]:
        stack = [(root, np.eye(4)) for root in reversed(self._roots())]
        while stack:
            index, parent_matrix = stack.pop()
            node = self._header["nodes"][index]
            local = np.reshape(node["matrix"], (4, 4)).T if "matrix" in node else _trs_matrices(node)[0]
            matrix = parent_matrix @ local
            stack += [(child, matrix) for child in reversed(node.get("children", ()))]
            if "mesh" in node:
                yield from self._node_parts(node, matrix)

    def _roots(self) -> list[int]:
        """The top nodes of the default scene, or of the whole file if it has no scenes."""
        nodes = self._header.get("nodes", [])
        if scenes := self._header.get("scenes"):
            listed = scenes[self._header.get("scene", 0)].get("nodes", ())
        else:
            listed = range(len(nodes))
        children = {child for node in nodes for child in node.get("children", ())}
        return [index for index in dict.fromkeys(listed) if index not in children]

    def _node_parts(self, node: Json, matrix: Array) -> Iterator[Part]:
        mesh = self._header["meshes"][node["mesh"]]
        name = node.get("name") or mesh.get("name", "")
        morph_weights = node.get("weights", mesh.get("weights", ()))
        instances = matrix @ self._instance_matrices(node)
        for primitive in mesh["primitives"]:
            triangles = self._triangles(primitive, morph_weights)
            copies = [transform_triangles(triangles, instance) for instance in instances]
            material = self._header["materials"][primitive["material"]] if "material" in primitive else {}
            yield Part(
                copies[0] if len(copies) == 1 else np.concatenate(copies), name, material.get("name", "")
            )

    def _instance_matrices(self, node: Json) -> Array:
        """The (n, 4, 4) transforms of a node's instances within it; one identity if it has none."""
        accessors = {key.lower(): index for key, index in _instancing(node).items()}
        return _trs_matrices({key: self._values(accessors[key]) for key in _TRS_DEFAULTS if key in accessors})

    def _triangles(self, primitive: Json, morph_weights: list[float]) -> Array:
        position = self._header["accessors"][primitive["attributes"]["POSITION"]]
        if "bufferView" not in position and (draco := primitive.get("extensions", {}).get(_DRACO)):
            return self._decompressed(draco, position)
        vertices = self._values(primitive["attributes"]["POSITION"])
        for target, weight in zip(primitive.get("targets", ()), morph_weights, strict=False):
            if weight and "POSITION" in target:
                vertices = vertices + weight * self._values(target["POSITION"])
        is_indexed = "indices" in primitive
        indices = self._values(primitive["indices"])[:, 0] if is_indexed else np.arange(len(vertices))
        mode = primitive.get("mode", _TRIANGLES)
        if mode == _TRIANGLES:
            return corners_of(vertices, indices.reshape(-1, 3))
        k = np.arange(len(indices) - 2)
        if mode == _STRIP:  # every other triangle is turned over, so that all face one way
            return corners_of(vertices, indices[np.c_[k, k + 1 + k % 2, k + 2 - k % 2]])
        if mode == _FAN:
            return corners_of(vertices, indices[np.c_[np.zeros_like(k), k + 1, k + 2]])
        return np.empty((0, 3, 3))  # points or lines

    def _decompressed(self, draco: Json, position: Json) -> Array:
        """The triangles of a primitive that has this Draco extension and this accessor of positions."""
        import DracoPy

        size = self._header["bufferViews"][draco["bufferView"]]["byteLength"]
        mesh = DracoPy.decode(self._view({"bufferView": draco["bufferView"]}, _BYTE, (size, 1)).tobytes())
        vertices = np.asarray(mesh.points).astype(_COMPONENT_TYPES[position["componentType"]])
        return corners_of(_as_numbers(vertices, position), np.asarray(mesh.faces).reshape(-1, 3))

    def _values(self, index: int) -> Array:
        """An accessor's values, (count, width)."""
        accessor = self._header["accessors"][index]
        component = accessor["componentType"]
        width = _WIDTHS[accessor["type"]]
        if "bufferView" in accessor:
            values = self._view(accessor, component, (accessor["count"], width))
        else:
            values = np.zeros((accessor["count"], width), _COMPONENT_TYPES[component])
        if sparse := accessor.get("sparse"):
            rows = self._view(sparse["indices"], sparse["indices"]["componentType"], (sparse["count"], 1))
            values = values.copy()
            values[rows[:, 0]] = self._view(sparse["values"], component, (sparse["count"], width))
        return _as_numbers(values, accessor)

    def _view(self, source: Json, component: int, shape: tuple[int, int]) -> Array:
        """The array in the buffer view that `source` points to, without a copy."""
        view = self._header["bufferViews"][source["bufferView"]]
        dtype = np.dtype(_COMPONENT_TYPES[component])
        offset = view.get("byteOffset", 0) + source.get("byteOffset", 0)
        row_stride = view.get("byteStride") or shape[1] * dtype.itemsize
        return np.ndarray(shape, dtype, self._buffers[view["buffer"]], offset, (row_stride, dtype.itemsize))


def _as_numbers(values: Array, accessor: Json) -> Array:
    """Quantised values may stand for fractions."""
    if accessor.get("normalized") and values.dtype.kind in "iu":
        return np.maximum(values / np.iinfo(values.dtype).max, -1)
    return values


def _trs_matrices(keys: Json) -> Array:
    """(n, 4, 4) transforms from a translation, a rotation and a scale, each missing or given 1 or n times."""
    translations, quaternions, scales = (
        np.array(keys.get(key, default), float, ndmin=2) for key, default in _TRS_DEFAULTS.items()
    )
    quaternions[~quaternions.any(axis=1), 3] = 1  # some exporters write zeros for no rotation
    matrices = np.tile(np.eye(4), (max(len(translations), len(quaternions), len(scales)), 1, 1))
    matrices[:, :3, :3] = Rotation.from_quat(quaternions).as_matrix() * scales[:, None]
    matrices[:, :3, 3] = translations
    return matrices
