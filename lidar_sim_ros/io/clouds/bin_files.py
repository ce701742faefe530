"""`.bin` clouds: rows of float32 with no header, so the data must tell how long a row is."""

from pathlib import Path

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError

FEWEST_COLUMNS = 3
MOST_COLUMNS = 16
COMMON_COLUMNS = 4, 5, 6  # KITTI; nuScenes and Lyft; Waymo
SAMPLE = 8192  # floats that are looked at
SMALL_FILE = 400  # floats; fewer may not show a pattern


def is_nuscenes(path: Path) -> bool:
    """Whether a file is named as nuScenes names its clouds."""
    return path.name.lower().endswith(".pcd.bin")


def read_bin(path: Path, columns: int = 0) -> Array:
    """Read a .bin file.

    Args:
        path: The file.
        columns: The floats in each row. If 0, the values tell.

    Returns:
        n records with the float32 fields x, y, z, intensity and whatever follows.
    """
    if path.stat().st_size % 4:
        raise InputError("its size does not fit rows of float32")
    values = np.fromfile(path, "<f4")
    columns = columns or _count_columns(values, usual=5 if is_nuscenes(path) else 4)
    if len(values) % columns:
        raise InputError(f"its size does not fit rows of {columns} float32: is it cut short?")
    rows = values.reshape(-1, columns)
    names = ["x", "y", "z", "intensity", *(f"column_{k + 1}" for k in range(4, columns))][:columns]
    if columns > 4 and (is_nuscenes(path) or _is_like_nuscenes(rows)):
        names[4] = "ring"
    return values.view([(name, "<f4") for name in names])


def _is_like_nuscenes(rows: Array) -> bool:
    """Whether the fourth column is an intensity from 0 to 255, and the fifth a beam's number."""
    intensity = rows[:, 3]
    ring = rows[:, 4]
    return bool((intensity > 1).any() and np.isin(ring, np.arange(256)).all() and ring.any())


def _count_columns(values: Array, usual: int) -> int:
    """A value is more like the one a whole row later than like any other, in any order of the points."""
    sample = _sample_with_returns(values)
    if len(sample) <= FEWEST_COLUMNS:
        return usual
    _check_float32(sample)

    rank = np.searchsorted(np.sort(sample), sample) / len(sample)
    lags = range(FEWEST_COLUMNS, min(MOST_COLUMNS, len(sample) - 1) + 1)
    difference = {lag: float(np.abs(rank[lag:] - rank[:-lag]).mean()) for lag in lags}
    best = min(difference, key=difference.__getitem__)
    typical = float(np.median(list(difference.values())))
    likely = [lag for lag in lags if difference[lag] <= (difference[best] + typical) / 2]
    standard_error = 0.25 / np.sqrt(len(sample))  # of a mean difference of ranks
    if typical - difference[best] > 4 * standard_error:
        return next(lag for lag in likely if best % lag == 0)  # the best lag may span several rows

    fitting = [count for count in COMMON_COLUMNS if len(values) % count == 0]
    has_no_rival = fitting in ([], [usual])
    is_plausible = usual in fitting and usual in likely
    if len(values) < SMALL_FILE and (has_no_rival or is_plausible):
        return usual
    raise InputError("its values do not show how many columns it has: `augment` takes that as --columns")


def _sample_with_returns(values: Array) -> Array:
    """A stretch of the file, or nothing if it has no returns. An organised cloud may begin with only sky."""
    returns = np.flatnonzero(np.isfinite(values) & (values != 0))
    if not len(returns):
        return values[:0]
    middle = returns[len(returns) // 2]
    start = max(0, min(middle - SAMPLE // 2, len(values) - SAMPLE))
    return np.nan_to_num(values[start : start + SAMPLE], posinf=0, neginf=0)


def _check_float32(sample: Array) -> None:
    """Other types, read as float32, give many absurdly small or large values."""
    magnitude = np.abs(sample[sample != 0])
    is_absurd = (magnitude < 1e-18) | (magnitude > 1e19)
    if len(magnitude) >= SMALL_FILE // 10 and is_absurd.mean() > 0.2:
        raise InputError("it does not hold float32 values")
