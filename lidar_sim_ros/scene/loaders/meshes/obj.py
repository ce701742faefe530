"""Wavefront OBJ, read a block at a time.

trimesh holds several copies of the text, counts negative indices from the end of the file instead of from
their line, and forgets material names when the MTL file is missing.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.loaders.meshes.parts import MeshFile, Part
from lidar_sim_ros.scene.loaders.meshes.polygons import triangulate
from lidar_sim_ros.scene.mesh import MAX_TRIANGLES, check_size

_log = logging.getLogger(__name__)
_BLOCK = 1 << 21  # characters
_NAMING = re.compile(r"\n(o|g|usemtl)(?![^ \n])(.*)")  # a statement that names an object, group or material
_VERTEX = re.compile(r"\nv (.*)")
_FACE = re.compile(r"\nf (.*)")


class _Faces(NamedTuple):
    indices: Array  # (corners,) of the vertices, from 0, one face after another
    counts: Array  # (faces,) how many corners each has


def read_obj(path: Path) -> MeshFile:
    """One part for each pair of a name and a material."""
    _check_face_count(path)
    vertex_blocks = [np.empty((0, 3))]
    vertex_count = 0
    faces: dict[tuple[str, str], list[_Faces]] = defaultdict(list)
    name = ""
    material = ""
    has_curves = False
    for block in _blocks(path):
        has_curves |= "\nsurf " in block
        for keyword, value, text in _sections(block):
            if keyword == "usemtl":
                material = value
            elif value:
                name = value
            if "\nf " in text:
                faces[name, material].append(_faces(text, vertex_count))
            if lines := _VERTEX.findall(text):
                vertex_blocks.append(_vertices(lines))
                vertex_count += len(lines)
    if has_curves:
        _log.warning("%s: its free-form surfaces are left out; export them as polygons", path)
    vertices = np.concatenate(vertex_blocks)
    return MeshFile([Part(_triangles(vertices, runs), *names) for names, runs in faces.items()])


def _check_face_count(path: Path) -> None:
    """Count the faces first, if the file is large enough to hold too many."""
    if path.stat().st_size > len("f 1 2 3\n") * MAX_TRIANGLES:
        with path.open("rb") as file:
            check_size(sum(block.count(b"\nf ") for block in iter(lambda: file.read(_BLOCK), b"")))


def _blocks(path: Path) -> Iterator[str]:
    """Whole statements, each after a newline, without comments, indents, tabs or continuations."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while block := file.read(_BLOCK) + file.readline():
            while block.endswith("\\\n") and (continued := file.readline()):
                block += continued
            block = "\n" + block.replace("\\\n", " ").replace("\t", " ")
            yield re.sub(r"\n +", "\n", re.sub(r"#.*", "", block))


def _sections(block: str) -> Iterator[tuple[str, str, str]]:
    """Each naming statement's keyword and value, and the text up to the next. The first has only text."""
    first, *rest = _NAMING.split(block)
    yield "", "", first
    for keyword, value, text in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        yield keyword, value.strip(), text


def _vertices(lines: list[str]) -> Array:
    try:
        return np.loadtxt(lines, usecols=(0, 1, 2), ndmin=2).reshape(len(lines), 3)
    except ValueError as error:
        cause = str(error).split(" at row")[0]  # the row would count from the block's start
        raise InputError(f"a `v` line does not hold three numbers ({cause})") from error


def _faces(text: str, earlier_vertices: int) -> _Faces:
    """The faces in a text that follows `earlier_vertices` vertices."""
    lines = re.sub(r"/[^ \n]*", "", "\n".join(_FACE.findall(text))).split("\n")  # no textures or normals
    counts = np.array([len(line.split()) for line in lines])
    if counts.min() < 3:
        raise InputError(f"the face 'f {lines[counts.argmin()][:40]}' has fewer than three corners")
    indices = np.array(" ".join(lines).split(), np.int64)
    if indices.min() < 0:  # these count back from the latest vertex
        is_face = np.array(re.findall(r"\n([vf]) ", text)) == "f"
        vertices_before = np.repeat(earlier_vertices + np.cumsum(~is_face)[is_face], counts)
        indices = np.where(indices < 0, indices + vertices_before + 1, indices)
    return _Faces(indices - 1, counts)


def _triangles(vertices: Array, runs: list[_Faces]) -> Array:
    indices = np.concatenate([run.indices for run in runs])
    counts = np.concatenate([run.counts for run in runs])
    return triangulate(vertices, indices, counts)
