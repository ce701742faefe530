"""Wavefront OBJ, read a block at a time.

trimesh holds several copies of the text, counts negative indices from the end of the file instead of from
their line, and forgets material names when the MTL file is missing.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.loaders.meshes.parts import MeshFile, Part
from lidar_sim_ros.scene.loaders.meshes.polygons import triangulate
from lidar_sim_ros.scene.mesh import MAX_TRIANGLES, check_size

_log = logging.getLogger(__name__)
_BLOCK = 1 << 21  # characters
_NAMING = re.compile(r"\n(o|g|usemtl)(?![^ \n])(.*)")
_VERTEX = re.compile(r"\nv (.*)")
_FACE = re.compile(r"\nf (.*)")


def read_obj(path: Path) -> MeshFile:
    if path.stat().st_size > len("f 1 2 3\n") * MAX_TRIANGLES:
        with path.open("rb") as file:
            check_size(sum(block.count(b"\nf ") for block in iter(lambda: file.read(_BLOCK), b"")))
    vertices = [np.empty((0, 3))]
    faces: dict[tuple[str, str], list[tuple[Array, Array]]] = defaultdict(list)
    name, material, seen, curved = "", "", 0, False
    for block in _blocks(path):
        curved |= "\nsurf " in block
        pieces = ["", "", *_NAMING.split(block)]
        for keyword, value, text in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
            if keyword == "usemtl":
                material = value.strip()
            elif value.strip():
                name = value.strip()
            if "\nf " in text:
                faces[name, material].append(_faces(text, seen))
            if lines := _VERTEX.findall(text):
                vertices.append(_vertices(lines))
                seen += len(lines)
    if curved:
        _log.warning("%s: its free-form surfaces are left out; export them as polygons", path)
    points = np.concatenate(vertices)
    return MeshFile(
        [
            Part(triangulate(points, *map(np.concatenate, zip(*runs, strict=True))), *names)
            for names, runs in faces.items()
        ]
    )


def _blocks(path: Path) -> Iterator[str]:
    """Whole statements, each after a newline, without comments, indents, tabs or continuations."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while block := file.read(_BLOCK) + file.readline():
            while block.endswith("\\\n") and (more := file.readline()):
                block += more
            block = "\n" + block.replace("\\\n", " ").replace("\t", " ")
            yield re.sub(r"\n +", "\n", re.sub(r"#.*", "", block))


def _vertices(lines: list[str]) -> Array:
    try:
        return np.loadtxt(lines, usecols=(0, 1, 2), ndmin=2).reshape(len(lines), 3)
    except ValueError as error:
        cause = str(error).split(" at row")[0]  # the row would count from the block's start
        raise InputError(f"a `v` line does not hold three numbers ({cause})") from error


def _faces(text: str, seen: int) -> tuple[Array, Array]:
    """The faces' vertex indices from 0, and how many each has. `seen` vertices come before this text."""
    lines = re.sub(r"/[^ \n]*", "", "\n".join(_FACE.findall(text))).split("\n")
    counts = np.array([len(line.split()) for line in lines])
    if counts.min() < 3:
        raise InputError(f"the face 'f {lines[counts.argmin()][:40]}' has fewer than three corners")
    indices = np.array(" ".join(lines).split(), np.int64)
    if indices.min() < 0:
        is_face = np.array(re.findall(r"\n([vf]) ", text)) == "f"
        before = np.repeat(seen + np.cumsum(~is_face)[is_face], counts)
        indices = np.where(indices < 0, indices + before + 1, indices)
    return indices - 1, counts
