"""Ways to fill the holes, the zeros, of an image of 1 / range. Images are rows x columns float32."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel

Fill = Callable[[Array], Array]


def to_inverse(metres: Array) -> Array:
    """1 / range, and 0 where nothing returned."""
    return np.divide(1, metres, out=np.zeros(metres.shape, np.float32), where=metres > 0)


@inline
def fill_row(row: Array, linear: bool, filled: Array) -> None:
    """Fill each hole from the returns on either side, wrapping round. A row with no return stays empty."""
    left = len(row) - 1
    while left >= 0 and row[left] == 0:
        left -= 1
    left -= len(row)  # the last return, counted from the end
    for right in range(len(row)):
        if row[right] > 0:
            for hole in range(left + 1, right):
                fraction = (hole - left) / (right - left)
                if not linear:
                    fraction = 1.0 if fraction > 0.5 else 0.0
                filled[hole] = (1 - fraction) * row[left] + fraction * row[right]
            left = right


@kernel
def _fill_rows(image: Array, linear: bool) -> Array:
    filled = image.copy()
    for k in range(len(image)):
        fill_row(image[k], linear, filled[k])
    return filled


def nearest_in_row(image: Array) -> Array:
    return _fill_rows(image, False)


def linear_in_row(image: Array) -> Array:
    return _fill_rows(image, True)


def nearest_pixel(image: Array) -> Array:
    nearest = ndimage.distance_transform_edt(image == 0, return_distances=False, return_indices=True)
    return image[tuple(nearest)]


def diffused(image: Array) -> Array:
    """The nearest pixel's value, smoothed within the holes."""
    filled = nearest_pixel(image)
    for size in (9, 5, 3):
        filled = np.where(image > 0, image, ndimage.uniform_filter(filled, size, mode=("nearest", "wrap")))
    return filled


def linear_in_column(image: Array) -> Array:
    """Columns with no return are then filled along the rows."""
    rows = np.arange(len(image))
    filled = image.copy()
    for column in filled.T:
        if column.any():
            column[:] = np.interp(rows, rows[column > 0], column[column > 0])
    return linear_in_row(filled)


# Training never sees linear_in_column, so that it can show how the model takes an unknown filling.
TRAINING_FILLS: tuple[Fill, ...] = nearest_in_row, linear_in_row, nearest_pixel, diffused
