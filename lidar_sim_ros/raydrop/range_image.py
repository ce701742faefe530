"""Any sensor's rays as a range image of COLUMNS columns."""

import itertools

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.device import HOST, Device
from lidar_sim_ros.compute.kernels import kernel
from lidar_sim_ros.core.angles import column_position, elevation_of, nearest_row

COLUMNS = 512
COLUMNS_PER_RADIAN = COLUMNS / (2 * np.pi)
ELEVATION_STEP = 2e-4  # radians; beams are told apart to this
MERGED = 0.4  # beams closer than this fraction of the row spacing go into one row
FINEST_SPACING = 2e-3  # radians
SCATTERED = 512  # more elevations than this are not beams
MAX_ROWS = 128  # the spacing grows until the beams fit
MAX_RESAMPLED_ROWS = 96


class RangeImageLayout:
    """Which ray fills which pixel.

    The beam rows follow the sensor's own beams. The full image repeats the last of them as padding.

    Args:
        direction: Rays x 3. Rays whose direction is zero fill no pixel.
        stride: The full image's rows are padded to a multiple of this.
        trained_elevation: For a model of format 1, the rows of its training images in radians. It knows no
            other spacing, so the full image gets further rows between beams that lie far apart.

    Attributes:
        elevation: Of each row of the full image; float32 radians.
        pixel: For each ray, the flat index of its pixel in the full image; int32.
        ray: Beam rows x COLUMNS int64: the ray that fills each pixel, or -1.
    """

    def __init__(self, direction: Array, stride: int, trained_elevation: Array | None = None) -> None:
        elevation = elevation_of(direction)
        has_direction = np.einsum("ij,ij->i", direction, direction) > 0
        beams = _distinct_elevations(elevation[has_direction])
        if trained_elevation is None:
            beam_rows = _own_rows(beams, len(direction), stride)
            position = np.arange(len(beam_rows), dtype=float)
        else:
            beam_rows, position = _resampled_rows(beams, np.unique(trained_elevation)[::-1])
        beam_numbers = np.arange(len(beam_rows))

        position = np.pad(position, (0, -len(position) % stride), "edge")
        self.elevation = np.interp(position, beam_numbers, beam_rows).astype(np.float32)
        self._above = position.astype(np.int64)
        self._below = np.minimum(self._above + 1, len(beam_rows) - 1)
        self._blend = (position % 1).astype(np.float32)[:, None]
        self._is_resampled = bool(self._blend.any())

        beam_row = nearest_row(beam_rows, elevation)
        column = column_position(direction, COLUMNS)
        full_row = np.searchsorted(position, beam_numbers)[beam_row]
        self.pixel = (full_row * COLUMNS + column.astype(np.int64)).astype(np.int32)

        row_offset = np.where(has_direction, (elevation - beam_rows[beam_row]) * COLUMNS_PER_RADIAN, np.inf)
        self.ray = np.full((len(beam_rows), COLUMNS), -1)
        _find_nearest_rays(beam_row, column, row_offset, self.ray)

    def has_return(self, ranges: Array) -> Array:
        """From each ray's range in metres on the host, the full image's pixels that are not filled in."""
        metres = ranges.take(self.ray)
        returned = (self.ray >= 0) & (metres > 0) & (metres < np.inf)
        return self.interpolate(returned.astype(np.float32), HOST) == 1

    def interpolate(self, beam_rows: Array, device: Device) -> Array:
        """The full image, from its beam rows."""
        above = beam_rows[device.constant(self._above)]
        if not self._is_resampled:
            return above
        below = beam_rows[device.constant(self._below)]
        return above + device.constant(self._blend) * (below - above)

    def complete(self, beam_rows: Array, device: Device) -> Array:
        """The full image, from beam rows that are each either free of holes or empty."""
        is_filled = beam_rows[:, 0] > 0
        if not is_filled.all():
            # Empty rows at the top are sky. Lower down they are blocked, and take the nearest row above them.
            row = device.xp.arange(len(beam_rows))
            beam_rows = beam_rows[device.xp.where(is_filled & (row <= row[:, None]), row, 0).max(axis=1)]
        return beam_rows if len(beam_rows) == len(self.elevation) else self.interpolate(beam_rows, device)


def _distinct_elevations(elevation: Array) -> Array:
    """To the nearest ELEVATION_STEP, top first."""
    if not len(elevation):
        return np.zeros(1)
    steps = np.rint((np.pi / 2 - elevation) / ELEVATION_STEP).astype(np.int64)
    return np.pi / 2 - ELEVATION_STEP * np.flatnonzero(np.bincount(steps))


def _own_rows(beams: Array, rays: int, stride: int) -> Array:
    """A row for each beam. Scattered rays get about as many pixels as there are rays."""
    if len(beams) > SCATTERED:
        rows = np.clip(rays // (COLUMNS * stride) * stride, stride, MAX_ROWS // 2)
        top, bottom = _whole_degrees(beams)
        return np.linspace(top, bottom, rows)
    spacings = (FINEST_SPACING * 1.1**widening for widening in itertools.count())
    return next(rows for spacing in spacings if len(rows := _merged(beams, spacing)) <= MAX_ROWS)


def _whole_degrees(beams: Array) -> Array:
    """The top and the bottom of the view, rounded so that the next sweep gets the same rows."""
    return np.radians([np.ceil(np.degrees(beams[0])), np.floor(np.degrees(beams[-1]))])


def _merged(beams: Array, spacing: float) -> Array:
    kept = [beams[0]]
    for beam in beams[1:].tolist():
        if kept[-1] - beam >= MERGED * spacing:
            kept.append(beam)
    return np.array(kept)


def _resampled_rows(beams: Array, trained: Array) -> tuple[Array, Array]:
    """The elevations of the beam rows, and each full row's fractional position among them."""
    trained_spacing = max(np.percentile(-np.diff(trained), 75), 1e-3) if len(trained) > 1 else 1e-2
    like_training_sensor = len(beams) == len(trained) and np.abs(beams - trained).max() < 4 * trained_spacing
    if like_training_sensor:
        return beams, np.arange(len(beams), dtype=float)

    if len(beams) > SCATTERED:
        top, bottom = _whole_degrees(beams)
        even = np.linspace(top, bottom, min(MAX_RESAMPLED_ROWS, int((top - bottom) / trained_spacing) + 1))
        return even, np.arange(len(even), dtype=float)

    for widening in itertools.count():
        spacing = trained_spacing * 1.1**widening
        kept = _merged(beams, spacing)
        rows_in_gap = np.maximum(1, np.round(-np.diff(kept) / spacing)).astype(int)
        if rows_in_gap.sum() < MAX_RESAMPLED_ROWS:
            break
    positions = [gap + np.arange(rows) / rows for gap, rows in enumerate(rows_in_gap)]
    return kept, np.concatenate([*positions, [len(rows_in_gap)]])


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
