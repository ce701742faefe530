"""Polygons to triangles. A fan would roof over the notch of a concave one, such as an L-shaped floor."""

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.scene.loaders.meshes.parts import corners_of

_BATCH = 1 << 16  # polygons at a time, to bound the temporaries


def triangulate(vertices: Array, indices: Array, counts: Array) -> Array:
    """The triangles of polygons whose `counts` corners each follow one another in `indices`."""
    if (counts == 3).all():
        return corners_of(vertices, indices.reshape(-1, 3))
    starts = np.cumsum(counts) - counts
    found = [np.empty((0, 3), np.int64)]
    for count in np.unique(counts[counts >= 3]):
        firsts = starts[counts == count]
        for batch in np.array_split(firsts, -(-len(firsts) // _BATCH)):
            polygons = indices[batch[:, None] + np.arange(count)]
            splits = _split(corners_of(vertices, polygons).astype(float))
            found.append(polygons[np.arange(len(batch))[:, None, None], splits].reshape(-1, 3))
    return vertices[np.concatenate(found)]


def _split(polygons: Array) -> Array:
    """For n polygons of k corners, the n x (k - 2) x 3 corner numbers of their triangles."""
    count = polygons.shape[1]
    fan = np.array([(0, corner, corner + 1) for corner in range(1, count - 1)])
    spokes = polygons - polygons[:, :1]
    areas = np.cross(spokes[:, 1:-1], spokes[:, 2:])
    normals = areas.sum(axis=1)
    splits = np.tile(fan, (len(polygons), 1, 1))
    folded = (np.einsum("nkd,nd->nk", areas, normals) < 0).any(axis=1)
    if count == 4:
        splits[folded] = (fan + 1) % 4  # the other diagonal
    else:
        for index in np.flatnonzero(folded):
            splits[index] = _clip_ears(spokes[index], normals[index])
    return splits


def _clip_ears(points: Array, normal: Array) -> list[list[int]]:
    axis = int(np.abs(normal).argmax())
    flat = points[:, (axis + 1) % 3] + 1j * np.sign(normal[axis]) * points[:, (axis + 2) % 3]
    left, triangles, at, misses = list(range(len(points))), [], 0, 0
    while len(left) > 2:
        at %= len(left)
        ear = [left[at - 1], left[at], left[(at + 1) % len(left)]]
        # A polygon that crosses itself may have no ear.
        if misses >= len(left) or _is_ear(flat[ear], flat[left]):
            triangles.append(ear)
            del left[at]
            misses = 0
        else:
            at, misses = at + 1, misses + 1
    return triangles


def _is_ear(corners: Array, outline: Array) -> bool:
    """Whether three corners, as complex numbers, turn left and hold no other point of the outline."""
    edges = np.roll(corners, -1) - corners
    offsets = outline[:, None] - corners
    inside = ((edges.conj() * offsets).imag >= 0).all(axis=1) & (offsets != 0).all(axis=1)
    return bool((edges[0].conjugate() * edges[1]).imag >= 0 and not inside.any())
