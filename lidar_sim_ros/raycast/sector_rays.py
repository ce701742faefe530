"""The rays of a sector: 64 neighbouring columns of all beams, which walk the BVH together.

In a sector's frame x points along its middle column, y the way the head turns and z down. A ray runs along
(1, u, v), so u grows with the column and v with the beam. A cell is eight neighbouring rays of one beam, a
block is one cell of every beam, and cells are stored block by block.
"""

from typing import NamedTuple

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.kernels import inline
from lidar_sim_ros.sensor.head import Head
from lidar_sim_ros.simd.lanes import N
from lidar_sim_ros.simd.pointers import Ptr, aligned_rows, at, load, store, store3
from lidar_sim_ros.simd.vectors import ONE, Vec3, add, cross, dot, f32, scale

SECTOR = N * N  # columns
MIDDLE = (SECTOR - 1) / 2
U, V, TIME, LENGTH, RAY_ROWS = range(5)  # a cell's rows; time counts from the middle column's firing
STEEPEST = np.radians(65)  # beyond this v grows too fast
MAX_TURN = 0.1  # radians from a sector's middle to its last ray; `turn_rays` is exact to float32 within it


class SectorRays(NamedTuple):
    columns: int
    period: float
    first_bearing: float  # of column 0
    longest: np.float32  # the largest of the times
    beam: Array  # each beam's row in the scan
    shift: Array  # whole columns of each beam's azimuth offset, which the grid takes out
    cells: Array  # of one sector: all sectors are alike
    times: Array  # earliest, then latest, of each column
    starts: Array  # each sector's first column


def sector_rays(head: Head | None) -> SectorRays | None:
    """Lay out the beams that the sector walk can take, if there are any."""
    if head is None or head.columns < 4 * SECTOR:  # a sector may span a quarter turn at most
        return None
    beam = np.flatnonzero((np.abs(head.elevation) <= STEEPEST) & ~head.origin.any(axis=1))
    if not len(beam):
        return None
    pitch, ahead = 2 * np.pi / head.columns, -head.azimuth[beam]
    shift = np.round(ahead / pitch).astype(np.int64)
    fired = np.arange(SECTOR) - MIDDLE - shift[:, None]
    angle = fired * pitch + ahead[:, None]
    u, v = np.tan(angle), -np.tan(head.elevation[beam, None]) / np.cos(angle)
    when = fired * head.period / head.columns + head.delay[beam, None]
    rays = np.stack([u, v, when, np.sqrt(1 + u * u + v * v)]).reshape(RAY_ROWS, -1, N, N)
    cells = aligned_rows(rays.size // N)
    cells[:] = rays.transpose(2, 1, 0, 3).reshape(-1, N)
    times = np.array([when.min(axis=0), when.max(axis=0)], f32)
    starts = np.arange(shift.min(), head.columns + shift.max(), SECTOR)
    bearing = float(head.bearing(np.zeros(())))
    return SectorRays(
        head.columns, head.period, bearing, np.abs(times).max(), beam, shift, cells, times, starts
    )


@inline
def turn_rays(cells: Ptr, beams: int, spin: Vec3, turned: Ptr) -> None:
    """Rotate each ray by spin times its time, by the series of Rodrigues' formula."""
    for cell in range(N * beams):
        ray, out = at(cells, cell * RAY_ROWS * N), at(turned, cell * RAY_ROWS * N)
        old, angle = (ONE, load(ray, U), load(ray, V)), scale(spin, load(ray, TIME))
        swing, square = cross(angle, old), dot(angle, angle)
        sine, versine = ONE - square * f32(1 / 6), f32(1 / 2) - square * f32(1 / 24)
        x, y, z = add(add(old, scale(swing, sine)), scale(cross(angle, swing), versine))
        k = ONE / x
        store3(out, U, (y * k, z * k, load(ray, TIME)))
        store(out, LENGTH, load(ray, LENGTH) * k)
