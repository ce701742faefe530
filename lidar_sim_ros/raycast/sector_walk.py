"""The fast walk: the BVH is visited once for each sector, near to far, against a depth buffer."""

import math
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import in_parallel, inline, kernel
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
    single,
    sub,
)
from lidar_sim_ros.raycast.bvh import CENTRE, HALF, LINK, NODE
from lidar_sim_ros.raycast.mesh_trees import LEAF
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
    Grid,
    fit_tables,
    origins,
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
    turn_origins,
    turn_rays,
)
from lidar_sim_ros.raycast.world import (
    PLACE,
    VELOCITY,
    Instances,
    Layer,
    Motion,
    World,
    direction_in,
    point_in,
)
from lidar_sim_ros.scene.materials import MATERIAL_BITS

NEAR, NEXT, INSTANCE, RECTANGLE = range(4)  # an entry of the stack is one row


class Frame(NamedTuple):
    """A sector in the world when its middle column fires; float64."""

    axes: Rows
    eye: Vec3
    velocity: Vec3
    seconds: float


class Scratch(NamedTuple):
    """One thread's memory."""

    hits: Array
    turned: Array
    turned_origins: Array
    blocks: Array
    bounds: Array
    tables: Array
    work: Array
    stack: Array


def cast_sectors(
    world: World,
    rays: SectorRays,
    motion: Motion,
    near: np.float32,
    far: np.float32,
    out: Layer,
    threads: int,
) -> None:
    def work(share: int, shares: int) -> None:
        cells = N * len(rays.beam)
        scratch = Scratch(
            aligned_rows(cells * HIT_ROWS),
            aligned_rows(cells * RAY_ROWS),
            aligned_rows(len(rays.origins)),
            aligned_rows(2),
            np.empty((4, max(SECTOR, len(rays.beam))), np.float32),
            np.empty((TABLES, STEPS), np.int16),
            aligned_rows(WORK_ROWS),
            aligned_rows(world.stack_size),
        )
        _cast_share(world.instances, rays, share, shares, motion, near, far, scratch, out)

    in_parallel(work, threads)


@inline
def _frame(rays: SectorRays, start: int, motion: Motion) -> Frame:
    bearing, seconds = rays.first_bearing + (start + MIDDLE) * rays.step, (start + MIDDLE) * rays.interval
    cos, sin, sense = math.cos(bearing), math.sin(bearing), math.copysign(1, rays.step)
    axes = (
        rotate(apply(motion.rotation, (cos, sin, 0.0)), motion.spin, seconds),
        rotate(apply(motion.rotation, (-sense * sin, sense * cos, 0.0)), motion.spin, seconds),
        rotate(apply(motion.rotation, (0.0, 0.0, -1.0)), motion.spin, seconds),
    )
    return Frame(axes, add(motion.position, scale(motion.velocity, seconds)), motion.velocity, seconds)


@inline
def _view(grid: Grid, addresses: Ptr, places: Ptr, instance: int, frame: Frame) -> View:
    (x, y, z), t = frame.axes, frame.seconds
    velocity = single(apply(frame.axes, sub(frame.velocity, read3(places, PLACE * instance + VELOCITY, 1))))
    return View(
        (
            single(direction_in(places, instance, x, t)),
            single(direction_in(places, instance, y, t)),
            single(direction_in(places, instance, z, t)),
        ),
        single(point_in(places, instance, frame.eye, t)),
        velocity,
        SHIFTED if grid.shifted else MOVING if dot(velocity, velocity) > 0 else STILL,
        add(scale(abs3(velocity), grid.longest), max3(abs3(grid.lever[0]), abs3(grid.lever[1]))),
        floats_at(addresses[2 * instance]),
        floats_at(addresses[2 * instance + 1]),
        instance << MATERIAL_BITS,
    )


@inline
def _push_children(
    grid: Grid, view: View, link: int, instance: int, eyes: tuple, work: Ptr, stack: Ptr, size: int
) -> int:
    """Stack the children that cover some ray, the nearest on top; return the new size."""
    node, base, (x, y, z) = at(view.nodes, link * NODE), size, view.axes
    centre = apply(view.axes, sub(load3(node, CENTRE), view.eye))
    half = apply((abs3(x), abs3(y), abs3(z)), load3(node, HALF))
    todo = project(grid, sub(centre, half), add(centre, half), eyes, work) & bits(load(node, HALF) >= ZERO)
    while todo:
        lane = first_lane(todo)
        todo &= todo - 1
        c0, c1, r0, r1 = rectangle(grid, work, lane)
        if (c0 < c1) & (r0 < r1):
            child, depth, slot = as_ints(node)[N * LINK + lane], work[N * NEAREST + lane], size
            if instance:
                ahead = at(view.nodes, child * NODE) if child >= 0 else at(view.leaves, ~child * LEAF)
                for line in range(0, LEAF, CACHE_LINE):
                    prefetch(at(ahead, line))
            while slot > base and stack[N * (slot - 1) + NEAR] > depth:
                store(stack, slot, load(stack, slot - 1))
                slot -= 1
            entry, size, stack[N * slot + NEAR] = as_ints(at(stack, N * slot)), size + 1, depth
            entry[NEXT], entry[INSTANCE] = child, instance
            entry[RECTANGLE], entry[RECTANGLE + 1], entry[RECTANGLE + 2], entry[RECTANGLE + 3] = (
                c0,
                c1,
                r0,
                r1,
            )
    return size


@inline
def _walk(grid: Grid, addresses: Ptr, places: Ptr, frame: Frame, work: Ptr, stack: Ptr) -> None:
    """Visit every node and leaf that some ray of the sector can still see."""
    instance, size, entry = 0, 1, as_ints(stack)
    view = _view(grid, addresses, places, instance, frame)
    stack[NEAR], entry[NEXT], entry[INSTANCE] = BIG, 0, 0
    entry[RECTANGLE], entry[RECTANGLE + 1], entry[RECTANGLE + 2], entry[RECTANGLE + 3] = (
        0,
        SECTOR,
        0,
        grid.beams,
    )
    while size:
        size -= 1
        entry = as_ints(at(stack, N * size))
        rect = entry[RECTANGLE], entry[RECTANGLE + 1], entry[RECTANGLE + 2], entry[RECTANGLE + 3]
        if not visible(grid, rect, stack[N * size + NEAR]):
            continue
        link, owner = entry[NEXT], entry[INSTANCE]
        if owner == 0 and link < 0:
            link, owner = 0, ~link
        if owner != instance:
            instance, view = owner, _view(grid, addresses, places, owner, frame)
        eyes = origins(grid, view.velocity, rect[0], rect[1])
        if link < 0:
            draw_leaf(grid, view, at(view.leaves, ~link * LEAF), eyes, work)
        else:
            size = _push_children(grid, view, link, instance, eyes, work, stack, size)


@inline
def _clear(grid: Grid) -> None:
    for cell in range(N * grid.beams):
        hit = at(grid.hits, cell * HIT_ROWS * N)
        store(hit, DEPTH, load(grid.rays, cell * RAY_ROWS + LENGTH) * (ONE / grid.far))
        store(hit, FACING, ZERO)
        store(as_ints(hit), TAG, 0)


@inline
def _write_cells(grid: Grid, beam: int, ranges: Ptr, cosines: Ptr, tags: Ptr) -> None:
    """Write one beam's 64 results."""
    for block in range(N):
        cell = block * grid.beams + beam
        hit, length = at(grid.hits, cell * HIT_ROWS * N), load(grid.rays, cell * RAY_ROWS + LENGTH)
        depth = load(hit, DEPTH)
        store(ranges, block, where(depth > length * (ONE / grid.far), length / depth, np.inf))
        store(cosines, block, min(abs(load(hit, FACING)) / length, ONE))
        store(tags, block, load(as_ints(hit), TAG))


@inline
def _write_out(grid: Grid, rays: SectorRays, start: int, out: Layer, work: Ptr) -> None:
    rows, shifts = at(rays.beam, 0), at(rays.shift, 0)
    all_ranges, all_cosines, all_tags = at(out.range, 0), at(out.cos_incidence, 0), at(out.tag, 0)
    for beam in range(grid.beams):
        column = start - shifts[beam]
        ray = rows[beam] * rays.columns + column
        ranges, cosines, tags = at(all_ranges, ray), at(all_cosines, ray), at(all_tags, ray)
        if 0 <= column <= rays.columns - SECTOR:
            _write_cells(grid, beam, ranges, cosines, tags)
            continue
        spare_tags = as_ints(at(work, 2 * SECTOR))  # part of this row lies outside the sweep
        _write_cells(grid, beam, work, at(work, SECTOR), spare_tags)
        for c in range(max(0, -column), min(SECTOR, rays.columns - column)):
            ranges[c], cosines[c], tags[c] = work[c], work[SECTOR + c], spare_tags[c]


@kernel
def _cast_share(
    instances: Instances,
    rays: SectorRays,
    share: int,
    shares: int,
    motion: Motion,
    near: np.float32,
    far: np.float32,
    scratch: Scratch,
    out: Layer,
) -> None:
    beams, turning = len(rays.beam), dot(motion.spin, motion.spin) > 0
    hits, tables, blocks, work = (
        at(scratch.hits, 0),
        at(scratch.tables, 0),
        at(scratch.blocks, 0),
        at(scratch.work, 0),
    )
    cells = at(scratch.turned, 0) if turning else at(rays.cells, 0)
    shifted, low, high = len(rays.origins) > 0, read3(at(rays.lever, 0), 0, 1), read3(at(rays.lever, 3), 0, 1)
    arm, own_origins = max3(abs3(low), abs3(high)), at(scratch.turned_origins if turning else rays.origins, 0)
    margin = MARGIN + f32(math.sqrt(dot(arm, arm) * dot(motion.spin, motion.spin))) * rays.longest
    lever = sub(low, (margin, margin, margin)), add(high, (margin, margin, margin))
    for sector in range(share, len(rays.starts), shares):
        frame = _frame(rays, rays.starts[sector], motion)
        if turning:
            # For a counter-clockwise head the sector's axes are left-handed.
            spin = single(scale(apply(frame.axes, motion.spin), -math.copysign(1, rays.step)))
            turn_rays(at(rays.cells, 0), beams, spin, cells)
            turn_origins(cells, at(rays.origins, 0), len(rays.origins) // 3, spin, own_origins)
        if turning or sector == share:
            fit = fit_tables(cells, beams, scratch.bounds, scratch.tables, blocks)
        grid = Grid(
            beams,
            near,
            far,
            rays.longest,
            at(rays.times, 0),
            cells,
            shifted,
            own_origins,
            lever,
            hits,
            tables,
            blocks,
            fit,
        )
        _clear(grid)
        _walk(grid, at(instances.addresses, 0), at(instances.places, 0), frame, work, at(scratch.stack, 0))
        _write_out(grid, rays, rays.starts[sector], out, work)
