"""Culling for the sector walk: which of a sector's rays can a box still touch?

Boxes are projected to (u, v), quantised to steps, and tables turn steps into columns and beams. The tables
are measured from the real rays and only ever cull, so uneven beams and a turning sensor stay exact.
Depth is 1 / x, so nearer is larger.
"""

from typing import NamedTuple

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.simd.lanes import N, bits, lowest, truncate
from lidar_sim_ros.compute.simd.pointers import Ptr, as_ints, at, load, store, store3
from lidar_sim_ros.compute.simd.vectors import ONE, ZERO, Real, Vec3, add, f32, max3, min3, scale, sub
from lidar_sim_ros.raycast.sector_rays import RAY_ROWS, SECTOR, U, V

STEPS = 2048
FIRST_COLUMN, END_COLUMN, FIRST_BEAM, END_BEAM, TABLES = range(5)
DEPTH, FACING, TAG, HIT_ROWS = range(4)  # a cell's hits; facing is unit normal . (1, u, v)
NEAREST, PROJECTED_ROWS = 4, 5  # projected boxes: one row of steps for each table, then their depth
MARGIN = f32(1e-4)

Rectangle = tuple[int, int, int, int]  # half-open ranges of columns and of beams


class Fit(NamedTuple):
    u_scale: Real
    u_offset: Real
    v_scale: Real
    v_offset: Real
    widest: Vec3  # the largest (1, |u|, |v|)


class Grid(NamedTuple):
    """One sector while it is walked."""

    beams: int
    near: Real
    far: Real
    longest: Real
    times: Ptr
    rays: Ptr
    shifted: bool  # the rays have origins of their own
    origins: Ptr
    lever: tuple[Vec3, Vec3]  # a box round them, with a margin
    hits: Ptr
    tables: Ptr
    blocks: Ptr  # lowest, then highest u of each block
    fit: Fit


@kernel
def _fill_tables(low: Array, high: Array, first: Array, end: Array) -> tuple[Real, Real, Real]:
    """Map steps to the columns or beams that reach them; return scale, offset and the largest value."""
    least, most = low[0], high[0]
    for i in range(len(low)):
        least, most = min(least, low[i]), max(most, high[i])
    k = f32(STEPS - 4) / max(most - least, f32(0.01))
    offset, done = f32(2) - k * least, 0
    for i in range(len(high)):
        step = max(done, int(high[i] * k + offset + 1.1))
        first[done:step], done = i, step
    first[done:], done = len(high), STEPS
    for i in range(len(low) - 1, -1, -1):
        step = min(done, int(low[i] * k + offset - 0.1))
        end[step:done], done = i + 1, step
    end[:done] = 0
    return k, offset, max(-least, most)


@inline
def _extremes(rays: Ptr, row: int, first: int, end: int, step: int) -> tuple[Real, Real]:
    low = high = load(rays, first * RAY_ROWS + row)
    for cell in range(first, end, step):
        low, high = min(low, load(rays, cell * RAY_ROWS + row)), max(high, load(rays, cell * RAY_ROWS + row))
    return low, high


@inline
def fit_tables(rays: Ptr, beams: int, bounds: Array, tables: Array, blocks: Ptr) -> Fit:
    """Measure the sector's rays and fill `tables` and `blocks`. `bounds` is scratch."""
    u_low, u_high, v_low, v_high = (
        bounds[0, :SECTOR],
        bounds[1, :SECTOR],
        bounds[2, :beams],
        bounds[3, :beams],
    )
    for block in range(N):
        low, high = _extremes(rays, U, block * beams, (block + 1) * beams, 1)
        store(at(u_low, 0), block, low)
        store(at(u_high, 0), block, high)
        blocks[block], blocks[N + block] = lowest(low), -lowest(ZERO - high)
    for beam in range(beams):
        low, high = _extremes(rays, V, beam, N * beams, beams)
        v_low[beam], v_high[beam] = lowest(low), -lowest(ZERO - high)
    u_scale, u_offset, u = _fill_tables(u_low, u_high, tables[FIRST_COLUMN], tables[END_COLUMN])
    v_scale, v_offset, v = _fill_tables(v_low, v_high, tables[FIRST_BEAM], tables[END_BEAM])
    return Fit(u_scale, u_offset, v_scale, v_offset, (ONE, u, v))


@inline
def to_step(value: Real) -> Real:
    return truncate(min(max(value, ZERO), f32(STEPS - 1)))


@inline
def origins(grid: Grid, velocity: Vec3, first: int, end: int) -> tuple[Vec3, Vec3]:
    """A box round the ray origins of some columns. It shrinks as the walk goes down the tree."""
    a, b = scale(velocity, grid.times[first]), scale(velocity, grid.times[SECTOR + end - 1])
    return add(min3(a, b), grid.lever[0]), add(max3(a, b), grid.lever[1])


@inline
def project(grid: Grid, low: Vec3, high: Vec3, eyes: tuple[Vec3, Vec3], out: Ptr) -> int:
    """Project eight boxes into `out`; return which of them lie in the sector."""
    fit = grid.fit
    low, high = sub(low, eyes[1]), sub(high, eyes[0])
    near, far = max(low[0], MARGIN), max(high[0], MARGIN)
    both = ONE / (near * far)
    a, b = both * far, both * near
    u0 = min(low[1] * a, low[1] * b) * fit.u_scale + fit.u_offset
    u1 = max(high[1] * a, high[1] * b) * fit.u_scale + fit.u_offset
    v0 = min(low[2] * a, low[2] * b) * fit.v_scale + fit.v_offset
    v1 = max(high[2] * a, high[2] * b) * fit.v_scale + fit.v_offset
    store3(as_ints(out), FIRST_COLUMN, (to_step(u0), to_step(u1), to_step(v0)))
    store(as_ints(out), END_BEAM, to_step(v1))
    store(out, NEAREST, a)
    in_view = min(f32(STEPS) - max(u0, v0), min(u1, v1))
    return bits(min(in_view, min(high[0], grid.far) - near) >= ZERO)


@inline
def look_up(grid: Grid, table: int, steps: Ptr, lane: int) -> int:
    return grid.tables[table * STEPS + as_ints(steps)[table * N + lane]]


@inline
def rectangle(grid: Grid, projected: Ptr, lane: int) -> Rectangle:
    """The rays that a projected box may cover."""
    return (
        look_up(grid, FIRST_COLUMN, projected, lane),
        look_up(grid, END_COLUMN, projected, lane),
        look_up(grid, FIRST_BEAM, projected, lane),
        look_up(grid, END_BEAM, projected, lane),
    )


@inline
def visible(grid: Grid, rect: Rectangle, depth: Real) -> bool:
    """Whether any ray of the rectangle has not yet hit something nearer than `depth`."""
    c0, c1, r0, r1 = rect
    for block in range(c0 >> 3, (c1 + 7) >> 3):
        cells = at(grid.hits, block * grid.beams * HIT_ROWS * N)
        farthest = load(cells, r0 * HIT_ROWS + DEPTH)
        for beam in range(r0 + 1, r1):
            farthest = min(farthest, load(cells, beam * HIT_ROWS + DEPTH))
        if (bits(depth > farthest) << (block * N) >> c0) & ((2 << (c1 - c0 - 1)) - 1):
            return True
    return False
