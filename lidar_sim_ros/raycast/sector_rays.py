"""The rays of a sector: 64 neighbouring columns of all beams, which walk the BVH together.

In a sector's frame x points along its middle column, y the way the head turns and z down. A ray runs along
(1, u, v), so u grows with the column and v with the beam. A cell is eight neighbouring rays of one beam, a
block is one cell of every beam, and cells are stored block by block.
"""

from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline
from lidar_sim_ros.compute.simd.lanes import N
from lidar_sim_ros.compute.simd.pointers import Ptr, aligned_rows, at, load, load3, store, store3
from lidar_sim_ros.compute.simd.vectors import ONE, Real, Vec3, add, cross, dot, f32, scale
from lidar_sim_ros.sensor.head import Head

SECTOR = N * N  # columns
MIDDLE = (SECTOR - 1) / 2
U, V, TIME, LENGTH, RAY_ROWS = range(5)  # a cell's rows; time counts from the middle column's firing
STEEPEST = np.radians(65)  # beyond this v grows too fast
MAX_TURN = 0.1  # radians from a sector's middle to its last ray; `turn_rays` is exact to float32 within it


class SectorRays(NamedTuple):
    columns: int
    interval: float  # seconds a column
    first_bearing: float  # of column 0
    step: float  # radians a column
    longest: np.float32  # the largest of the times
    beam: Array  # each beam's row in the scan
    shift: Array  # whole columns of each beam's azimuth offset, which the grid takes out
    cells: Array  # of one sector: all sectors are alike
    origins: Array  # three rows a cell; none if every ray starts at the sensor's origin
    lever: Array  # the lowest and the highest corner of a box round them
    times: Array  # earliest, then latest, of each column
    starts: Array  # each sector's first column


def sector_rays(head: Head | None) -> SectorRays | None:
    """Lay out the beams that the sector walk can take, if there are any."""
    if head is None or abs(head.step) * SECTOR > np.pi / 2 + 1e-9:  # a sector may span a quarter turn at most
        return None
    beam = np.flatnonzero(np.abs(head.elevation) <= STEEPEST)
    if not len(beam):
        return None
    sense = np.sign(head.step)
    pitch, ahead = abs(head.step), sense * head.azimuth[beam]
    shift = np.round(ahead / pitch).astype(np.int64)
    fired = np.arange(SECTOR) - MIDDLE - shift[:, None]
    angle = fired * pitch + ahead[:, None]
    u, v = np.tan(angle), -np.tan(head.elevation[beam, None]) / np.cos(angle)
    when = fired * head.interval + head.delay[beam, None]
    (forward, left, up), cos, sin = (
        head.origin[beam].T[:, :, None],
        np.cos(fired * pitch),
        np.sin(fired * pitch),
    )
    origins = np.stack([forward * cos - sense * left * sin, forward * sin + sense * left * cos, 0 * cos - up])
    times = np.array([when.min(axis=0), when.max(axis=0)], f32)
    return SectorRays(
        head.columns,
        head.interval,
        float(head.start),
        float(head.step),
        np.abs(times).max(),
        beam,
        shift,
        _as_cells(np.stack([u, v, when, np.sqrt(1 + u * u + v * v)])),
        _as_cells(origins) if origins.any() else aligned_rows(0),
        np.array([origins.min(axis=(1, 2)), origins.max(axis=(1, 2))], f32),
        times,
        np.arange(shift.min(), head.columns + shift.max(), SECTOR),
    )


def _as_cells(rows: Array) -> Array:
    """From rows x beams x columns."""
    cells = aligned_rows(rows.size // N)
    cells[:] = rows.reshape(len(rows), -1, N, N).transpose(2, 1, 0, 3).reshape(-1, N)
    return cells


@inline
def _turned(old: Vec3, spin: Vec3, seconds: Real) -> Vec3:
    """By the series of Rodrigues' formula."""
    angle = scale(spin, seconds)
    swing, square = cross(angle, old), dot(angle, angle)
    sine, versine = ONE - square * f32(1 / 6), f32(1 / 2) - square * f32(1 / 24)
    return add(add(old, scale(swing, sine)), scale(cross(angle, swing), versine))


@inline
def turn_rays(cells: Ptr, beams: int, spin: Vec3, turned: Ptr) -> None:
    """Rotate each ray by spin times its time."""
    for cell in range(N * beams):
        ray, out = at(cells, cell * RAY_ROWS * N), at(turned, cell * RAY_ROWS * N)
        x, y, z = _turned((ONE, load(ray, U), load(ray, V)), spin, load(ray, TIME))
        k = ONE / x
        store3(out, U, (y * k, z * k, load(ray, TIME)))
        store(out, LENGTH, load(ray, LENGTH) * k)


@inline
def turn_origins(cells: Ptr, origins: Ptr, count: int, spin: Vec3, turned: Ptr) -> None:
    for cell in range(count):
        store3(turned, 3 * cell, _turned(load3(origins, 3 * cell), spin, load(cells, cell * RAY_ROWS + TIME)))
