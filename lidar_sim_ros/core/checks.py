"""Turns a caller's numbers into an array, or says what is wrong with them."""

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError


def finite_array(name: str, value: ArrayLike, *shape: int) -> Array:
    """A float64 copy of `value`, which must be finite and have `shape` (-1 allows any length)."""
    try:
        array = np.array(value, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if array.ndim != len(shape) or any(n not in (-1, m) for n, m in zip(shape, array.shape, strict=True)):
        wanted = " x ".join("n" if n < 0 else str(n) for n in shape)
        raise InputError(f"{name} must be {wanted} numbers, not an array of shape {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but holds NaN or infinity")
    return array
