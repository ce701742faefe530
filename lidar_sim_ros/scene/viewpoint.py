"""Where a sensor stands in a scene when nobody has said where."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.labels import Label
from lidar_sim_ros.core.poses import pose_from_rpy, transform
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.scene import Scene

ROOM = 6.0  # metres: a scene narrower than this is an object to look at, not a place to stand in
STANDING_HEIGHT = 1.0  # metres
NARROW = 3.0  # metres: nobody is meant to stand inside an object narrower than this
CLEARANCE = 0.7  # metres that a sensor keeps from such an object when it steps aside


def extent(scene: Scene) -> Array:
    """The lowest and the highest corner of all that a scene holds, (2, 3); zeros if it is empty."""
    corners = [(low, high) for _, low, high in _boxes(scene)]
    if not corners:
        return np.zeros((2, 3))
    return np.array([np.min(corners, axis=(0, 1)), np.max(corners, axis=(0, 1))])


def viewpoint(scene: Scene) -> Array:
    """A (4, 4) pose from which to see a scene: above its origin or else its middle, or beside it if small."""
    low, high = extent(scene)
    if (low == high).all():
        return pose_from_rpy(z=STANDING_HEIGHT)
    size = high - low
    x, y, z = (low + high) / 2
    if size[:2].min() < ROOM:
        return pose_from_rpy(low[0] - max(1.5, size[1:].max()), y, z)
    holds_origin = (low[:2] < 0).all() and (high[:2] > 0).all() and low[2] < STANDING_HEIGHT
    if holds_origin:
        x, y, z = 0, 0, STANDING_HEIGHT
    else:
        z = low[2] + STANDING_HEIGHT
    x, y = _clear_of_objects(scene, x, y, z)
    return pose_from_rpy(x, y, _above_ground(scene, x, y, z))


def _boxes(scene: Scene) -> Iterator[tuple[SceneObject, Array, Array]]:
    """Each object that has triangles, with the lowest and the highest corner of its box in the world."""
    for item in scene.objects.values():
        if len(item.mesh):
            corners = transform(item.pose, item.mesh.corners())
            yield item, corners.min(axis=0), corners.max(axis=0)


def _clear_of_objects(scene: Scene, x: float, y: float, z: float) -> tuple[float, float]:
    """(x, y), or the nearest clear position if a narrow object, such as a pillar, is there at height z."""
    steps = np.arange(-ROOM, ROOM + 0.1, 0.5)
    offsets = np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2)
    candidates = offsets[np.argsort(np.hypot(*offsets.T), kind="stable")] + (x, y)  # the nearest first
    gaps = np.full(len(candidates), np.inf)  # to the nearest narrow object; negative inside it
    for _, low, high in _boxes(scene):
        if (high - low)[:2].min() < NARROW and low[2] < z < high[2]:
            gaps = np.minimum(gaps, np.maximum(low[:2] - candidates, candidates - high[:2]).max(axis=1))
    if gaps[0] > 0:
        return tuple(candidates[0])
    return tuple(candidates[np.argmax(gaps >= CLEARANCE)])


def _above_ground(scene: Scene, x: float, y: float, z: float) -> float:
    """The height `z`, raised if the ground at (x, y) comes close to it or lies over it."""
    hits = _vertical_hits(scene, x, y)
    while hits:
        below = [hit for hit in hits if hit.height < z]
        above = hits[len(below) :]
        floor = below[-1] if below else None
        if floor and z - floor.height < STANDING_HEIGHT / 2:
            z = floor.height + STANDING_HEIGHT
        elif above and above[0].is_ground(floor, alone=len(hits) == 1):
            z = above[0].height + STANDING_HEIGHT
        else:
            break
    return z


class _Hit(NamedTuple):
    """Where a vertical line intersects a triangle."""

    height: float
    faces_up: bool
    label: int
    name: str  # of its object

    def is_ground(self, floor: _Hit | None, *, alone: bool) -> bool:
        """Whether this surface over the sensor is ground to climb onto, and not a ceiling over `floor`.

        Ground faces up. A ceiling faces down, or is the lid of the box that the floor belongs to.
        """
        if self.label in (Label.TERRAIN, Label.BUILDING):
            return self.label == Label.TERRAIN
        if alone:
            return True
        if floor is None:
            return self.faces_up
        return self.faces_up and floor.faces_up and floor.name != self.name


def _vertical_hits(scene: Scene, x: float, y: float) -> list[_Hit]:
    """Where the vertical line through (x, y) intersects the scene, from the bottom up."""
    point = np.array([x + 1.3e-4, y + 0.7e-4])  # off the edges that grids have at round numbers
    hits = []
    for item, low, high in _boxes(scene):
        if (point < low[:2]).any() or (point > high[:2]).any():
            continue
        corners = transform(item.pose, item.mesh.triangles)
        dx, dy = corners[..., 0] - point[0], corners[..., 1] - point[1]
        # The point's barycentric coordinates in each triangle, not yet normalised.
        weights = dx[:, [1, 2, 0]] * dy[:, [2, 0, 1]] - dx[:, [2, 0, 1]] * dy[:, [1, 2, 0]]
        for k in np.flatnonzero((weights > 0).all(axis=1) | (weights < 0).all(axis=1)):
            height = weights[k] @ corners[k, :, 2] / weights[k].sum()
            label = item.label or item.mesh.labels[k] or scene.material_table.labels[item.mesh.materials[k]]
            hits.append(_Hit(height, weights[k, 0] > 0, label, item.name))
    return sorted(hits)
