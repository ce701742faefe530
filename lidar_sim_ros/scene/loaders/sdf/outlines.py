"""SDF's shapes that are drawn from lines: extruded polylines and roads."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.loaders.meshes.polygons import fill_outline
from lidar_sim_ros.scene.loaders.meshes.xml_tree import child_numbers, numbers
from lidar_sim_ros.scene.surfaces import loft_quads, quads

MOST_RINGS = 2000  # of one geometry; each is tested against all others
ROAD_LIFT = 0.001  # metres: a road usually lies in the plane of the ground, and must be hit first
WIDEST_MITRE = 4.0  # times the road's width, at a hairpin


def extruded(polylines: Sequence[Element]) -> Array:
    """The (n, 3, 3) triangles of one geometry's <polyline>s. One that lies inside another is a hole in it."""
    if len(polylines) > MOST_RINGS:
        raise InputError(f"a geometry has {len(polylines):,} polylines; the limit is {MOST_RINGS:,}")
    rings = [_points(polyline, 2) for polyline in polylines]
    if min(map(len, rings)) < 3:
        raise InputError("a <polyline> needs at least three points")
    (height,) = child_numbers(polylines[0], "height", (1,))
    starts = np.array([ring[0] for ring in rings])
    holds = np.array([_encloses(ring, starts) for ring in rings]) & ~np.eye(len(rings), dtype=bool)
    depth = holds.sum(axis=0)
    rings = [np.column_stack([ring, np.zeros(len(ring))]) for ring in map(_turned, rings, depth % 2 == 0)]
    up = np.array([0, 0, height])
    parts = [quads(loft_quads(np.array([ring, ring + up]))) for ring in rings]
    for outer in np.flatnonzero(depth % 2 == 0):
        holes = [rings[k] for k in np.flatnonzero(holds[outer] & (depth == depth[outer] + 1))]
        lid = np.concatenate([rings[outer], *holes])[fill_outline(rings[outer], holes)]
        parts += [lid + up, lid[:, ::-1]]
    return np.concatenate(parts)


def road_surface(road: Element) -> Array:
    """The (n, 3, 3) triangles of a <road>: a strip of its width along its points."""
    points = _points(road, 3)
    (width,) = child_numbers(road, "width", (1,))
    on_ground = points[:, 0] + 1j * points[:, 1]
    is_new = np.diff(on_ground, prepend=np.inf) != 0
    points = points[is_new]
    if len(points) < 2:
        raise InputError(f"the road {road.get('name', '')!r} needs at least two different points")
    headings = np.unwrap(np.angle(np.diff(on_ground[is_new])))
    before = np.r_[headings[0], headings]
    after = np.r_[headings, headings[-1]]
    half_width = width / 2 / np.maximum(np.cos((after - before) / 2), 1 / WIDEST_MITRE)
    to_left = 1j * half_width * np.exp(0.5j * (before + after))
    offsets = np.column_stack([to_left.real, to_left.imag, np.zeros(len(points))])
    left = points + offsets
    right = points - offsets
    return quads(np.stack([right[:-1], right[1:], left[1:], left[:-1]], axis=1)) + np.array([0, 0, ROAD_LIFT])


def _points(element: Element, width: int) -> Array:
    return np.array([numbers(point, width) for point in element.iterfind("point")]).reshape(-1, width)


def _encloses(ring: Array, points: Array) -> Array:
    """For each of (n, 2) points, whether a line from it along +x crosses the ring an odd number of times."""
    start = ring[:, None] - points
    end = np.roll(start, -1, axis=0)
    spans = (start[..., 1] > 0) != (end[..., 1] > 0)
    is_ahead = (start[..., 0] * end[..., 1] > start[..., 1] * end[..., 0]) == (end[..., 1] > start[..., 1])
    return (spans & is_ahead).sum(axis=0) % 2 == 1


def _turned(ring: Array, counter_clockwise: bool) -> Array:
    following = np.roll(ring, -1, axis=0)
    twice_area = (ring[:, 0] * following[:, 1] - ring[:, 1] * following[:, 0]).sum()
    return ring if (twice_area > 0) == counter_clockwise else ring[::-1]
