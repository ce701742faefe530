"""A scene as the walks read it: a small tree over instances, each of which points at a mesh's tree.

Instance 0 is that top tree itself; its leaves are the other instances.
"""

import copy
import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.simd.lanes import N
from lidar_sim_ros.compute.simd.pointers import Ptr, at, read3
from lidar_sim_ros.compute.simd.vectors import (
    Rows,
    Vec3,
    abs3,
    add,
    apply,
    dot,
    max3,
    most,
    rotate,
    scale,
    sub,
)
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.raycast.bvh import LINK, Tree, build_tree, set_box, stack_size
from lidar_sim_ros.raycast.mesh_trees import mesh_trees
from lidar_sim_ros.scene.materials import MATERIAL_BITS
from lidar_sim_ros.scene.mesh import MAX_COORDINATE
from lidar_sim_ros.scene.objects import Transforms
from lidar_sim_ros.scene.scene import Scene

# A hit's tag is its instance, then MATERIAL_BITS of material; a miss is 0.
MAX_INSTANCES = 2 ** (31 - MATERIAL_BITS) - 1
POSITION, VELOCITY, SPIN, PLACE = 9, 12, 15, 18  # a place is a rotation's three rows, then these


class Instances(NamedTuple):
    addresses: Array  # n x 2 int64: nodes and leaves
    places: Array  # n times PLACE float64, in the world


class Motion(NamedTuple):
    """The sensor at the start of the sweep, in the world; float64."""

    rotation: Rows
    position: Vec3
    velocity: Vec3
    spin: Vec3


class Layer(NamedTuple):
    """What a walk writes, one entry a ray."""

    range: Array
    cos_incidence: Array
    tag: Array


class World:
    """The trees of a scene's objects. The walks take a copy that has been `placed`."""

    top: Tree
    instances: Instances
    stack_size: int

    def __init__(self, scene: Scene, ignore: Collection[str] = ()) -> None:
        labelled = [
            (label, (row, item, tree))
            for row, item in enumerate(scene.members)
            if item.name not in ignore
            for label, mesh in item.classified().items()
            for tree in mesh_trees(mesh)
        ]
        parts = [part for _, part in labelled]
        if len(parts) > MAX_INSTANCES:
            raise InputError(f"the scene has {len(parts):,} objects; the limit is {MAX_INSTANCES:,}")
        self._parts, self.trees = parts, [tree for _, _, tree in parts]  # they own the addresses' memory
        self._rows = np.array([row for row, _, _ in parts], np.int64)
        self._shapes = np.array([(tree.origin, *tree.bounds) for _, _, tree in parts]).reshape(-1, 9)
        self._addresses = np.array([(0, 0), *(tree.addresses for _, _, tree in parts)], np.int64)
        self._depth = max((tree.depth for _, _, tree in parts), default=0)
        self.object_ids = np.array([-1, *(item.id for _, item, _ in parts)], np.int32)
        self.labels = np.array([0, *(label for label, _ in labelled)], np.uint16)

    def placed(self, objects: Transforms, period: float) -> "World":
        """A copy with the objects at their places for one sweep. It shares the meshes' trees."""
        world = copy.copy(self)
        count = len(self._rows)
        places, boxes = np.zeros((1 + count, PLACE)), np.empty((count, N), np.float32)
        if (far := _place(objects, self._rows, self._shapes, period, places, boxes)) >= 0:
            raise InputError(f"{self._parts[far][1].name!r} lies too far from the origin")
        top = world.top = build_tree(boxes, 1)
        links = top.nodes.view(np.int32)[:, N * LINK :]
        leaves = links < 0
        links[leaves] = ~(1 + top.order[top.spans[~links[leaves], 0]])
        addresses = self._addresses.copy()
        addresses[0, 0] = top.nodes.ctypes.data
        world.instances = Instances(addresses, places.ravel())
        world.stack_size = stack_size(top.depth + self._depth)
        return world


@kernel
def _place(
    objects: Transforms, rows: Array, shapes: Array, period: float, places: Array, boxes: Array
) -> int:
    """Fill each instance's place and the box that it sweeps. Return one that is out of bounds, or -1."""
    middles, sizes = np.empty((3, len(rows))), np.empty((3, len(rows)))
    for i in range(len(rows)):
        pose, shape, place = at(objects.pose, 16 * rows[i]), at(shapes, 9 * i), at(places, PLACE * (1 + i))
        turn = read3(pose, 0, 1), read3(pose, 4, 1), read3(pose, 8, 1)
        spin, arm = read3(at(objects.angular_velocity, 3 * rows[i]), 0, 1), apply(turn, read3(shape, 0, 1))
        position, swing = add(read3(pose, 3, 4), arm), sub(rotate(arm, spin, period), arm)
        velocity = add(read3(at(objects.velocity, 3 * rows[i]), 0, 1), scale(swing, 1 / period))
        for k, vector in enumerate((turn[0], turn[1], turn[2], position, velocity, spin)):
            place[3 * k], place[3 * k + 1], place[3 * k + 2] = vector

        low, high, travel = read3(shape, 3, 1), read3(shape, 6, 1), scale(velocity, period / 2)
        corner = max3(abs3(low), abs3(high))
        sway = math.sqrt(dot(corner, corner)) * min(math.sqrt(dot(spin, spin)) * period, 2.0)
        middle = add(add(position, travel), apply(turn, scale(add(low, high), 0.5)))
        size = apply((abs3(turn[0]), abs3(turn[1]), abs3(turn[2])), scale(sub(high, low), 0.5))
        size = add(add(size, abs3(travel)), (sway, sway, sway))
        if not most(add(abs3(middle), size)) <= 10 * MAX_COORDINATE:
            return i
        for k in range(3):
            middles[k, i], sizes[k, i] = middle[k], size[k]

    for k in range(3):
        places[0, 4 * k], places[0, POSITION + k] = 1, _central(middles[k])
    for i in range(len(rows)):
        middle = sub(read3(at(middles, i), 0, len(rows)), read3(at(places, POSITION), 0, 1))
        margin = 1e-6 * (abs(middle[0]) + abs(middle[1]) + abs(middle[2]))  # the eye rounds this much there
        size = add(read3(at(sizes, i), 0, len(rows)), (margin, margin, margin))
        set_box(at(boxes, N * i), i, sub(middle, size), add(middle, size))
    return -1


@inline
def _central(values: Array) -> float:
    """The value nearest the mean. It lies on an object even if a stray one is far from the rest."""
    mean, best = values.sum() / max(len(values), 1), values[0] if len(values) else 0.0
    for value in values:
        best = value if abs(value - mean) < abs(best - mean) else best
    return best


@inline
def direction_in(places: Ptr, instance: int, direction: Vec3, seconds: float) -> Vec3:
    """A direction of the world in an instance's axes, some time into the sweep."""
    k = PLACE * instance
    unturned = rotate(direction, read3(places, k + SPIN, 1), -seconds)
    return apply((read3(places, k, 3), read3(places, k + 1, 3), read3(places, k + 2, 3)), unturned)


@inline
def direction_out(places: Ptr, instance: int, direction: Vec3, seconds: float) -> Vec3:
    k = PLACE * instance
    at_start = apply((read3(places, k, 1), read3(places, k + 3, 1), read3(places, k + 6, 1)), direction)
    return rotate(at_start, read3(places, k + SPIN, 1), seconds)


@inline
def point_in(places: Ptr, instance: int, point: Vec3, seconds: float) -> Vec3:
    k = PLACE * instance
    position = add(read3(places, k + POSITION, 1), scale(read3(places, k + VELOCITY, 1), seconds))
    return direction_in(places, instance, sub(point, position), seconds)
