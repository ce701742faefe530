"""Where a sensor stands in a scene when nobody has said where."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.labels import Label
from lidar_sim_ros.core.poses import pose_from_rpy, transform
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.scene import Scene

ROOM = 6.0  # metres: a scene narrower than this is an object to look at, not a place to stand in
STANDING_HEIGHT = 1.0
NARROW = 3.0  # metres: nobody is meant to stand inside an object narrower than this
ELBOW_ROOM = 0.7  # metres


def _boxes(scene: Scene) -> Iterator[tuple[SceneObject, Array, Array]]:
    """Each object that has triangles, with the lowest and the highest corner of its box in the world."""
    for item in scene.objects.values():
        if len(item.mesh):
            corners = transform(item.pose, item.mesh.corners())
            yield item, corners.min(axis=0), corners.max(axis=0)


def extent(scene: Scene) -> Array:
    """The lowest and the highest corner of all that it holds; zeros if it is empty."""
    corners = [(low, high) for _, low, high in _boxes(scene)]
    return (
        np.array([np.min(corners, axis=(0, 1)), np.max(corners, axis=(0, 1))])
        if corners
        else np.zeros((2, 3))
    )


def viewpoint(scene: Scene) -> Array:
    """A pose from which a scene can be seen: above its origin, or else its middle, or beside it if small."""
    low, high = extent(scene)
    if (low == high).all():
        return pose_from_rpy(z=STANDING_HEIGHT)
    x, y, z = (low + high) / 2
    if (high - low)[:2].min() < ROOM:
        return pose_from_rpy(low[0] - max(1.5, (high - low)[1:].max()), y, z)
    if (low[:2] < 0).all() and (high[:2] > 0).all() and low[2] < STANDING_HEIGHT:
        x, y, z = 0, 0, STANDING_HEIGHT
    else:
        z = low[2] + STANDING_HEIGHT
    x, y = _beside_things(scene, x, y, z)
    return pose_from_rpy(x, y, _above_ground(scene, x, y, z))


def _beside_things(scene: Scene, x: float, y: float, z: float) -> tuple[float, float]:
    """The nearest place to (x, y) that no narrow object, such as a pillar or a shelf, takes at height z."""
    steps = np.arange(-ROOM, ROOM + 0.1, 0.5)
    offsets = np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2)
    places = offsets[np.argsort(np.hypot(*offsets.T), kind="stable")] + (x, y)
    inside, close = np.zeros((2, len(places)), bool)
    for _, low, high in _boxes(scene):
        if (high - low)[:2].min() < NARROW and low[2] < z < high[2]:
            gap = np.maximum(low[:2] - places, places - high[:2]).max(axis=1)
            inside |= gap <= 0
            close |= gap < ELBOW_ROOM
    return tuple(places[close.argmin() if inside[0] else 0])


def _above_ground(scene: Scene, x: float, y: float, z: float) -> float:
    """The height `z`, raised if the ground at (x, y) comes close to it or lies over it.

    Ground is seen from below through its back. A ceiling shows its front, or is the lid of a box.
    """
    crossings = _crossings(scene, x, y)
    while crossings:
        below = [crossing for crossing in crossings if crossing.height < z]
        above = crossings[len(below) :]
        if below and z - below[-1].height < STANDING_HEIGHT / 2:
            z = below[-1].height + STANDING_HEIGHT
        elif above and above[0].is_ground(below[-1] if below else None, alone=len(crossings) == 1):
            z = above[0].height + STANDING_HEIGHT
        else:
            break
    return z


class _Crossing(NamedTuple):
    height: float
    faces_up: bool
    label: int
    name: str  # of its object

    def is_ground(self, floor: "_Crossing | None", *, alone: bool) -> bool:
        if self.label in (Label.TERRAIN, Label.BUILDING):
            return self.label == Label.TERRAIN
        return alone or (self.faces_up and (floor is None or (floor.faces_up and floor.name != self.name)))


def _crossings(scene: Scene, x: float, y: float) -> list[_Crossing]:
    """Where a vertical line meets the scene, from the bottom up."""
    point, found = np.array([x + 1.3e-4, y + 0.7e-4]), []  # off the edges that grids have at round numbers
    for item, low, high in _boxes(scene):
        if (point < low[:2]).any() or (point > high[:2]).any():
            continue
        corners = transform(item.pose, item.mesh.triangles)
        east, north = corners[..., 0] - point[0], corners[..., 1] - point[1]
        areas = east[:, [1, 2, 0]] * north[:, [2, 0, 1]] - east[:, [2, 0, 1]] * north[:, [1, 2, 0]]
        for k in np.flatnonzero((areas > 0).all(axis=1) | (areas < 0).all(axis=1)):
            label = item.label or item.mesh.labels[k] or scene.material_table.labels[item.mesh.materials[k]]
            found.append(
                _Crossing(areas[k] @ corners[k, :, 2] / areas[k].sum(), areas[k, 0] > 0, label, item.name)
            )
    return sorted(found)
