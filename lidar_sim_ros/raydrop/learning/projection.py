"""Clouds to range images in which a hole means that a return is missing, and nothing else.

Binning by elevation and azimuth would open holes wherever beams are uneven or a bin falls between two
firings. So each row is one beam, and each pixel takes the firing nearest to it.
"""

from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.recording.scans import Cloud
from lidar_sim_ros.raydrop.range_image import COLUMNS, column_position, elevation_of
from lidar_sim_ros.sensor.datasheet import MAX_BEAMS

REACH = 0.6  # firing steps from a pixel's centre; over a half, since a head's speed wavers
WINDOW = 3  # firing steps to each side
SAME_FIRING = 0.01  # columns
BEAM_GAP = np.radians(0.05)  # elevations closer than this belong to one beam
WOBBLE = np.radians(0.6)  # lasers that sit off the origin stray less than this from one elevation
MIN_RANGE = 0.1  # metres; some drivers put misses just beside the origin


class Beam(NamedTuple):
    elevation: float  # radians
    range: Array  # COLUMNS float32, metres; 0 where nothing returned


def project(cloud: Cloud) -> dict[int, Beam]:
    """The beams that have a return, under names that hold from scan to scan."""
    metres = np.linalg.norm(cloud.xyz, axis=1)
    real = metres > MIN_RANGE
    if not real.any():
        return {}
    metres = metres[real]
    column = column_position(cloud.xyz[real])
    elevation = elevation_of(cloud.xyz[real])
    ring = _find_beams(column, elevation) if cloud.ring is None else cloud.ring[real]
    order = np.lexsort((column, ring))
    names, starts = np.unique(ring[order], return_index=True)
    if len(names) > MAX_BEAMS:
        raise InputError(f"a cloud has {len(names)} beams; the limit is {MAX_BEAMS}")
    beams = np.split(order, starts[1:])
    wobbles = [np.median(np.abs(elevation[rays] - np.median(elevation[rays]))) for rays in beams]
    if np.median(wobbles) > WOBBLE:
        raise InputError(
            "a cloud's beams do not keep their elevation: it must be in the sensor's own frame, "
            "and from a spinning head, not from a pattern such as a Livox's"
        )
    steps = np.diff(column[order])
    steps = steps[steps >= SAME_FIRING]  # not between a dual return's echoes, nor from one beam to the next
    step = np.median(steps) if len(steps) else 1
    return {
        int(name): Beam(float(np.median(elevation[rays])), _row(column[rays], metres[rays], step))
        for name, rays in zip(names, beams, strict=True)
    }


def _row(column: Array, metres: Array, step: float) -> Array:
    """One beam's pixels, from its returns in order of `column`. Its firings are `step` columns apart."""
    if np.count_nonzero(np.diff(column) < SAME_FIRING) > len(column) / 5:  # dual returns: keep one of each
        first = np.diff(column, prepend=-1) >= SAME_FIRING
        column = column[first]
        metres = metres[first]
    centres = np.arange(COLUMNS) + 0.5
    wrapped = np.concatenate([column - COLUMNS, column, column + COLUMNS])
    after = np.searchsorted(wrapped, centres)
    nearest = np.where(centres - wrapped[after - 1] < wrapped[after] - centres, after - 1, after)
    # Some drivers bunch their azimuths; a gap is no hole if every firing around it is there.
    around = np.searchsorted(wrapped, centres + WINDOW * step) - np.searchsorted(
        wrapped, centres - WINDOW * step
    )
    returned = (np.abs(wrapped[nearest] - centres) <= REACH * step) | (around >= 2 * WINDOW)
    return np.where(returned, metres[nearest % len(column)], np.float32(0))


def _find_beams(column: Array, elevation: Array) -> Array:
    """For a cloud with no ring field: by elevation if the beams stand apart, else by the file's order."""
    ordered = np.sort(elevation)
    gaps = np.flatnonzero(np.diff(ordered) > BEAM_GAP)
    low = ordered[np.r_[0, gaps + 1]]
    high = ordered[np.r_[gaps, -1]]
    if (high - low).max() < BEAM_GAP:
        return np.round((low + high) / 2 / BEAM_GAP).astype(np.int64)[np.searchsorted(high, elevation)]
    # As in KITTI: beam after beam, each turning once from wherever the file starts.
    turn = np.diff(column)
    if np.median(np.abs(turn)) < 2 and np.median(np.abs(np.diff(elevation))) < BEAM_GAP:
        seam = np.round(np.median(column[:5]) / (COLUMNS / 2)) * (COLUMNS / 2)  # straight ahead, or behind
        ahead = (column - seam) * np.sign(np.median(turn)) % COLUMNS
        return (np.unwrap(ahead, discont=0.75 * COLUMNS, period=COLUMNS) // COLUMNS).clip(0).astype(np.int64)
    raise InputError(
        "cannot tell a cloud's beams apart: it needs a `ring` field, or its points beam after beam"
    )
