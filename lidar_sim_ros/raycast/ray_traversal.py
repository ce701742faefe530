"""The general traversal: any rays, one at a time, against eight boxes or triangles at once."""

import math
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.simd.lanes import N, bits, first_lane, sqrt, where
from lidar_sim_ros.compute.simd.pointers import (
    Ptr,
    aligned_rows,
    as_ints,
    at,
    floats_at,
    load3,
    read3,
    store,
    store3,
)
from lidar_sim_ros.compute.simd.vectors import ONE, ZERO, Real, Vec3, dot, f32, scale
from lidar_sim_ros.compute.threads import in_parallel, threads_for
from lidar_sim_ros.core.scan import Rays
from lidar_sim_ros.raycast.bvh import CENTRE, HALF, LINK, NODE
from lidar_sim_ros.raycast.mesh_trees import LEAF, MATERIAL
from lidar_sim_ros.raycast.query import Layer, Limits, Motion, Query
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

CHUNK = 256  # rays; threads take chunks in turn
DISTANCE, NEXT, INSTANCE, ENTRY = range(4)  # the members of a stack entry, and its size

# The rows of a thread's scratch. The stack follows them.
DISTANCES = 0  # to eight boxes or triangles
NORMALS = 1
WORK_ROWS = 4


class _Job(NamedTuple):
    addresses: Array  # these two as in World
    transforms: Array
    rays: ChosenRays
    motion: Motion
    limits: Limits
    out: Layer


def cast_rays(query: Query, rays: Rays, chosen: Array, out: Layer) -> None:
    """Cast the rays whose indices are `chosen` (int64)."""
    if not len(chosen):
        return
    world = query.world
    job = _Job(
        world.addresses, world.transforms, ChosenRays(*rays.flat, chosen), query.motion, query.limits, out
    )

    def work(worker: int, workers: int) -> None:
        _cast_chunks(job, aligned_rows(WORK_ROWS + world.stack_size), worker, workers)

    in_parallel(work, threads_for(len(chosen), query.threads))


@inline
def _push_children(ray: InstanceRay, node: Ptr, reach: Real, work: Ptr, size: int) -> int:
    """Stack the children that the ray enters within `reach`, the nearest on top; return the new size."""
    stack = at(work, WORK_ROWS * N)
    base = size
    half = load3(node, HALF)
    enters, leaves = intersect_box(ray, load3(node, CENTRE), half, reach)
    pending = bits(leaves >= enters) & bits(half[0] >= ZERO)
    store(work, DISTANCES, enters)
    while pending:
        lane = first_lane(pending)
        pending &= pending - 1
        slot = at(stack, ENTRY * size)
        for _ in range(size - base):  # an insertion sort
            if slot[DISTANCE - ENTRY] >= work[lane]:
                break
            for k in range(ENTRY):
                as_ints(slot)[k] = as_ints(slot)[k - ENTRY]
            slot = at(slot, -ENTRY)
        slot[DISTANCE] = work[lane]
        as_ints(slot)[NEXT] = as_ints(node)[N * LINK + lane]
        as_ints(slot)[INSTANCE] = ray.instance
        size += 1
    return size


@inline
def _intersect_leaf(ray: InstanceRay, leaf: Ptr, near: Real, reach: Real, work: Ptr) -> int:
    """Return a bit for each triangle that is hit, and store their distances and unit normals in `work`."""
    front, back, off_plane, offset, normal = intersect_triangle(
        ray, load3(leaf, 0), load3(leaf, 3), load3(leaf, 6)
    )
    hit = bits(where(offset > ZERO, front, back) >= ZERO) & bits(off_plane > ZERO)
    if hit:
        distance = offset / dot(normal, ray.direction)
        store(work, DISTANCES, distance)
        store3(work, NORMALS, scale(normal, ONE / sqrt(dot(normal, normal))))
        hit &= bits(distance >= near) & bits(reach > distance)
    return hit


@kernel
def _traverse(
    memory: tuple, transforms: Ptr, world_ray: Ray, near: Real, far: Real
) -> tuple[Real, int, Vec3]:
    addresses, transparent, work = memory
    reach = far
    tag = 0
    normal = ZERO, ZERO, ZERO
    ray = ray_to_instance(transforms, 0, world_ray)
    stack = at(work, WORK_ROWS * N)
    stack[DISTANCE] = ZERO
    as_ints(stack)[NEXT] = 0
    as_ints(stack)[INSTANCE] = 0
    size = 1
    while size:
        size -= 1
        top = at(stack, ENTRY * size)
        if top[DISTANCE] > reach:
            continue
        link = as_ints(top)[NEXT]
        instance = as_ints(top)[INSTANCE]
        if instance == 0 and link < 0:  # a leaf of the top tree: go on at the root of its instance
            instance = ~link
            link = 0
        if instance != ray.instance:
            ray = ray_to_instance(transforms, np.int64(instance), world_ray)
        if link >= 0:
            node = at(floats_at(addresses[2 * ray.instance]), link * NODE)
            size = _push_children(ray, node, reach, work, size)
            continue
        leaf = at(floats_at(addresses[2 * ray.instance + 1]), ~link * LEAF)
        hit = _intersect_leaf(ray, leaf, near, reach, work)
        while hit:
            lane = first_lane(hit)
            hit &= hit - 1
            material = as_ints(leaf)[N * MATERIAL + lane]
            if work[lane] < reach and not transparent[material]:
                reach = work[lane]
                tag = ray.instance << MATERIAL_BITS | material
                normal = read3(work, N * NORMALS + lane, N)
    return (reach if tag else f32(math.inf)), tag, normal


_trace = tracer(_traverse)


@kernel
def _cast_chunks(job: _Job, scratch: Array, worker: int, workers: int) -> None:
    origins, directions, times, chosen = job.rays
    out = job.out
    transforms = at(job.transforms, 0)
    memory = at(job.addresses, 0), at(job.limits.transparent, 0), at(scratch, 0)
    search = job.limits.near, job.limits.far, job.limits.mirror
    for start in range(worker * CHUNK, len(chosen), workers * CHUNK):
        for i in chosen[start : start + CHUNK]:
            origin = read3(at(origins, 0), 3 * i, 1)
            direction = read3(at(directions, 0), 3 * i, 1)
            ray = Ray(origin, direction, np.float64(times[i]))
            out.range[i], out.cos_incidence[i], out.tag[i] = _trace(
                memory, transforms, job.motion, ray, search
            )
