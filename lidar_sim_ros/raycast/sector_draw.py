"""Tests a leaf's triangles against the rays of a sector that they may cover, eight rays at a time."""

from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.kernels import inline
from lidar_sim_ros.compute.simd.lanes import N, bits, first_lane, root, where
from lidar_sim_ros.compute.simd.pointers import Ptr, as_ints, at, load, load3, read3, store, store3, store9
from lidar_sim_ros.compute.simd.vectors import (
    BIG,
    ONE,
    ZERO,
    Real,
    Rows,
    Vec3,
    abs3,
    add,
    apply,
    cross,
    dot,
    f32,
    least,
    max3,
    min3,
    scale,
    sub,
)
from lidar_sim_ros.raycast.mesh_trees import MATERIAL
from lidar_sim_ros.raycast.sector_grid import (
    DEPTH,
    END_BEAM,
    FACING,
    FIRST_BEAM,
    HIT_ROWS,
    MARGIN,
    NEAREST,
    PROJECTED_ROWS,
    TABLES,
    TAG,
    Grid,
    Rectangle,
    look_up,
    project,
    rectangle,
    to_step,
)
from lidar_sim_ros.raycast.sector_rays import LENGTH, RAY_ROWS, TIME, U, V
from lidar_sim_ros.raycast.triangle import IN_PLANE, edge_drifts, edge_levers, set_up

TALL = 4  # a triangle over more beams than this gets a range of beams for each block
# The rows of eight prepared triangles. The normal is a unit vector, so the offset is in metres.
EDGES, SLACK, NORMAL, OFFSET, CLOSING, SWAY, DRIFTS, TRIANGLE_ROWS = 0, 9, 12, 15, 16, 17, 18, 27
WORK_ROWS = PROJECTED_ROWS + TABLES + TRIANGLE_ROWS
# Where the rays start: at the eye, on its path, or each at its own place, when levers replace the drifts.
STILL, MOVING, SHIFTED = range(3)


class View(NamedTuple):
    """The sector as one instance sees it."""

    axes: Rows  # the sector's, in the instance's coordinates
    eye: Vec3
    velocity: Vec3  # of the eye against the instance, in the sector's axes
    mode: int
    reach: Vec3  # how far any ray starts from the eye, along each axis
    nodes: Ptr
    leaves: Ptr
    tag: int


@inline
def _signed(triangle: Ptr, row: int, sign: Real, slack: Real) -> Vec3:
    """A plane, facing inwards. Every ray has x = 1, so slack can go into the x term."""
    x, y, z = scale(read3(triangle, row * N, N), sign)
    return x + slack, y, z


@inline
def _planes(triangle: Ptr, row: int, sign: Real, slack: Vec3) -> Rows:
    return (
        _signed(triangle, row, sign, slack[0]),
        _signed(triangle, row + 3, sign, slack[1]),
        _signed(triangle, row + 6, sign, slack[2]),
    )


@inline
def _narrow(grid: Grid, edges: Rows, drifts: Rows, most: Vec3, steps: Ptr) -> None:
    """Store, for each of the eight blocks, the steps of v between which a triangle lies.

    `most` bounds what the drifts are multiplied by.
    """
    u0, u1 = load(grid.blocks, 0) - MARGIN, load(grid.blocks, 1) + MARGIN
    low, high = u0 - BIG, u0 + BIG
    for i in range(3):
        x, y, z = edges[i]
        best = max(u0 * y, u1 * y) + (x + dot(abs3(drifts[i]), most))
        limit = best * (ONE / max(abs(z), f32(1e-20)))
        if z >= 0:
            low = max(low, ZERO - limit)
        else:
            high = min(high, limit)
    store(as_ints(steps), FIRST_BEAM, to_step((low - MARGIN) * grid.fit.v_scale + grid.fit.v_offset))
    store(as_ints(steps), END_BEAM, to_step((high + MARGIN) * grid.fit.v_scale + grid.fit.v_offset))


@inline
def _draw(
    grid: Grid,
    view: View,
    triangle: Ptr,
    sign: Real,
    rect: Rectangle,
    tag: int,
    mode: int,
    close: bool,
    steps: Ptr,
) -> None:
    """Test one prepared triangle against the rays of its rectangle, and keep the nearer hits."""
    none = ZERO, ZERO, ZERO
    edges = _planes(triangle, EDGES, sign, read3(triangle, SLACK * N, N))
    drifts = _planes(triangle, DRIFTS, sign, none) if mode != STILL else (none, none, none)
    normal, offset, closing = read3(triangle, NORMAL * N, N), triangle[OFFSET * N], triangle[CLOSING * N]
    per_offset = ONE / offset
    c0, c1, r0, r1 = rect
    if r1 - r0 > TALL:
        (x, y, z), (_, u, v) = view.reach, grid.fit.widest
        most = (
            (y * v + z * u, z + x * v, x * u + y) if mode == SHIFTED else scale(grid.fit.widest, grid.longest)
        )
        _narrow(grid, edges, drifts, most, steps)
    for block in range(c0 >> 3, (c1 + 7) >> 3):
        first, end = r0, r1
        if r1 - r0 > TALL:
            first = max(r0, look_up(grid, FIRST_BEAM, steps, block))
            end = min(r1, look_up(grid, END_BEAM, steps, block))
        for cell in range(block * grid.beams + first, block * grid.beams + end):
            ray, hit = at(grid.rays, cell * RAY_ROWS * N), at(grid.hits, cell * HIT_ROWS * N)
            direction = ONE, load(ray, U), load(ray, V)
            sides, facing = apply(edges, direction), dot(normal, direction)
            if mode == SHIFTED:
                origin = add(load3(grid.origins, 3 * cell), scale(view.velocity, load(ray, TIME)))
                sides = add(sides, apply(drifts, cross(origin, direction)))
                depth = facing / (offset - dot(normal, origin))
            elif mode == MOVING:
                sides = add(sides, scale(apply(drifts, direction), load(ray, TIME)))
                depth = facing / (offset - load(ray, TIME) * closing)
            else:
                depth = facing * per_offset
            depth, old = where(least(sides) >= ZERO, depth, ZERO), load(hit, DEPTH)
            if close:
                depth = where(load(ray, LENGTH) >= depth * grid.near, depth, ZERO)
            nearer = depth > old
            store(hit, DEPTH, where(nearer, depth, old))
            store(hit, FACING, where(nearer, facing, load(hit, FACING)))
            store(as_ints(hit), TAG, where(nearer, tag, load(as_ints(hit), TAG)))


@inline
def _prepare(grid: Grid, view: View, a: Vec3, b: Vec3, c: Vec3, out: Ptr) -> int:
    """Store eight triangles for `_draw`; return those that have an area and are not seen edge on."""
    edges, slack, normal, offset = set_up(a, b, c)
    per_length = ONE / root(dot(normal, normal) + f32(1e-36))
    normal, offset = scale(normal, per_length), offset * per_length
    store9(out, EDGES, edges)
    store3(out, SLACK, slack)
    store3(out, NORMAL, normal)
    store(out, OFFSET, offset)
    if view.mode == STILL:
        return bits(abs(offset) > IN_PLANE)
    if view.mode == MOVING:
        closing = dot(normal, view.velocity)
        sway = abs(closing) * grid.longest
        store(out, CLOSING, closing)
        store9(out, DRIFTS, edge_drifts(a, b, c, view.velocity))
    else:
        sway = dot(abs3(normal), view.reach)
        store9(out, DRIFTS, edge_levers(a, b, c))
    store(out, SWAY, sway)  # the most that a ray's origin changes the offset
    return bits(abs(offset) + sway > IN_PLANE)


@inline
def draw_leaf(grid: Grid, view: View, leaf: Ptr, eyes: tuple[Vec3, Vec3], work: Ptr) -> None:
    projected, steps, triangles = work, at(work, PROJECTED_ROWS * N), at(work, (PROJECTED_ROWS + TABLES) * N)
    a = apply(view.axes, sub(load3(leaf, 0), view.eye))
    b = apply(view.axes, sub(load3(leaf, 3), view.eye))
    c = apply(view.axes, sub(load3(leaf, 6), view.eye))
    todo = project(grid, min3(min3(a, b), c), max3(max3(a, b), c), eyes, projected)
    covering = 0
    for lane in range(N):  # without a branch; many small triangles fall between the rays
        c0, c1, r0, r1 = rectangle(grid, projected, lane)
        covering |= ((c0 < c1) & (r0 < r1)) << lane
    todo &= covering
    if todo:
        todo &= _prepare(grid, view, a, b, c, triangles)
    while todo:
        lane = first_lane(todo)
        todo &= todo - 1
        rect, triangle = rectangle(grid, projected, lane), at(triangles, lane)
        offset, tag = triangle[OFFSET * N], view.tag | as_ints(leaf)[N * MATERIAL + lane]
        sign, close = np.copysign(ONE, offset), projected[N * NEAREST + lane] * grid.near > ONE
        if view.mode == STILL:  # a literal mode compiles a loop of its own
            _draw(grid, view, triangle, sign, rect, tag, STILL, close, steps)
            continue
        crosses_plane = abs(offset) <= triangle[SWAY * N]
        for _ in range(1 + crosses_plane):  # then some rays see its other face
            if view.mode == MOVING:
                _draw(grid, view, triangle, sign, rect, tag, MOVING, close, steps)
            else:
                _draw(grid, view, triangle, sign, rect, tag, SHIFTED, close, steps)
            sign = -sign
