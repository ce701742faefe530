"""Random choices that the models and the street plans have in common."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

Random = np.random.Generator
T = TypeVar("T")


def pick(rng: Random, options: Sequence[T]) -> T:
    """One of `options`, all equally likely. Repeat an option to favour it."""
    return options[int(rng.integers(len(options)))]


def any_yaw(rng: Random) -> float:
    """A heading in radians, all equally likely."""
    return 2 * np.pi * rng.random()


def scattered(rng: Random, start: float, end: float, mean_gap: float) -> list[float]:
    """Unsorted positions from `start` to `end` that are `mean_gap` apart on average, all in metres."""
    count = rng.poisson((end - start) / mean_gap)
    return rng.uniform(start, end, count).tolist()
