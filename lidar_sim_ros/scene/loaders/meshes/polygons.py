"""Polygons to triangles. A plain fan would cover the notch of a concave one, such as an L-shaped floor."""

import math

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.scene.loaders.meshes.parts import corners_of

_BATCH = 1 << 16  # polygons at a time, to bound the temporaries


def triangulate(vertices: Array, indices: Array, counts: Array) -> Array:
    """The (n, 3, 3) triangles of some polygons.

    Args:
        vertices: (v, 3) points.
        indices: The rows of `vertices` that are the polygons' corners, one polygon after another.
        counts: (polygons,) how many corners each has. Those with fewer than three are left out.
    """
    if (counts == 3).all():
        return corners_of(vertices, indices.reshape(-1, 3))
    all_starts = np.cumsum(counts) - counts
    faces = [np.empty((0, 3), np.int64)]
    for count in np.unique(counts[counts >= 3]):
        starts = all_starts[counts == count]
        for batch in np.array_split(starts, math.ceil(len(starts) / _BATCH)):
            polygons = indices[batch[:, None] + np.arange(count)]
            splits = _split(corners_of(vertices, polygons).astype(float))
            faces.append(polygons[np.arange(len(batch))[:, None, None], splits].reshape(-1, 3))
    return vertices[np.concatenate(faces)]


def _split(polygons: Array) -> Array:
    """For (n, k, 3) polygons, the (n, k - 2, 3) corner numbers of their triangles."""
    count = polygons.shape[1]
    fan = np.array([(0, corner, corner + 1) for corner in range(1, count - 1)])
    splits = np.tile(fan, (len(polygons), 1, 1))
    # A fan is right unless one of its triangles faces against the polygon.
    spokes = polygons - polygons[:, :1]
    fan_normals = np.cross(spokes[:, 1:-1], spokes[:, 2:])
    normals = fan_normals.sum(axis=1)
    folded = (np.einsum("nkd,nd->nk", fan_normals, normals) < 0).any(axis=1)
    if count == 4:
        splits[folded] = (fan + 1) % 4  # the other diagonal
    else:
        for index in np.flatnonzero(folded):
            splits[index] = _clip_ears(spokes[index], normals[index])
    return splits


def _clip_ears(points: Array, normal: Array) -> list[list[int]]:
    """The corner numbers of the triangles of one polygon, (k, 3), by ear clipping."""
    axis = int(np.abs(normal).argmax())
    # The outline as complex numbers, seen along that axis so that it runs counter-clockwise.
    outline = points[:, (axis + 1) % 3] + 1j * np.sign(normal[axis]) * points[:, (axis + 2) % 3]
    remaining = list(range(len(points)))
    triangles = []
    tip = 0
    misses = 0
    while len(remaining) > 2:
        tip %= len(remaining)
        ear = [remaining[tip - 1], remaining[tip], remaining[(tip + 1) % len(remaining)]]
        has_no_ear = misses >= len(remaining)  # as a polygon that crosses itself may
        if has_no_ear or _is_ear(outline[ear], outline[remaining]):
            triangles.append(ear)
            del remaining[tip]
            misses = 0
        else:
            tip += 1
            misses += 1
    return triangles


def _is_ear(corners: Array, outline: Array) -> bool:
    """Whether three corners, as complex numbers, turn left and hold no other point of the outline."""
    edges = np.roll(corners, -1) - corners
    turns_left = (edges[0].conjugate() * edges[1]).imag >= 0
    offsets = outline[:, None] - corners
    inside = ((edges.conj() * offsets).imag >= 0).all(axis=1) & (offsets != 0).all(axis=1)
    return bool(turns_left and not inside.any())
