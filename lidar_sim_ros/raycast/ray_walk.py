"""The general walk: any rays, one at a time, against eight boxes or triangles at once."""

import math
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.kernels import in_parallel, inline, kernel
from lidar_sim_ros.raycast.bvh import CENTRE, HALF, LINK, NODE
from lidar_sim_ros.raycast.mesh_trees import LEAF, MATERIAL
from lidar_sim_ros.raycast.triangle import IN_PLANE, set_up
from lidar_sim_ros.raycast.world import (
    PLACE,
    SPIN,
    Instances,
    Layer,
    Motion,
    World,
    direction_in,
    point_in,
)
from lidar_sim_ros.scan import Rays
from lidar_sim_ros.scene.materials import MATERIAL_BITS
from lidar_sim_ros.simd.lanes import N, bits, first_lane, root, where
from lidar_sim_ros.simd.pointers import Ptr, aligned_rows, as_ints, at, floats_at, load3, read3, store, store3
from lidar_sim_ros.simd.vectors import (
    ONE,
    ZERO,
    Real,
    Vec3,
    abs3,
    add,
    apply,
    dot,
    f32,
    least,
    most,
    rotate,
    scale,
    single,
    sub,
    times,
)

CHUNK = 256  # rays; threads take chunks in turn
NEAR, NEXT, INSTANCE, ENTRY = range(4)  # an entry of the stack
RANGES, NORMALS, WORK_ROWS = 0, 1, 4  # the rows before the stack
CLEARANCE = f32(1e-3)  # metres that a mirrored ray travels before it can hit


class Limits(NamedTuple):
    near: np.float32
    far: np.float32
    unseen: Array  # for each material, whether rays pass through it
    mirror: bool  # report what the first surface mirrors, at the whole length of the path


class Ray(NamedTuple):
    """In the coordinates of one instance."""

    origin: Vec3
    direction: Vec3
    per_metre: Vec3  # 1 / direction
    nodes: Ptr
    leaves: Ptr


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
def _inverse(x: np.float32) -> np.float32:
    return ONE / (x if abs(x) > f32(1e-18) else f32(1e-18))


@inline
def _enter(addresses: Ptr, places: Ptr, instance: int, origin: Vec3, direction: Vec3, seconds: float) -> Ray:
    place = at(places, PLACE * instance)
    x, y, z = single(direction_in(place, direction, seconds))
    nodes, leaves = floats_at(addresses[2 * instance]), floats_at(addresses[2 * instance + 1])
    return Ray(
        single(point_in(place, origin, seconds)),
        (x, y, z),
        (_inverse(x), _inverse(y), _inverse(z)),
        nodes,
        leaves,
    )


@inline
def _push_children(ray: Ray, link: int, instance: int, reach: Real, work: Ptr, size: int) -> int:
    """Stack the children that the ray enters within `reach`, the nearest on top; return the new size."""
    node, stack, base = at(ray.nodes, link * NODE), at(work, WORK_ROWS * N), size
    half, margin = load3(node, HALF), f32(1e-4) + f32(5e-7) * reach
    middle = times(sub(load3(node, CENTRE), ray.origin), ray.per_metre)
    span = times(add(half, (margin, margin, margin)), abs3(ray.per_metre))
    enters = max(most(sub(middle, span)), ZERO)
    todo = bits(min(least(add(middle, span)), reach) >= enters) & bits(half[0] >= ZERO)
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
    a, b, c = (
        sub(load3(leaf, 0), ray.origin),
        sub(load3(leaf, 3), ray.origin),
        sub(load3(leaf, 6), ray.origin),
    )
    edges, slack, normal, offset = set_up(a, b, c)
    sides = apply(edges, ray.direction)
    hit = bits(where(offset > ZERO, least(add(slack, sides)), least(sub(slack, sides))) >= ZERO)
    facing, size = dot(normal, ray.direction), dot(normal, normal)
    hit &= bits(offset * offset > size * (IN_PLANE * IN_PLANE))
    if hit:
        distance = offset / facing
        store(work, RANGES, distance)
        store3(work, NORMALS, scale(normal, ONE / root(size)))
        hit &= bits(distance >= near) & bits(reach > distance)
    return hit


@kernel
def _walk(
    addresses: Ptr,
    places: Ptr,
    origin: Vec3,
    direction: Vec3,
    seconds: float,
    near: Real,
    far: Real,
    unseen: Ptr,
    work: Ptr,
) -> tuple:
    """Range, tag, and unit normal in its instance's axes, of the nearest hit."""
    reach, normal, tag, instance = far, (ZERO, ZERO, ZERO), 0, 0
    ray = _enter(addresses, places, instance, origin, direction, seconds)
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
            instance, ray = owner, _enter(addresses, places, owner, origin, direction, seconds)
        if link >= 0:
            size = _push_children(ray, link, instance, reach, work, size)
            continue
        leaf = at(ray.leaves, ~link * LEAF)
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


@inline
def _in_world(places: Ptr, tag: int, normal: Vec3, seconds: float) -> Vec3:
    place = at(places, PLACE * (tag >> MATERIAL_BITS))
    at_start = apply((read3(place, 0, 1), read3(place, 3, 1), read3(place, 6, 1)), normal)
    return rotate(at_start, read3(place, SPIN, 1), seconds)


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
    addresses, places, work = at(instances.addresses, 0), at(instances.places, 0), at(scratch, 0)
    near, far, unseen = limits.near, limits.far, at(limits.unseen, 0)
    for start in range(share * CHUNK, len(chosen), shares * CHUNK):
        for k in range(start, min(start + CHUNK, len(chosen))):
            i = chosen[k]
            seconds = np.float64(firing_times[i])
            direction = rotate(
                apply(motion.rotation, read3(at(directions, 3 * i), 0, 1)), motion.spin, seconds
            )
            lever = apply(motion.rotation, read3(at(origins, 3 * i), 0, 1))
            if dot(lever, lever) > 0:
                lever = rotate(lever, motion.spin, seconds)
            origin = add(add(motion.position, scale(motion.velocity, seconds)), lever)
            metres, tag, normal = _walk(
                addresses, places, origin, direction, seconds, near, far, unseen, work
            )
            if limits.mirror and tag:
                facing, origin = (
                    _in_world(places, tag, normal, seconds),
                    add(origin, scale(direction, metres)),
                )
                direction = sub(direction, scale(facing, 2 * dot(facing, direction)))
                more, tag, normal = _walk(
                    addresses, places, origin, direction, seconds, CLEARANCE, far - metres, unseen, work
                )
                metres += more
            cosine = min(abs(dot(_in_world(places, tag, normal, seconds), direction)), 1)
            out.range[i], out.cos_incidence[i], out.tag[i] = metres, cosine, tag
