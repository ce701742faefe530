"""Ways to fill the holes, the zeros, of an image of 1 / range."""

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
    """A row is a ring. One with no return stays empty."""
    left = len(row) - 1
    while left >= 0 and row[left] == 0:
        left -= 1
    left -= len(row)  # the last return, counted from the end
    for right in range(len(row)):
        if row[right] > 0:
            for hole in range(left + 1, right):
                share = (hole - left) / (right - left)
                share = share if linear else 1.0 * (share > 0.5)
                filled[hole] = (1 - share) * row[left] + share * row[right]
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
    return image[
        tuple(ndimage.distance_transform_edt(image == 0, return_distances=False, return_indices=True))
    ]


def diffused(image: Array) -> Array:
    filled = nearest_pixel(image)
    for size in (9, 5, 3):
        filled = np.where(image > 0, image, ndimage.uniform_filter(filled, size, mode=("nearest", "wrap")))
    return filled


def linear_in_column(image: Array) -> Array:
    rows, filled = np.arange(len(image)), image.copy()
    for column in filled.T:
        if column.any():
            column[:] = np.interp(rows, rows[column > 0], column[column > 0])
    return linear_in_row(filled)


TRAINING_FILLS: tuple[Fill, ...] = (
    nearest_in_row,
    linear_in_row,
    nearest_pixel,
    diffused,
)  # not linear_in_column, which tests them
