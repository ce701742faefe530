"""Any sensor's rays as an image with the angular resolution that the model was trained at."""

import itertools

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.device import Device
from lidar_sim_ros.compute.kernels import kernel

COLUMNS = 512
ELEVATION_STEP = 2e-4  # radians; beams are told apart to this
MERGED = 0.4  # beams closer than this share of the row pitch share a row
SCATTERED = 512  # more elevations than this are not beams
MAX_ROWS = 96  # the pitch grows until a wide view fits


def column_position(direction: Array) -> Array:
    """Azimuth in columns, clockwise from the rear, for n x 3 vectors."""
    return (
        (np.pi - np.arctan2(direction[:, 1], direction[:, 0], dtype=np.float64))
        * (COLUMNS / (2 * np.pi))
        % COLUMNS
    )


def elevation_of(direction: Array) -> Array:
    return np.arctan2(direction[:, 2], np.hypot(direction[:, 0], direction[:, 1]), dtype=np.float64)


class Canvas:
    """Rows follow the sensor's own beams, with more interpolated between beams that lie far apart."""

    def __init__(self, direction: Array, trained_elevation: Array, stride: int) -> None:
        """Rays without a direction are left out."""
        elevation, aimed = elevation_of(direction), np.einsum("ij,ij->i", direction, direction) > 0
        steps = np.rint((np.pi / 2 - elevation[aimed]) / ELEVATION_STEP).astype(np.int64)
        beams = np.pi / 2 - ELEVATION_STEP * np.flatnonzero(np.bincount(steps)) if len(steps) else np.zeros(1)
        levels, position = _rows(beams, np.unique(trained_elevation)[::-1])
        position = np.pad(position, (0, -len(position) % stride), "edge")
        self.elevation = np.interp(position, np.arange(len(levels)), levels).astype(np.float32)
        self._above, self._blend = position.astype(np.int64), (position % 1).astype(np.float32)[:, None]
        self._below = np.minimum(self._above + 1, len(levels) - 1)

        level = np.searchsorted(-(levels[1:] + levels[:-1]) / 2, -elevation)
        place, self._source = column_position(direction), np.full((len(levels), COLUMNS), -1)
        self.pixel = np.searchsorted(position, np.arange(len(levels)))[level] * COLUMNS + place.astype(
            np.int64
        )
        off_level = (elevation - levels[level]) * (COLUMNS / (2 * np.pi))
        _nearest_rays(level, place, np.where(aimed, off_level, np.inf), self._source)

    def gather(self, ranges: Array, device: Device) -> Array:
        """From one range a ray, an image of 1 / range in the rows that are real beams; 0 where none falls."""
        source = device.constant(self._source)
        metres = ranges.take(source)
        return 1 / device.xp.where((source >= 0) & (metres > 0), metres, np.float32(np.inf))

    def spread(self, image: Array, device: Device) -> Array:
        """Interpolate a gathered image to all rows."""
        above, below = (image[device.constant(rows)] for rows in (self._above, self._below))
        return above + device.constant(self._blend) * (below - above)

    def filled(self, rows_filled: Array, device: Device) -> Array:
        """A gathered image whose rows have been filled, with all rows."""
        # Empty rows at the top are sky, but lower down they are blocked, and take the row above.
        row = device.xp.arange(len(rows_filled))
        last_full = ((row * (rows_filled[:, 0] > 0)) * (row <= row[:, None])).max(axis=1)
        return self.spread(rows_filled[last_full], device)


def _rows(beams: Array, trained: Array) -> tuple[Array, Array]:
    """The elevations that get a row of their own, and every row's fractional position among them."""
    usual = max(np.percentile(-np.diff(trained), 75), 1e-3) if len(trained) > 1 else 1e-2
    if (
        len(beams) == len(trained) and np.abs(beams - trained).max() < 4 * usual
    ):  # the model's own kind of sensor
        return beams, np.arange(len(beams), dtype=float)
    if len(beams) > SCATTERED:  # whole degrees, so that the next sweep gets the same rows
        top, bottom = np.radians([np.ceil(np.degrees(beams[0])), np.floor(np.degrees(beams[-1]))])
        even = np.linspace(top, bottom, min(MAX_ROWS, int((top - bottom) / usual) + 1))
        return even, np.arange(len(even), dtype=float)
    for pitch in (usual * 1.1**k for k in itertools.count()):
        levels = [beams[0]]
        for beam in beams[1:].tolist():
            if levels[-1] - beam >= MERGED * pitch:
                levels.append(beam)
        parts = np.maximum(1, np.round(-np.diff(levels) / pitch)).astype(int)
        if parts.sum() < MAX_ROWS:
            break
    return np.array(levels), np.concatenate(
        [*(k + np.arange(n) / n for k, n in enumerate(parts)), [len(parts)]]
    )


@kernel
def _nearest_rays(level: Array, place: Array, off_level: Array, source: Array) -> None:
    """For each pixel, the ray in it that is nearest its centre."""
    best = np.full(source.shape, np.inf)
    for ray in range(len(level)):
        row, column = level[ray], int(place[ray])
        distance = (place[ray] - column - 0.501) ** 2 + off_level[ray] ** 2  # a nudge settles ties alike
        if distance < best[row, column]:
            best[row, column], source[row, column] = distance, ray
