"""The general walk: any rays, one at a time, against eight boxes or triangles at once."""

import math

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import in_parallel, inline, kernel
from lidar_sim_ros.compute.simd.lanes import N, bits, first_lane, root, where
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
from lidar_sim_ros.compute.simd.vectors import (
    ONE,
    ZERO,
    Real,
    Vec3,
    dot,
    f32,
    scale,
)
from lidar_sim_ros.core.scan import Rays
from lidar_sim_ros.raycast.bvh import CENTRE, HALF, LINK, NODE
from lidar_sim_ros.raycast.mesh_trees import LEAF, MATERIAL
from lidar_sim_ros.raycast.single_ray import Limits, Ray, enter, meet, through_box, tracer
from lidar_sim_ros.raycast.world import (
    Instances,
    Layer,
    Motion,
    World,
)
from lidar_sim_ros.scene.materials import MATERIAL_BITS

CHUNK = 256  # rays; threads take chunks in turn
NEAR, NEXT, INSTANCE, ENTRY = range(4)  # an entry of the stack
RANGES, NORMALS, WORK_ROWS = 0, 1, 4  # the rows before the stack


def cast_rays(
    world: World, rays: Rays, chosen: Array, motion: Motion, limits: Limits, out: Layer, threads: int
) -> None:
    """Cast the rays whose indices are `chosen`."""

    def work(share: int, shares: int) -> None:
        scratch = aligned_rows(WORK_ROWS + world.stack_size)
        arrays = rays.origin, rays.direction, rays.time
        _cast_chunks(world.instances, *arrays, chosen, share, shares, motion, limits, scratch, out)

    if len(chosen):
        in_parallel(work, threads)


@inline
def _push_children(ray: Ray, node: Ptr, instance: int, reach: Real, work: Ptr, size: int) -> int:
    """Stack the children that the ray enters within `reach`, the nearest on top; return the new size."""
    stack, base, half = at(work, WORK_ROWS * N), size, load3(node, HALF)
    enters, leaves = through_box(ray, load3(node, CENTRE), half, reach)
    todo = bits(leaves >= enters) & bits(half[0] >= ZERO)
    store(work, 0, enters)
    while todo:
        lane, slot = first_lane(todo), at(stack, ENTRY * size)
        todo &= todo - 1
        for _ in range(size - base):
            if slot[NEAR - ENTRY] >= work[lane]:
                break
            for k in range(ENTRY):
                as_ints(slot)[k] = as_ints(slot)[k - ENTRY]
            slot = at(slot, -ENTRY)
        slot[NEAR], as_ints(slot)[NEXT], as_ints(slot)[INSTANCE] = (
            work[lane],
            as_ints(node)[N * LINK + lane],
            instance,
        )
        size += 1
    return size


@inline
def _test_leaf(ray: Ray, leaf: Ptr, near: Real, reach: Real, work: Ptr) -> int:
    """Return which triangles are hit; store their ranges and unit normals."""
    front, back, solid, offset, normal = meet(ray, load3(leaf, 0), load3(leaf, 3), load3(leaf, 6))
    hit = bits(where(offset > ZERO, front, back) >= ZERO) & bits(solid > ZERO)
    if hit:
        distance = offset / dot(normal, ray.direction)
        store(work, RANGES, distance)
        store3(work, NORMALS, scale(normal, ONE / root(dot(normal, normal))))
        hit &= bits(distance >= near) & bits(reach > distance)
    return hit


@kernel
def _walk(
    memory: tuple, places: Ptr, origin: Vec3, direction: Vec3, seconds: float, near: Real, far: Real
) -> tuple:
    (addresses, unseen, work), reach, normal, tag, instance = memory, far, (ZERO, ZERO, ZERO), 0, 0
    ray = enter(places, instance, origin, direction, seconds)
    stack, size = at(work, WORK_ROWS * N), 1
    stack[NEAR], as_ints(stack)[NEXT], as_ints(stack)[INSTANCE] = ZERO, 0, 0
    while size:
        size -= 1
        top = at(stack, ENTRY * size)
        if top[NEAR] > reach:
            continue
        link, owner = as_ints(top)[NEXT], as_ints(top)[INSTANCE]
        if owner == 0 and link < 0:
            link, owner = 0, ~link
        if owner != instance:
            instance, ray = owner, enter(places, owner, origin, direction, seconds)
        if link >= 0:
            size = _push_children(
                ray, at(floats_at(addresses[2 * instance]), link * NODE), instance, reach, work, size
            )
            continue
        leaf = at(floats_at(addresses[2 * instance + 1]), ~link * LEAF)
        hit = _test_leaf(ray, leaf, near, reach, work)
        while hit:
            lane = first_lane(hit)
            hit &= hit - 1
            material = as_ints(leaf)[N * MATERIAL + lane]
            if work[lane] < reach and not unseen[material]:
                reach, normal, tag = (
                    work[lane],
                    read3(work, N * NORMALS + lane, N),
                    instance << MATERIAL_BITS | material,
                )
    return (reach if tag else f32(math.inf)), tag, normal


_trace = tracer(_walk)


@kernel
def _cast_chunks(
    instances: Instances,
    origins: Array,
    directions: Array,
    firing_times: Array,
    chosen: Array,
    share: int,
    shares: int,
    motion: Motion,
    limits: Limits,
    scratch: Array,
    out: Layer,
) -> None:
    places, memory = (
        at(instances.places, 0),
        (at(instances.addresses, 0), at(limits.unseen, 0), at(scratch, 0)),
    )
    for start in range(share * CHUNK, len(chosen), shares * CHUNK):
        for i in chosen[start : start + CHUNK]:
            lever, aim = read3(at(origins, 0), 3 * i, 1), read3(at(directions, 0), 3 * i, 1)
            out.range[i], out.cos_incidence[i], out.tag[i] = _trace(
                memory,
                places,
                motion,
                lever,
                aim,
                np.float64(firing_times[i]),
                limits.near,
                limits.far,
                limits.mirror,
            )
