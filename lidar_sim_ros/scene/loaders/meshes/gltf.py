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
from lidar_sim_ros.scene.surfaces import placed

Json = dict[str, Any]
_TRIANGLES, _STRIP, _FAN = 4, 5, 6  # primitive modes
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}
_COMPRESSION = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression")
_PLACEMENT = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}


def read_gltf(path: Path) -> MeshFile:
    header, binary = _split(path.read_bytes())
    if not str(header.get("asset", {}).get("version", "2")).startswith("2"):
        raise InputError("only glTF 2 is read")
    for extension in header.get("extensionsRequired", ()):
        if extension in _COMPRESSION:
            raise InputError(f"needs the extension {extension}: export it without compression")
    _check_sizes(header)
    buffers = [_buffer(path, buffer.get("uri", ""), binary) for buffer in header.get("buffers", ())]
    return MeshFile(list(_Document(header, buffers).parts()), "Y")


def _split(data: bytes) -> tuple[Json, memoryview]:
    """The JSON header, and the binary chunk if it is a GLB."""
    if not data.startswith(b"glTF"):
        return json.loads(data), memoryview(b"")
    total, length = struct.unpack_from("<II", data, 8)
    if len(data) < total:
        raise InputError(f"cut short: it holds {len(data)} of its {total} bytes")
    return json.loads(data[20 : 20 + length]), memoryview(data)[28 + length :]


def _check_sizes(header: Json) -> None:
    nodes, accessors = header.get("nodes", []), header.get("accessors", [])
    corners = [
        sum(accessors[p.get("indices", p["attributes"]["POSITION"])]["count"] for p in mesh["primitives"])
        for mesh in header.get("meshes", ())
    ]
    copies = [max((accessors[k]["count"] for k in _instancing(node).values()), default=1) for node in nodes]
    used = sum(corners[node["mesh"]] * n for node, n in zip(nodes, copies, strict=True) if "mesh" in node)
    check_size(max([used, *(accessor["count"] for accessor in accessors)]) // 3, sum(copies))
    try:
        TopologicalSorter({k: node.get("children", ()) for k, node in enumerate(nodes)}).prepare()
    except CycleError as error:
        raise InputError(f"its node {error.args[1][0]} contains itself") from None
    children = [child for node in nodes for child in node.get("children", ())]
    if len(set(children)) < len(children):
        raise InputError("one of its nodes has two parents")


def _instancing(node: Json) -> dict[str, int]:
    return node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})


def _buffer(path: Path, uri: str, binary: memoryview) -> memoryview:
    if uri.startswith("data:"):
        return memoryview(base64.b64decode(uri.partition(",")[2]))
    return memoryview(as_input(path.parent / unquote(uri)).read_bytes()) if uri else binary


class _Document:
    def __init__(self, header: Json, buffers: list[memoryview]) -> None:
        self._header, self._buffers = header, buffers

    def parts(self) -> Iterator[Part]:
        header = self._header
        waiting = [(root, np.eye(4)) for root in reversed(self._roots())]
        while waiting:
            index, parent = waiting.pop()
            node = header["nodes"][index]
            own = np.reshape(node["matrix"], (4, 4)).T if "matrix" in node else _matrices(node)[0]
            matrix = parent @ own
            waiting += [(child, matrix) for child in reversed(node.get("children", ()))]
            if "mesh" not in node:
                continue
            mesh = header["meshes"][node["mesh"]]
            instances = {key.lower(): k for key, k in _instancing(node).items() if key.lower() in _PLACEMENT}
            copies = matrix @ _matrices({key: self._values(k) for key, k in instances.items()})
            for primitive in mesh["primitives"]:
                triangles = self._triangles(primitive, node.get("weights", mesh.get("weights", ())))
                material = header["materials"][primitive["material"]] if "material" in primitive else {}
                pieces = [placed(triangles, copy) for copy in copies]
                yield Part(
                    pieces[0] if len(pieces) == 1 else np.concatenate(pieces),
                    node.get("name") or mesh.get("name", ""),
                    material.get("name", ""),
                )

    def _roots(self) -> list[int]:
        header, nodes = self._header, self._header.get("nodes", [])
        children = {child for node in nodes for child in node.get("children", ())}
        scene = (
            header["scenes"][header.get("scene", 0)] if header.get("scenes") else {"nodes": range(len(nodes))}
        )
        return [index for index in dict.fromkeys(scene.get("nodes", ())) if index not in children]

    def _triangles(self, primitive: Json, weights: list[float]) -> Array:
        vertices = self._values(primitive["attributes"]["POSITION"])
        for target, weight in zip(primitive.get("targets", ()), weights, strict=False):
            if weight and "POSITION" in target:
                vertices = vertices + weight * self._values(target["POSITION"])
        order = (
            self._values(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(len(vertices))
        )
        mode = primitive.get("mode", _TRIANGLES)
        if mode == _TRIANGLES:
            return corners_of(vertices, order.reshape(-1, 3))
        if mode not in (_STRIP, _FAN):
            return np.empty((0, 3, 3))
        k = np.arange(len(order) - 2)
        faces = np.c_[k, k + 1 + k % 2, k + 2 - k % 2] if mode == _STRIP else np.c_[0 * k, k + 1, k + 2]
        return corners_of(vertices, order[faces])

    def _values(self, index: int) -> Array:
        """An accessor's, count x width."""
        accessor = self._header["accessors"][index]
        kind, shape = accessor["componentType"], (accessor["count"], _WIDTHS[accessor["type"]])
        values = (
            self._view(accessor, kind, shape)
            if "bufferView" in accessor
            else np.zeros(shape, _COMPONENTS[kind])
        )
        if sparse := accessor.get("sparse"):
            rows = self._view(sparse["indices"], sparse["indices"]["componentType"], (sparse["count"], 1))
            values = values.copy()
            values[rows[:, 0]] = self._view(sparse["values"], kind, (sparse["count"], shape[1]))
        if accessor.get("normalized") and values.dtype.kind in "iu":
            return np.maximum(values / np.iinfo(values.dtype).max, -1)
        return values

    def _view(self, source: Json, component: int, shape: tuple[int, int]) -> Array:
        view, kind = self._header["bufferViews"][source["bufferView"]], np.dtype(_COMPONENTS[component])
        start = view.get("byteOffset", 0) + source.get("byteOffset", 0)
        strides = view.get("byteStride") or shape[1] * kind.itemsize, kind.itemsize
        return np.ndarray(shape, kind, self._buffers[view["buffer"]], start, strides)


def _matrices(placement: Json) -> Array:
    """n x 4 x 4, from a translation, a rotation and a scale, each missing or given once or n times."""
    shift, turn, scale = (
        np.array(placement.get(key, usual), float, ndmin=2) for key, usual in _PLACEMENT.items()
    )
    matrices = np.tile(np.eye(4), (max(len(shift), len(turn), len(scale)), 1, 1))
    turn[~turn.any(axis=1), 3] = 1  # some exporters write zeros for no rotation
    matrices[:, :3, :3] = Rotation.from_quat(turn).as_matrix() * scale[:, None]
    matrices[:, :3, 3] = shift
    return matrices
