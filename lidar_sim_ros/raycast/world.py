"""A scene as the walks read it: a small tree over instances, each of which points at a mesh's tree.

Instance 0 is that top tree itself; its leaves are the other instances.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.kernels import inline, kernel
from lidar_sim_ros.raycast.bvh import LINK, build_tree, set_box, stack_size
from lidar_sim_ros.raycast.mesh_trees import mesh_trees
from lidar_sim_ros.scene.materials import MATERIAL_BITS
from lidar_sim_ros.scene.mesh import MAX_COORDINATE
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.simd.lanes import N
from lidar_sim_ros.simd.pointers import Ptr, at, read3
from lidar_sim_ros.simd.vectors import Rows, Vec3, add, apply, scale, sub

# A hit's tag is its instance, then MATERIAL_BITS of material; a miss is 0.
MAX_INSTANCES = 2 ** (31 - MATERIAL_BITS) - 1
POSITION, VELOCITY, PLACE = 9, 12, 15  # a place is a rotation's three rows, then these


class Instances(NamedTuple):
    addresses: Array  # n x 2 int64: nodes and leaves
    places: Array  # n x PLACE float64, in the world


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
    def __init__(self, objects: Iterable[SceneObject], period: float) -> None:
        parts = [(item, tree) for item in objects for tree in mesh_trees(item.mesh)]
        if len(parts) > MAX_INSTANCES:
            raise InputError(f"the scene has {len(parts):,} objects; the limit is {MAX_INSTANCES:,}")
        pose = np.array([item.pose for item, _ in parts]).reshape(-1, 4, 4)
        velocity = np.array([item.velocity for item, _ in parts]).reshape(-1, 3)
        origin = np.array([tree.origin for _, tree in parts]).reshape(-1, 3)
        low, high = np.array([tree.bounds for _, tree in parts]).reshape(-1, 2, 3).transpose(1, 0, 2)

        rotation = pose[:, :3, :3]
        position = pose[:, :3, 3] + np.einsum("nij,nj->ni", rotation, origin)
        centre = position + np.einsum("nij,nj->ni", rotation, low + high) / 2 + velocity * period / 2
        half = np.einsum("nij,nj->ni", np.abs(rotation), high - low) / 2 + np.abs(velocity) * period / 2
        if (reach := (np.abs(centre) + half).max(axis=1) > 10 * MAX_COORDINATE).any():
            raise InputError(f"{parts[reach.argmax()][0].name!r} lies too far from the origin")
        anchor = np.median(centre, axis=0) if parts else np.zeros(3)
        top = build_tree(_boxes(centre - anchor, half), 1)
        links = top.nodes.view(np.int32)[:, N * LINK :]
        links[links < 0] = ~(1 + top.order[top.spans[~links[links < 0], 0]])

        places = np.vstack(
            [[*np.eye(3).ravel(), *anchor, 0, 0, 0], np.hstack([rotation.reshape(-1, 9), position, velocity])]
        )
        addresses = np.array([(top.nodes.ctypes.data, 0), *(tree.addresses for _, tree in parts)], np.int64)
        self.instances = Instances(addresses, places)
        self.object_ids = np.array([-1, *(item.id for item, _ in parts)], np.int32)
        self.labels = np.array([0, *(item.label for item, _ in parts)], np.uint16)
        self.stack_size = stack_size(top.depth + max((tree.depth for _, tree in parts), default=0))
        self._owned = top, parts  # the memory behind the addresses


@kernel
def _boxes(centre: Array, half: Array) -> Array:
    boxes = np.empty((len(centre), N), np.float32)
    for i in range(len(centre)):
        middle, size = read3(at(centre, 3 * i), 0, 1), read3(at(half, 3 * i), 0, 1)
        margin = 1e-6 * (abs(middle[0]) + abs(middle[1]) + abs(middle[2]))  # the eye rounds this much there
        size = add(size, (margin, margin, margin))
        set_box(at(boxes, N * i), i, sub(middle, size), add(middle, size))
    return boxes


@inline
def direction_in(place: Ptr, direction: Vec3) -> Vec3:
    """A direction of the world in an instance's axes."""
    return apply((read3(place, 0, 3), read3(place, 1, 3), read3(place, 2, 3)), direction)


@inline
def point_in(place: Ptr, point: Vec3, seconds: float) -> Vec3:
    """A point of the world in an instance's coordinates, some time into the sweep."""
    position = add(read3(place, POSITION, 1), scale(read3(place, VELOCITY, 1), seconds))
    return direction_in(place, sub(point, position))
