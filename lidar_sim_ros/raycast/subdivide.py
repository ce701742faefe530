"""Cuts geometry that is too large for float32 into pieces that are not."""

from collections.abc import Iterator

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.scene.mesh import Mesh

LONGEST_EDGE = 128.0  # metres; keeps the error under 1 mm at a grazing angle of one degree
MOST_PIECES = 500_000  # past this, as for a plane 50 km wide, edges are allowed to grow
TILE = 1024.0  # metres


def local_pieces(mesh: Mesh) -> Iterator[tuple[Array, Array, Array]]:
    """Yield a float64 origin, float32 triangles near it, and their materials."""
    # Markers carry a mesh material by material. In that order, ties break alike with and without ROS.
    unsorted = (mesh.materials[1:] < mesh.materials[:-1]).any()
    by_material = np.argsort(mesh.materials, kind="stable") if unsorted else slice(None)
    triangles, materials, edge = _short_edged(mesh.triangles[by_material], mesh.materials[by_material])
    if mesh.triangles.dtype == np.float32:  # a Mesh is float32 only if it is near its origin
        yield np.zeros(3), triangles.astype(np.float32, copy=False), materials
        return
    cell = np.round(triangles[:, 0] / (TILE * edge / LONGEST_EDGE))
    order = np.lexsort(cell.T)
    for members in np.split(order, np.flatnonzero(np.diff(cell[order], axis=0).any(axis=1)) + 1):
        tile = triangles[members]
        origin = np.round((tile[:, 0].min(axis=0) + tile[:, 0].max(axis=0)) / 2)
        yield origin, (tile - origin).astype(np.float32), materials[members]


def _edges(triangles: Array) -> Array:
    """Squared lengths, n x 3; edge k leaves corner k."""
    steps = (triangles[:, (k + 1) % 3] - triangles[:, k] for k in range(3))
    return np.stack([np.einsum("ij,ij->i", step, step) for step in steps], axis=1)


def _short_edged(triangles: Array, materials: Array) -> tuple[Array, Array, float]:
    """Halve long edges. Both triangles of an edge halve it alike, so the surface stays closed."""
    limit = LONGEST_EDGE
    if np.ptp(triangles) * 3**0.5 <= limit or not (long := (_edges(triangles) > limit**2).any(axis=1)).any():
        return triangles, materials, limit
    todo, todo_materials = triangles[long].astype(np.float64), materials[long]
    done, done_materials = [triangles[~long]], [materials[~long]]
    limit = max(limit, np.sqrt(2 * _edges(todo).max(axis=1).sum() / max(MOST_PIECES, 8 * len(todo))))
    while len(todo):
        edges = _edges(todo)
        long = edges.max(axis=1) > limit**2
        done.append(todo[~long].astype(triangles.dtype))
        done_materials.append(todo_materials[~long])
        corners = (edges[long].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(todo[long], corners[:, :, None], axis=1).transpose(1, 0, 2)
        todo = np.stack([a, (a + b) / 2, c, (a + b) / 2, b, c], axis=1).reshape(-1, 3, 3)
        todo_materials = np.repeat(todo_materials[long], 2)
    return np.concatenate(done), np.concatenate(done_materials), limit
