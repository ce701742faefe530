"""The walk on a CUDA card: a thread for each ray, down the same trees and with the same tests."""

import math
from typing import NamedTuple

import numpy as np
from numba import cuda

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.device import Gpu
from lidar_sim_ros.compute.kernels import inline
from lidar_sim_ros.compute.simd.lanes import N
from lidar_sim_ros.compute.simd.pointers import read3
from lidar_sim_ros.compute.simd.vectors import ONE, ZERO, Vec3, dot, f32, scale
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.scan import Hits, Rays
from lidar_sim_ros.raycast.bvh import CENTRE, HALF, LINK, NODE
from lidar_sim_ros.raycast.findings import Findings, Outcome, finish_run
from lidar_sim_ros.raycast.mesh_trees import LEAF, MATERIAL
from lidar_sim_ros.raycast.single_ray import Limits, Ray, enter, meet, through_box, tracer
from lidar_sim_ros.raycast.world import Layer, Motion, World
from lidar_sim_ros.scene.materials import MATERIAL_BITS
from lidar_sim_ros.sensor.sensor import Sensor

STACK = 192  # entries a thread: trees 27 levels deep


class Pool(NamedTuple):
    """Every tree of a world in one array. The top tree's nodes come first."""

    floats: Array
    ints: Array  # the same memory
    starts: Array  # instances x 2: of the nodes and of the leaves


class GpuTraversal:
    def __init__(self, card: Gpu) -> None:
        self._card, self._every = card, card.xp.arange(0)
        self._held: tuple[World, Array, Pool] | None = None

    def cast(self, world: World, sensor: Sensor, motion: Motion, limits: Limits, out: Layer) -> None:
        if len(self._every) != len(sensor.rays):
            self._every = self._card.xp.arange(len(sensor.rays))
        self.cast_chosen(world, sensor.rays, self._every, motion, limits, out)

    def cast_chosen(
        self, world: World, rays: Rays, chosen: Array, motion: Motion, limits: Limits, out: Layer
    ) -> None:
        if world.stack_size > STACK:
            raise InputError("the scene's trees are too deep for the GPU: set device to cpu")
        arguments = self._pool(world), world.instances.places, *rays.flat, chosen, motion, limits, out
        self._card.launch(_cast, len(chosen), *arguments)

    def finish(self, findings: Findings, hits: Hits, out: Outcome) -> None:
        self._card.launch(_finish, -(-len(findings.times) // findings.step), findings, hits, out)

    def _pool(self, world: World) -> Pool:
        xp, (known, top, pool) = self._card.xp, self._held or (None, None, None)
        if known is None or pool is None or known.trees is not world.trees:
            trees = {id(tree): tree for tree in world.trees}  # instances share theirs
            parts = [self._card.constant(part).ravel() for tree in trees.values() for part in tree[:2]]
            floats = xp.concatenate([xp.empty(NODE * max(1, len(world.trees)), f32), *parts])
            ends = floats.size - np.cumsum([0, *(part.size for part in reversed(parts))])[:0:-1]
            starts = dict(zip(trees, ends.reshape(-1, 2).tolist(), strict=True))
            pool = Pool(
                floats, floats.view(np.int32), np.array([[0, 0], *(starts[id(t)] for t in world.trees)])
            )
        if top is not world.top.nodes:
            pool.ints[: world.top.nodes.size] = xp.array(world.top.nodes.view(np.int32).ravel())
        self._held = world, world.top.nodes, pool
        return pool


@inline
def _push_children(
    pool: Pool, ray: Ray, node: int, instance: int, reach: f32, nears: Array, stack: Array, size: int
) -> int:
    base = size
    for lane in range(node, node + N):
        half = read3(pool.floats, lane + N * HALF, N)
        enters, leaves = through_box(ray, read3(pool.floats, lane + N * CENTRE, N), half, reach)
        if half[0] >= 0 and leaves >= enters:
            slot, size = size, size + 1
            while slot > base and nears[slot - 1] < enters:
                nears[slot], stack[slot, 0] = nears[slot - 1], stack[slot - 1, 0]
                slot -= 1
            nears[slot], stack[slot, 0], stack[size - 1, 1] = enters, pool.ints[lane + N * LINK], instance
    return size


@inline
def _walk(
    memory: tuple, places: Array, origin: Vec3, direction: Vec3, seconds: float, near: f32, far: f32
) -> tuple:
    (pool, unseen, nears, stack), reach, normal, tag, instance = memory, far, (ZERO, ZERO, ZERO), 0, 0
    ray, size = enter(places, instance, origin, direction, seconds), 1
    nears[0], stack[0, 0], stack[0, 1] = 0, 0, 0
    while size:
        size -= 1
        if nears[size] > reach:
            continue
        link, owner = np.int64(stack[size, 0]), np.int64(stack[size, 1])
        if owner == 0 and link < 0:
            link, owner = np.int64(0), ~link
        if owner != instance:
            instance, ray = int(owner), enter(places, owner, origin, direction, seconds)
        if link >= 0:
            size = _push_children(
                pool, ray, pool.starts[instance, 0] + link * NODE, instance, reach, nears, stack, size
            )
            continue
        leaf = pool.starts[instance, 1] + ~link * LEAF
        for lane in range(leaf, leaf + N):
            a, b, c = (
                read3(pool.floats, lane, N),
                read3(pool.floats, lane + 3 * N, N),
                read3(pool.floats, lane + 6 * N, N),
            )
            front, back, solid, offset, facing = meet(ray, a, b, c)
            if (front if offset > 0 else back) >= 0 and solid > 0:
                distance, material = offset / dot(facing, ray.direction), pool.ints[lane + N * MATERIAL]
                if near <= distance < reach and not unseen[material]:
                    normal = scale(facing, ONE / f32(math.sqrt(dot(facing, facing))))
                    reach, tag = distance, instance << MATERIAL_BITS | material
    return (reach if tag else f32(math.inf)), tag, normal


_trace = tracer(_walk)


def _cast(
    pool: Pool,
    places: Array,
    origins: Array,
    directions: Array,
    times: Array,
    chosen: Array,
    motion: Motion,
    limits: Limits,
    out: Layer,
) -> None:
    memory = pool, limits.unseen, cuda.local.array(STACK, np.float32), cuda.local.array((STACK, 2), np.int32)
    if cuda.grid(1) < len(chosen):
        i = chosen[cuda.grid(1)]
        lever, aim = read3(origins, 3 * i, 1), read3(directions, 3 * i, 1)
        out.range[i], out.cos_incidence[i], out.tag[i] = _trace(
            memory, places, motion, lever, aim, np.float64(times[i]), limits.near, limits.far, limits.mirror
        )


def _finish(found: Findings, hits: Hits, out: Outcome) -> None:
    first = cuda.grid(1) * found.step
    if first < len(found.times):
        finish_run(found, first, min(first + found.step, len(found.times)), hits, out)
