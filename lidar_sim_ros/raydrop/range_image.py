"""Any sensor's rays as a range image with the angular resolution that the model was trained at."""

import itertools

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.device import Device
from lidar_sim_ros.compute.kernels import kernel

COLUMNS = 512
COLUMNS_PER_RADIAN = COLUMNS / (2 * np.pi)
ELEVATION_STEP = 2e-4  # radians; beams are told apart to this
MERGED = 0.4  # beams closer than this fraction of the row spacing go into one row
SCATTERED = 512  # more elevations than this are not beams
MAX_ROWS = 96  # the spacing grows until a wide view fits


def column_position(direction: Array) -> Array:
    """The azimuth of n x 3 vectors, in columns clockwise from the rear; n float64."""
    azimuth = np.arctan2(direction[:, 1], direction[:, 0], dtype=np.float64)
    return (np.pi - azimuth) * COLUMNS_PER_RADIAN % COLUMNS


def elevation_of(direction: Array) -> Array:
    """The elevation of n x 3 vectors in radians; n float64."""
    return np.arctan2(direction[:, 2], np.hypot(direction[:, 0], direction[:, 1]), dtype=np.float64)


def nearest_row(rows: Array, elevation: Array) -> Array:
    """For each elevation, the index of the nearest of `rows`, which are elevations too, top first."""
    return np.searchsorted(-(rows[1:] + rows[:-1]) / 2, -elevation)


class RangeImageLayout:
    """Which ray fills which pixel.

    The beam rows follow the sensor's own beams. The full image has further rows, which are interpolated
    between beams that lie far apart.

    Args:
        direction: Rays x 3. Rays whose direction is zero fill no pixel.
        trained_elevation: The rows of the model's training images, in radians.
        stride: The full image's rows are padded to a multiple of this.

    Attributes:
        elevation: Of each row of the full image; float32 radians.
        pixel: For each ray, the flat index of its pixel in the full image; int64.
    """

    def __init__(self, direction: Array, trained_elevation: Array, stride: int) -> None:
        elevation = elevation_of(direction)
        has_direction = np.einsum("ij,ij->i", direction, direction) > 0
        beams = _distinct_elevations(elevation[has_direction])
        beam_rows, position = _choose_rows(beams, np.unique(trained_elevation)[::-1])
        beam_numbers = np.arange(len(beam_rows))

        position = np.pad(position, (0, -len(position) % stride), "edge")
        self.elevation = np.interp(position, beam_numbers, beam_rows).astype(np.float32)
        self._above = position.astype(np.int64)
        self._below = np.minimum(self._above + 1, len(beam_rows) - 1)
        self._blend = (position % 1).astype(np.float32)[:, None]

        beam_row = nearest_row(beam_rows, elevation)
        column = column_position(direction)
        full_row = np.searchsorted(position, beam_numbers)[beam_row]
        self.pixel = full_row * COLUMNS + column.astype(np.int64)

        row_offset = np.where(has_direction, (elevation - beam_rows[beam_row]) * COLUMNS_PER_RADIAN, np.inf)
        self._ray_of_pixel = np.full((len(beam_rows), COLUMNS), -1)
        _find_nearest_rays(beam_row, column, row_offset, self._ray_of_pixel)

    def gather(self, ranges: Array, device: Device) -> Array:
        """From each ray's range in metres, the beam rows as 1 / range; 0 where nothing returned."""
        ray = device.constant(self._ray_of_pixel)
        metres = ranges.take(ray)
        return 1 / device.xp.where((ray >= 0) & (metres > 0), metres, np.float32(np.inf))

    def interpolate(self, beam_rows: Array, device: Device) -> Array:
        """The full image, from its beam rows."""
        above = beam_rows[device.constant(self._above)]
        below = beam_rows[device.constant(self._below)]
        return above + device.constant(self._blend) * (below - above)

    def complete(self, beam_rows: Array, device: Device) -> Array:
        """The full image, from beam rows that are each either free of holes or empty."""
        # Empty rows at the top are sky. Lower down they are blocked, and take the nearest row above them.
        row = device.xp.arange(len(beam_rows))
        usable = (beam_rows[:, 0] > 0) & (row <= row[:, None])
        source = device.xp.where(usable, row, 0).max(axis=1)
        return self.interpolate(beam_rows[source], device)


def _distinct_elevations(elevation: Array) -> Array:
    """To the nearest ELEVATION_STEP, top first."""
    if not len(elevation):
        return np.zeros(1)
    steps = np.rint((np.pi / 2 - elevation) / ELEVATION_STEP).astype(np.int64)
    return np.pi / 2 - ELEVATION_STEP * np.flatnonzero(np.bincount(steps))


def _choose_rows(beams: Array, trained: Array) -> tuple[Array, Array]:
    """The elevations of the beam rows, and each full row's fractional position among them."""
    trained_spacing = max(np.percentile(-np.diff(trained), 75), 1e-3) if len(trained) > 1 else 1e-2
    like_training_sensor = len(beams) == len(trained) and np.abs(beams - trained).max() < 4 * trained_spacing
    if like_training_sensor:
        return beams, np.arange(len(beams), dtype=float)

    if len(beams) > SCATTERED:  # whole degrees, so that the next sweep gets the same rows
        top, bottom = np.radians([np.ceil(np.degrees(beams[0])), np.floor(np.degrees(beams[-1]))])
        even = np.linspace(top, bottom, min(MAX_ROWS, int((top - bottom) / trained_spacing) + 1))
        return even, np.arange(len(even), dtype=float)

    for widening in itertools.count():
        spacing = trained_spacing * 1.1**widening
        kept = [beams[0]]
        for beam in beams[1:].tolist():
            if kept[-1] - beam >= MERGED * spacing:
                kept.append(beam)
        rows_in_gap = np.maximum(1, np.round(-np.diff(kept) / spacing)).astype(int)
        if rows_in_gap.sum() < MAX_ROWS:
            break
    positions = [gap + np.arange(rows) / rows for gap, rows in enumerate(rows_in_gap)]
    return np.array(kept), np.concatenate([*positions, [len(rows_in_gap)]])


@kernel
def _find_nearest_rays(rows: Array, columns: Array, row_offsets: Array, ray_of_pixel: Array) -> None:
    """For each pixel, the ray in it that is nearest its centre. Offsets are in the width of a column."""
    nearest = np.full(ray_of_pixel.shape, np.inf)
    for ray in range(len(rows)):
        row = rows[ray]
        column = int(columns[ray])
        column_offset = columns[ray] - column - 0.501  # not quite 0.5, so that rounding cannot decide a tie
        distance = column_offset**2 + row_offsets[ray] ** 2
        if distance < nearest[row, column]:
            nearest[row, column] = distance
            ray_of_pixel[row, column] = ray
