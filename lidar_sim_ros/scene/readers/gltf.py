"""glTF 2 and GLB, through trimesh."""

import base64
import json
import logging
import struct
from graphlib import CycleError, TopologicalSorter
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import trimesh

from lidar_sim_ros.errors import InputError
from lidar_sim_ros.scene.mesh import check_size
from lidar_sim_ros.scene.readers.parts import MeshFile, Part, corners_of
from lidar_sim_ros.scene.surfaces import placed

_log = logging.getLogger(__name__)
_FAN = 6  # a primitive mode
_FLOAT = 5126  # a component type
_COMPRESSION = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_mesh_quantization")


def read_gltf(path: Path) -> MeshFile:
    header, binary = _split(path.read_bytes())
    for extension in header.get("extensionsRequired", ()):
        if extension in _COMPRESSION:
            raise InputError(f"needs the extension {extension}: export it without compression")
    _check_sizes(header)
    _warn_of_losses(path, header)
    buffers = [_buffer(path, buffer.get("uri", ""), binary) for buffer in header.get("buffers", ())]
    _unweave(header, buffers)
    files = {str(index): data for index, data in enumerate(buffers)}
    header["buffers"] = [{"uri": name} for name in files]
    _keep_geometry_only(header)
    loaded = trimesh.exchange.gltf.load_gltf(BytesIO(json.dumps(header).encode()), resolver=files)
    graph = trimesh.scene.transforms.SceneGraph(base_frame=loaded["base_frame"], repair_rigid=None)
    for edge in loaded["graph"]:
        graph.update(**edge)
    parts = []
    for node in graph.nodes_geometry:
        matrix, key = graph[node]
        primitive = loaded["geometry"][key]
        if "faces" in primitive:
            names = primitive["metadata"]
            triangles = corners_of(primitive["vertices"], np.asarray(primitive["faces"]))
            parts.append(Part(placed(triangles, matrix), names["part"], names["material"]))
    return MeshFile(parts, "Y")


def _split(data: bytes) -> tuple[dict[str, Any], memoryview]:
    """The JSON header, and the binary chunk if it is a GLB."""
    if not data.startswith(b"glTF"):
        return json.loads(data), memoryview(b"")
    total, length = struct.unpack_from("<II", data, 8)
    if len(data) < total:
        raise InputError(f"cut short: it holds {len(data)} of its {total} bytes")
    return json.loads(data[20 : 20 + length]), memoryview(data)[28 + length :]


def _check_sizes(header: dict[str, Any]) -> None:
    nodes, accessors = header.get("nodes", []), header.get("accessors", [])
    corners = [
        sum(accessors[p.get("indices", p["attributes"]["POSITION"])]["count"] for p in mesh["primitives"])
        for mesh in header.get("meshes", ())
    ]
    used = sum(corners[node["mesh"]] for node in nodes if "mesh" in node)
    check_size(max([used, *(accessor["count"] for accessor in accessors)]) // 3, len(nodes))
    try:
        TopologicalSorter({k: node.get("children", ()) for k, node in enumerate(nodes)}).prepare()
    except CycleError as error:
        raise InputError(f"its node {error.args[1][0]} contains itself") from None


def _buffer(path: Path, uri: str, binary: memoryview) -> memoryview:
    if uri.startswith("data:"):
        return memoryview(base64.b64decode(uri.partition(",")[2]))
    return memoryview((path.parent / unquote(uri)).read_bytes()) if uri else binary


def _unweave(header: dict[str, Any], buffers: list[memoryview]) -> None:
    """Give interleaved positions a buffer of their own: trimesh cannot read them before numpy 1.23."""
    views = header.get("bufferViews", [])
    for accessor in header.get("accessors", ()):
        if "bufferView" not in accessor or "byteStride" not in views[accessor["bufferView"]]:
            continue
        view = views[accessor.pop("bufferView")]
        if (accessor["type"], accessor["componentType"]) == ("VEC3", _FLOAT):
            start = view.get("byteOffset", 0) + accessor.pop("byteOffset", 0)
            shape, strides = (accessor["count"], 3), (view["byteStride"], 4)
            data = np.ndarray(shape, "<f4", buffers[view["buffer"]], start, strides).tobytes()
            accessor["bufferView"] = len(views)
            views.append({"buffer": len(buffers), "byteLength": len(data)})
            buffers.append(memoryview(data))


def _keep_geometry_only(header: dict[str, Any]) -> None:
    """Give each primitive a node and a mesh of its own, with its names, and drop what is only drawn.

    No image is then opened, and the names come through trimesh unchanged.
    """
    materials, meshes, nodes = header.pop("materials", []), header.get("meshes", []), header.get("nodes", [])
    header.pop("images", None)
    header["meshes"] = []
    for node in list(nodes):
        node.pop("camera", None)  # trimesh would skip the node, and lose its children's place
        name = node.pop("name", "")
        mesh = meshes[node.pop("mesh")] if "mesh" in node else {}
        for primitive in mesh.get("primitives", ()):
            material = materials[primitive["material"]].get("name", "") if "material" in primitive else ""
            bare = {key: primitive[key] for key in ("indices", "mode") if key in primitive}
            bare["attributes"] = {"POSITION": primitive["attributes"]["POSITION"]}
            names = {"part": name or mesh.get("name", ""), "material": material}
            node.setdefault("children", []).append(len(nodes))
            nodes.append({"mesh": len(header["meshes"])})
            header["meshes"].append({"primitives": [bare], "extras": names})


def _warn_of_losses(path: Path, header: dict[str, Any]) -> None:
    for index, mesh in enumerate(header.get("meshes", ())):
        name = mesh.get("name", index)
        if any(p.get("mode") == _FAN for p in mesh["primitives"]):
            _log.warning("%s: the triangle fans of mesh %r are left out", path, name)
        if any("sparse" in header["accessors"][p["attributes"]["POSITION"]] for p in mesh["primitives"]):
            _log.warning("%s: the sparse positions of mesh %r are not applied", path, name)
    if "EXT_mesh_gpu_instancing" in header.get("extensionsUsed", ()):
        _log.warning("%s: the copies made by EXT_mesh_gpu_instancing are left out", path)
