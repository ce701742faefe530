"""What inversion is good for besides ray-drop: denser scans, and scans with parts missing."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage
from scipy.interpolate import griddata

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.raydrop.holes import linear_in_column, linear_in_row

Corruption = Callable[[tuple[int, ...]], Array]  # from an image's shape to a mask of the pixels that are left


def one_row_in_eight(shape: tuple[int, ...]) -> Array:
    return np.broadcast_to(np.arange(shape[0])[:, None] % 8 == 4, shape)


def one_point_in_ten(shape: tuple[int, ...]) -> Array:
    return np.random.default_rng(0).random(shape) < 0.1


CORRUPTIONS: dict[str, Corruption] = {
    "all": lambda shape: np.ones(shape, bool),
    "rows": one_row_in_eight,
    "points": one_point_in_ten,
}


def coarser(inverse: Array, factor: int) -> Array:
    """The mean of the returns in each block of pixels."""
    blocks = inverse.reshape(len(inverse) // factor, factor, -1, factor)
    return (blocks.sum((1, 3)) / np.maximum((blocks > 0).sum((1, 3)), 1)).astype(np.float32)


def bilinear_upsampling(inverse: Array, factor: int) -> Array:
    """An image of 1 / range without holes, with `factor` times the rows and the columns."""
    filled = linear_in_column(linear_in_row(inverse))  # the second fills beams that have no return
    return ndimage.zoom(filled, factor, order=1, mode="nearest", grid_mode=True) if factor > 1 else filled


def linear_restoration(inverse: Array) -> Array:
    """Linear between the known pixels, which on whole rows is bilinear interpolation."""
    inner = griddata(
        np.argwhere(inverse), inverse[inverse > 0], tuple(np.indices(inverse.shape)), fill_value=0
    )
    return linear_in_column(inner.astype(np.float32))


def interpolated(inverse: Array, factor: int) -> Array:
    """The baseline: an image without holes, `factor` times as dense."""
    return linear_restoration(inverse) if factor == 1 else bilinear_upsampling(inverse, factor)


def anchored(metres: Array, inverse: Array) -> Array:
    """Scale generated ranges to agree with the measured 1 / range: a small generator blurs detail."""
    factor = len(metres) // len(inverse)
    return metres / interpolated(inverse / coarser(1 / metres, factor), factor)


def range_errors(estimate: Array, truth: Array, where: Array) -> tuple[float, float]:
    """The mean absolute error in metres, and the mean relative error."""
    error = np.abs(estimate - truth)[where]
    return float(error.mean()), float((error / truth[where]).mean())
