"""A mesh's BVH, built once and shared by every object and raycaster that uses the mesh.

A leaf is ten rows for up to eight triangles: nine of corners, then the materials. Unused lanes are zero.
"""

import math
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.simd.lanes import N
from lidar_sim_ros.compute.simd.pointers import Ptr, aligned_rows, as_ints, at, read3
from lidar_sim_ros.compute.simd.vectors import Vec3, abs3, cross, dot, max3, min3, most, scale, sub
from lidar_sim_ros.raycast.bvh import build_tree, set_box
from lidar_sim_ros.raycast.subdivide import local_pieces
from lidar_sim_ros.scene.mesh import Mesh

MATERIAL = 9  # the row of a leaf that holds the materials
LEAF_ROWS = 10
LEAF = LEAF_ROWS * N  # floats


@dataclass(frozen=True, eq=False)
class MeshTree:
    nodes: Array  # nodes x NODE float32
    leaves: Array  # (leaves x LEAF_ROWS) x 8 float32
    addresses: tuple[int, int]  # of those two arrays
    depth: int
    origin: Array  # 3 float64: the origin of the tree's coordinates, in the mesh's
    bounds: Array  # 2 x 3 float64: the lowest and highest corner, in the tree's coordinates


_built: "WeakKeyDictionary[Mesh, list[MeshTree]]" = WeakKeyDictionary()


def mesh_trees(mesh: Mesh) -> list[MeshTree]:
    """One tree for an ordinary mesh, several for a vast one, none if it has no area."""
    if mesh not in _built:
        trees = (_build(*piece) for piece in local_pieces(mesh)) if len(mesh) else ()
        _built[mesh] = [tree for tree in trees if tree]
    return _built[mesh]


def _build(origin: Array, triangles: Array, materials: Array) -> MeshTree | None:
    # Some come read-only. Making them all so gives one array type, and so one compilation.
    triangles.flags.writeable = False
    materials.flags.writeable = False
    boxes = np.empty((len(triangles), N), np.float32)
    boxes = boxes[: _box_triangles(triangles, boxes)]
    if not len(boxes):
        return None
    bounds = np.array([boxes[:, :3].min(axis=0), -boxes[:, 4:7].min(axis=0)], np.float64)
    tree = build_tree(boxes, N)
    leaves = aligned_rows(len(tree.spans) * LEAF_ROWS)
    _pack_leaves(triangles, materials, tree.order, tree.spans, leaves)
    addresses = tree.nodes.ctypes.data, leaves.ctypes.data
    return MeshTree(tree.nodes, leaves, addresses, tree.depth, origin, bounds)


@inline
def _corner(corners: Ptr, k: int) -> Vec3:
    """Corner `k` as float64."""
    return scale(read3(corners, 3 * k, 1), np.float64(1))


@kernel
def _box_triangles(triangles: Array, boxes: Array) -> int:
    """Write a box for each triangle and return their number, leaving out those too thin to have a plane."""
    count = 0
    for i in range(len(triangles)):
        corners = at(triangles, 9 * i)
        a, b, c = _corner(corners, 0), _corner(corners, 1), _corner(corners, 2)
        low = min3(min3(a, b), c)
        high = max3(max3(a, b), c)
        normal = cross(sub(b, a), sub(c, b))
        rounding = 2.5e-7 * max(most(abs3(low)), most(abs3(high)))
        if math.sqrt(dot(normal, normal)) > rounding * most(sub(high, low)):
            set_box(at(boxes, N * count), i, low, high)
            count += 1
    return count


@kernel
def _pack_leaves(triangles: Array, materials: Array, order: Array, spans: Array, leaves: Array) -> None:
    for index in range(len(spans)):
        leaf = at(leaves, index * LEAF)
        for lane in range(spans[index, 1] - spans[index, 0]):
            number = order[spans[index, 0] + lane]
            for k in range(9):
                leaf[N * k + lane] = at(triangles, 9 * number)[k]
            as_ints(leaf)[N * MATERIAL + lane] = materials[number]
