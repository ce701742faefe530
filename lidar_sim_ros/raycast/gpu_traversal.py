"""The raycaster's CUDA kernels: a thread for each ray, with the same trees and tests as on the CPU."""

import math
from typing import NamedTuple

import numpy as np
from numba import cuda

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline
from lidar_sim_ros.compute.simd.lanes import N
from lidar_sim_ros.compute.simd.pointers import read3
from lidar_sim_ros.compute.simd.vectors import ONE, ZERO, Vec3, dot, f32, scale
from lidar_sim_ros.core.scan import Hits
from lidar_sim_ros.raycast.bvh import CENTRE, HALF, LINK, NODE
from lidar_sim_ros.raycast.hit_resolution import HitContext, IdealReturns, resolve_chunk
from lidar_sim_ros.raycast.mesh_trees import LEAF, MATERIAL
from lidar_sim_ros.raycast.query import Layer, Limits, Motion
from lidar_sim_ros.raycast.single_ray import (
    ChosenRays,
    InstanceRay,
    Ray,
    intersect_box,
    intersect_triangle,
    ray_to_instance,
    tracer,
)
from lidar_sim_ros.scene.materials import MATERIAL_BITS

STACK = 192  # entries for each thread: enough for trees 27 levels deep


class Memory(NamedTuple):
    """One flat array, seen as both of the types that a tree holds."""

    floats: Array
    ints: Array


class Trees(NamedTuple):
    top: Memory  # the nodes of the tree over the instances
    meshes: Memory  # the nodes and leaves of all the meshes' trees
    starts: Array  # instances x 2 int64: where each instance's nodes and leaves start


class Stack(NamedTuple):
    """The nodes and leaves that one thread has yet to visit. Each array has STACK entries."""

    distance: Array  # float32: at which the ray enters the box
    link: Array  # int32
    instance: Array  # int32


@inline
def _push_children(trees: Trees, ray: InstanceRay, link: int, reach: f32, stack: Stack, size: int) -> int:
    """Stack the children that the ray enters within `reach`, the nearest on top; return the new size."""
    floats, ints = trees.meshes if ray.instance else trees.top
    node = trees.starts[ray.instance, 0] + link * NODE
    base = size
    for lane in range(node, node + N):
        half = read3(floats, lane + N * HALF, N)
        enters, leaves = intersect_box(ray, read3(floats, lane + N * CENTRE, N), half, reach)
        if half[0] >= 0 and leaves >= enters:
            slot = size
            while slot > base and stack.distance[slot - 1] < enters:
                stack.distance[slot] = stack.distance[slot - 1]
                stack.link[slot] = stack.link[slot - 1]
                slot -= 1
            stack.distance[slot] = enters
            stack.link[slot] = ints[lane + N * LINK]
            stack.instance[size] = ray.instance  # the same for all the children, so it needs no sorting
            size += 1
    return size


@inline
def _traverse(memory: tuple, transforms: Array, world_ray: Ray, near: f32, far: f32) -> tuple[f32, int, Vec3]:
    trees, transparent, stack = memory
    floats, ints = trees.meshes
    reach = far
    tag = 0
    normal = ZERO, ZERO, ZERO
    ray = ray_to_instance(transforms, 0, world_ray)
    stack.distance[0] = 0
    stack.link[0] = 0
    stack.instance[0] = 0
    size = 1
    while size:
        size -= 1
        if stack.distance[size] > reach:
            continue
        link = np.int64(stack.link[size])
        instance = np.int64(stack.instance[size])
        if instance == 0 and link < 0:  # a leaf of the top tree: go on at the root of its instance
            instance = ~link
            link = np.int64(0)
        if instance != ray.instance:
            ray = ray_to_instance(transforms, instance, world_ray)
        if link >= 0:
            size = _push_children(trees, ray, link, reach, stack, size)
            continue
        leaf = trees.starts[instance, 1] + ~link * LEAF
        for lane in range(leaf, leaf + N):
            a, b, c = read3(floats, lane, N), read3(floats, lane + 3 * N, N), read3(floats, lane + 6 * N, N)
            test = intersect_triangle(ray, a, b, c)
            if (test.front if test.offset > 0 else test.back) >= 0 and test.off_plane > 0:
                distance = test.offset / dot(test.normal, ray.direction)
                material = ints[lane + N * MATERIAL]
                if near <= distance < reach and not transparent[material]:
                    reach = distance
                    tag = instance << MATERIAL_BITS | material
                    normal = scale(test.normal, ONE / f32(math.sqrt(dot(test.normal, test.normal))))
    return (reach if tag else f32(math.inf)), tag, normal


_trace = tracer(_traverse)


def cast_ray(
    trees: Trees, transforms: Array, rays: ChosenRays, motion: Motion, limits: Limits, out: Layer
) -> None:
    """Each thread casts one of the chosen rays."""
    stack = Stack(
        cuda.local.array(STACK, np.float32),
        cuda.local.array(STACK, np.int32),
        cuda.local.array(STACK, np.int32),
    )
    memory = trees, limits.transparent, stack
    thread = cuda.grid(1)
    if thread < len(rays.chosen):
        i = rays.chosen[thread]
        ray = Ray(read3(rays.origins, 3 * i, 1), read3(rays.directions, 3 * i, 1), np.float64(rays.times[i]))
        search = limits.near, limits.far, limits.mirror
        out.range[i], out.cos_incidence[i], out.tag[i] = _trace(memory, transforms, motion, ray, search)


def resolve_patch(context: HitContext, hits: Hits, out: IdealReturns) -> None:
    """Each thread resolves the neighbouring rays that get one patch name."""
    first = cuda.grid(1) * context.rays_per_patch
    count = len(context.times)
    if first < count:
        resolve_chunk(context, first, min(first + context.rays_per_patch, count), hits, out)
