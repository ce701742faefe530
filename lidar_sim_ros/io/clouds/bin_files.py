"""`.bin` clouds: rows of float32 with no header, so the data must tell how long a row is."""

from pathlib import Path

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError

FEWEST_COLUMNS = 3
MOST_COLUMNS = 16
COMMON_COLUMNS = 4, 5, 6  # KITTI; nuScenes and Lyft; Waymo
SAMPLE = 8192  # floats that are looked at
FEW = 400  # floats, which may be too few to show a pattern


def is_nuscenes(path: Path) -> bool:
    return path.name.lower().endswith(".pcd.bin")


def read_bin(path: Path, columns: int = 0) -> Array:
    """Records of x, y, z, intensity and whatever follows. With `columns` of 0, the data tell how many."""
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
    """A driver's intensity of 0 to 255, then a beam's number."""
    return bool((rows[:, 3] > 1).any() and np.isin(rows[:, 4], np.arange(256)).all() and rows[:, 4].any())


def _count_columns(values: Array, usual: int) -> int:
    """A value is more like the one a whole row later than like any other, in any order of the points."""
    real = np.flatnonzero(np.isfinite(values) & (values != 0))
    if not len(real):
        return usual
    # A stretch with returns in it: an organised cloud may begin with nothing but sky.
    start = max(0, min(real[len(real) // 2] - SAMPLE // 2, len(values) - SAMPLE))
    sample = np.nan_to_num(values[start : start + SAMPLE], posinf=0, neginf=0)
    size = np.abs(sample[sample != 0])
    if np.mean((size < 1e-18) | (size > 1e19)) > 0.2 and len(size) >= FEW // 10:
        raise InputError("it does not hold float32 values")

    rank = np.searchsorted(np.sort(sample), sample) / len(sample)
    lags = range(FEWEST_COLUMNS, min(MOST_COLUMNS, len(sample) - 1) + 1)
    unlikeness = {lag: float(np.abs(rank[lag:] - rank[:-lag]).mean()) for lag in lags}
    if not unlikeness:
        return usual
    best = min(unlikeness, key=unlikeness.__getitem__)
    typical = float(np.median(list(unlikeness.values())))
    likely = [lag for lag in lags if unlikeness[lag] <= (unlikeness[best] + typical) / 2]
    noise = 0.25 / np.sqrt(len(sample))  # the standard error of a mean difference of ranks
    if typical - unlikeness[best] > 4 * noise:
        return next(lag for lag in likely if best % lag == 0)
    fitting = [count for count in COMMON_COLUMNS if len(values) % count == 0]
    if len(values) < FEW and (fitting in ([], [usual]) or (usual in fitting and usual in likely)):
        return usual
    raise InputError("its values do not show how many columns it has: `augment` takes that as --columns")
