"""The fast traversal: the BVH is visited once for each sector, near to far, against a depth buffer."""

import math
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.simd.lanes import N, bits, first_lane, where
from lidar_sim_ros.compute.simd.pointers import (
    CACHE_LINE,
    Ptr,
    aligned_rows,
    as_ints,
    at,
    floats_at,
    load,
    load3,
    prefetch,
    read3,
    store,
)
from lidar_sim_ros.compute.simd.vectors import (
    BIG,
    ONE,
    ZERO,
    Rows,
    Vec3,
    abs3,
    add,
    apply,
    dot,
    f32,
    max3,
    rotate,
    scale,
    sub,
    to_float32,
)
from lidar_sim_ros.compute.threads import in_parallel, threads_for
from lidar_sim_ros.raycast.bvh import CENTRE, HALF, LINK, NODE
from lidar_sim_ros.raycast.mesh_trees import LEAF
from lidar_sim_ros.raycast.query import Layer, Motion, Query
from lidar_sim_ros.raycast.sector_draw import MOVING, SHIFTED, STILL, WORK_ROWS, View, draw_leaf
from lidar_sim_ros.raycast.sector_grid import (
    DEPTH,
    FACING,
    HIT_ROWS,
    MARGIN,
    NEAREST,
    STEPS,
    TABLES,
    TAG,
    Box,
    Grid,
    Rectangle,
    fit_tables,
    holds_rays,
    origins_of_columns,
    project,
    rectangle,
    visible,
)
from lidar_sim_ros.raycast.sector_rays import (
    LENGTH,
    MIDDLE,
    RAY_ROWS,
    SECTOR,
    SectorRays,
    rotate_origins,
    rotate_rays,
)
from lidar_sim_ros.raycast.world import TRANSFORM, VELOCITY, direction_to_instance, point_to_instance

NEAREST_DEPTH, NEXT, INSTANCE, RECTANGLE = range(4)  # the members of a stack entry, which is one row


class _Job(NamedTuple):
    addresses: Array  # these two as in World
    transforms: Array
    rays: SectorRays
    motion: Motion
    near: np.float32  # metres
    far: np.float32
    out: Layer


class _Scratch(NamedTuple):
    """One thread's memory."""

    hits: Array
    rotated_rays: Array
    rotated_origins: Array
    blocks: Array
    bounds: Array
    tables: Array
    work: Array
    stack: Array


class _Frame(NamedTuple):
    """A sector in the world when its middle column fires; float64."""

    axes: Rows
    eye: Vec3
    velocity: Vec3
    seconds: float


class _Memory(NamedTuple):
    """What a traversal reads and writes besides its grid."""

    addresses: Ptr
    transforms: Ptr
    work: Ptr
    stack: Ptr


def cast_sectors(query: Query, rays: SectorRays, out: Layer) -> None:
    """Cast the beams in `rays`. Of the query's limits, only `near` and `far` apply."""
    world = query.world
    job = _Job(
        world.addresses, world.transforms, rays, query.motion, query.limits.near, query.limits.far, out
    )
    cells = N * len(rays.beam)

    def work(worker: int, workers: int) -> None:
        scratch = _Scratch(
            hits=aligned_rows(cells * HIT_ROWS),
            rotated_rays=aligned_rows(cells * RAY_ROWS),
            rotated_origins=aligned_rows(len(rays.origins)),
            blocks=aligned_rows(2),
            bounds=np.empty((4, max(SECTOR, len(rays.beam))), np.float32),
            tables=np.empty((TABLES, STEPS), np.int16),
            work=aligned_rows(WORK_ROWS),
            stack=aligned_rows(world.stack_size),
        )
        _cast_sectors(job, scratch, worker, workers)

    in_parallel(work, threads_for(len(out.range), query.threads))


@inline
def _frame(rays: SectorRays, first_column: int, motion: Motion) -> _Frame:
    bearing = rays.first_bearing + (first_column + MIDDLE) * rays.step
    seconds = (first_column + MIDDLE) * rays.interval
    cos, sin = math.cos(bearing), math.sin(bearing)
    sense = math.copysign(1, rays.step)
    axes = (
        rotate(apply(motion.rotation, (cos, sin, 0.0)), motion.angular_velocity, seconds),
        rotate(apply(motion.rotation, (-sense * sin, sense * cos, 0.0)), motion.angular_velocity, seconds),
        rotate(apply(motion.rotation, (0.0, 0.0, -1.0)), motion.angular_velocity, seconds),
    )
    return _Frame(axes, add(motion.position, scale(motion.velocity, seconds)), motion.velocity, seconds)


@inline
def _view(grid: Grid, memory: _Memory, instance: int, frame: _Frame) -> View:
    transforms = memory.transforms
    instance_velocity = read3(transforms, TRANSFORM * instance + VELOCITY, 1)
    velocity = to_float32(apply(frame.axes, sub(frame.velocity, instance_velocity)))
    axes = (
        to_float32(direction_to_instance(transforms, instance, frame.axes[0], frame.seconds)),
        to_float32(direction_to_instance(transforms, instance, frame.axes[1], frame.seconds)),
        to_float32(direction_to_instance(transforms, instance, frame.axes[2], frame.seconds)),
    )
    eye = to_float32(point_to_instance(transforms, instance, frame.eye, frame.seconds))
    if grid.own_origins:
        mode = SHIFTED
    elif dot(velocity, velocity) > 0:
        mode = MOVING
    else:
        mode = STILL
    low, high = grid.origin_box
    origin_spread = add(scale(abs3(velocity), grid.max_time), max3(abs3(low), abs3(high)))
    nodes = floats_at(memory.addresses[2 * instance])
    leaves = floats_at(memory.addresses[2 * instance + 1])
    return View(instance, axes, eye, velocity, mode, origin_spread, nodes, leaves)


@inline
def _write_entry(entry: Ptr, depth: f32, link: int, instance: int, rect: Rectangle) -> None:
    entry[NEAREST_DEPTH] = depth
    ints = as_ints(entry)
    ints[NEXT] = link
    ints[INSTANCE] = instance
    ints[RECTANGLE], ints[RECTANGLE + 1], ints[RECTANGLE + 2], ints[RECTANGLE + 3] = rect


@inline
def _prefetch_child(view: View, link: int) -> None:
    child = at(view.nodes, link * NODE) if link >= 0 else at(view.leaves, ~link * LEAF)
    for line in range(0, LEAF, CACHE_LINE):
        prefetch(at(child, line))


@inline
def _push_children(grid: Grid, view: View, node: Ptr, origins: Box, memory: _Memory, size: int) -> int:
    """Stack the children that cover some ray, the nearest on top; return the new size."""
    projected = memory.work
    stack = memory.stack
    base = size
    x, y, z = view.axes
    centre = apply(view.axes, sub(load3(node, CENTRE), view.eye))
    half = apply((abs3(x), abs3(y), abs3(z)), load3(node, HALF))
    in_sector = project(grid, sub(centre, half), add(centre, half), origins, projected)
    pending = in_sector & bits(load(node, HALF) >= ZERO)
    while pending:
        lane = first_lane(pending)
        pending &= pending - 1
        rect = rectangle(grid, projected, lane)
        if holds_rays(rect):
            link = as_ints(node)[N * LINK + lane]
            depth = projected[N * NEAREST + lane]
            if view.instance:
                _prefetch_child(view, link)
            slot = size
            while slot > base and stack[N * (slot - 1) + NEAREST_DEPTH] > depth:  # an insertion sort
                store(stack, slot, load(stack, slot - 1))
                slot -= 1
            _write_entry(at(stack, N * slot), depth, link, view.instance, rect)
            size += 1
    return size


@inline
def _traverse(grid: Grid, memory: _Memory, frame: _Frame) -> None:
    """Visit every node and leaf that some ray of the sector can still see."""
    stack = memory.stack
    view = _view(grid, memory, 0, frame)
    _write_entry(stack, BIG, 0, 0, (0, SECTOR, 0, grid.beams))
    size = 1
    while size:
        size -= 1
        entry = as_ints(at(stack, N * size))
        rect = entry[RECTANGLE], entry[RECTANGLE + 1], entry[RECTANGLE + 2], entry[RECTANGLE + 3]
        if not visible(grid, rect, stack[N * size + NEAREST_DEPTH]):
            continue
        link = entry[NEXT]
        instance = entry[INSTANCE]
        if instance == 0 and link < 0:  # a leaf of the top tree: go on at the root of its instance
            instance = ~link
            link = 0
        if instance != view.instance:
            view = _view(grid, memory, np.int64(instance), frame)
        origins = origins_of_columns(grid, view.velocity, rect[0], rect[1])
        if link < 0:
            draw_leaf(grid, view, at(view.leaves, ~link * LEAF), origins, memory.work)
        else:
            size = _push_children(grid, view, at(view.nodes, link * NODE), origins, memory, size)


@inline
def _clear_hits(grid: Grid) -> None:
    for cell in range(N * grid.beams):
        hit = at(grid.hits, cell * HIT_ROWS * N)
        store(hit, DEPTH, load(grid.rays, cell * RAY_ROWS + LENGTH) * (ONE / grid.far))
        store(hit, FACING, ZERO)
        store(as_ints(hit), TAG, 0)


@inline
def _write_beam(grid: Grid, beam: int, ranges: Ptr, cosines: Ptr, tags: Ptr) -> None:
    """Write one beam's 64 results."""
    for block in range(N):
        cell = block * grid.beams + beam
        hit = at(grid.hits, cell * HIT_ROWS * N)
        length = load(grid.rays, cell * RAY_ROWS + LENGTH)
        depth = load(hit, DEPTH)
        store(ranges, block, where(depth > length * (ONE / grid.far), length / depth, np.inf))
        store(cosines, block, min(abs(load(hit, FACING)) / length, ONE))
        store(tags, block, load(as_ints(hit), TAG))


@inline
def _write_sector(grid: Grid, rays: SectorRays, first_column: int, out: Layer, work: Ptr) -> None:
    rows = at(rays.beam, 0)
    shifts = at(rays.shift, 0)
    all_ranges = at(out.range, 0)
    all_cosines = at(out.cos_incidence, 0)
    all_tags = at(out.tag, 0)
    for beam in range(grid.beams):
        column = first_column - shifts[beam]
        ray = rows[beam] * rays.columns + column
        ranges = at(all_ranges, ray)
        cosines = at(all_cosines, ray)
        tags = at(all_tags, ray)
        if 0 <= column <= rays.columns - SECTOR:
            _write_beam(grid, beam, ranges, cosines, tags)
            continue
        # Some of these 64 rays lie outside the sweep: write them all aside, and copy the others.
        spare_ranges = work
        spare_cosines = at(work, SECTOR)
        spare_tags = as_ints(at(work, 2 * SECTOR))
        _write_beam(grid, beam, spare_ranges, spare_cosines, spare_tags)
        for k in range(max(0, -column), min(SECTOR, rays.columns - column)):
            ranges[k] = spare_ranges[k]
            cosines[k] = spare_cosines[k]
            tags[k] = spare_tags[k]


@inline
def _origin_box(rays: SectorRays, angular_velocity: Vec3) -> Box:
    """A box round the rays' origins, wide enough to hold them while the sensor turns."""
    low = read3(at(rays.origin_box, 0), 0, 1)
    high = read3(at(rays.origin_box, 3), 0, 1)
    corner = max3(abs3(low), abs3(high))
    corner_speed = f32(math.sqrt(dot(corner, corner) * dot(angular_velocity, angular_velocity)))
    margin = MARGIN + corner_speed * rays.max_time
    return sub(low, (margin, margin, margin)), add(high, (margin, margin, margin))


@kernel
def _cast_sectors(job: _Job, scratch: _Scratch, worker: int, workers: int) -> None:
    rays = job.rays
    motion = job.motion
    beams = len(rays.beam)
    turning = dot(motion.angular_velocity, motion.angular_velocity) > 0
    cells = at(scratch.rotated_rays if turning else rays.cells, 0)
    origins = at(scratch.rotated_origins if turning else rays.origins, 0)
    origin_box = _origin_box(rays, motion.angular_velocity)
    blocks = at(scratch.blocks, 0)
    memory = _Memory(at(job.addresses, 0), at(job.transforms, 0), at(scratch.work, 0), at(scratch.stack, 0))
    for sector in range(worker, len(rays.starts), workers):
        frame = _frame(rays, rays.starts[sector], motion)
        if turning:
            handedness = -math.copysign(1, rays.step)  # a counter-clockwise head's sectors are left-handed
            angular_velocity = to_float32(scale(apply(frame.axes, motion.angular_velocity), handedness))
            rotate_rays(at(rays.cells, 0), beams, angular_velocity, cells)
            rotate_origins(cells, at(rays.origins, 0), len(rays.origins) // 3, angular_velocity, origins)
        if turning or sector == worker:  # otherwise the rays are those of the sector before
            quantiser = fit_tables(cells, beams, scratch.bounds, scratch.tables, blocks)
        grid = Grid(
            beams=beams,
            near=job.near,
            far=job.far,
            max_time=rays.max_time,
            times=at(rays.times, 0),
            rays=cells,
            own_origins=len(rays.origins) > 0,
            origins=origins,
            origin_box=origin_box,
            hits=at(scratch.hits, 0),
            tables=at(scratch.tables, 0),
            blocks=blocks,
            quantiser=quantiser,
        )
        _clear_hits(grid)
        _traverse(grid, memory, frame)
        _write_sector(grid, rays, rays.starts[sector], job.out, memory.work)
