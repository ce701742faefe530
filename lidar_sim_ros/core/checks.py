"""Turns a caller's numbers into an array, or says what is wrong with them."""

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError


def finite_array(name: str, value: ArrayLike, *shape: int) -> Array:
    """A float64 copy of `value`, or an InputError.

    Args:
        name: What the error calls the value.
        value: Numbers, which must all be finite.
        shape: The length that each axis must have; -1 allows any.
    """
    try:
        array = np.array(value, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    fits = all(length in (-1, found) for length, found in zip(shape, array.shape, strict=False))
    if array.ndim != len(shape) or not fits:
        wanted = " x ".join("n" if length < 0 else str(length) for length in shape)
        raise InputError(f"{name} must be {wanted} numbers, not an array of shape {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but holds NaN or infinity")
    return array
