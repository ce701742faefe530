"""How each laser differs from its neighbours, and how noisy all of them are. No scene is assumed.

On a flat surface, a beam's reading follows from those of the beams above and below it. What is left over is
that laser's own error, less the mean of theirs.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.optimize import nnls

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.io.recording.hole_causes import distinct_views
from lidar_sim_ros.io.recording.range_images import RangeImages
from lidar_sim_ros.recordings.statistics import robust_deviation, second_differences

FLAT = 0.03  # a range that is off its neighbours' plane by a smaller fraction lies on it
GROUPS = 3  # of a beam's pixels, from dark to bright or from upright to grazing
FEWEST = 30  # pixels of a group
INDEPENDENT = 200  # pixels: no group counts as more, since they come from few surfaces
TEXTURE = 0.1  # the fraction by which the surfaces of one view differ from beam to beam
NEAR = 25.0  # metres
# How large the errors are expected to be.
GAIN_PRIOR = 0.25
OFFSET_PRIOR = 0.25  # of the intensity of dark surfaces
RANGE_PRIOR = 0.01  # metres
ELEVATION_PRIOR = np.radians(0.03)
TREND_ROWS = 3
TREND_PRICE = 30


class _Triples(NamedTuple):
    """The pixels of one row that lie on a plane with those above and below."""

    row: int
    weight_above: float  # in the interpolation; the row below has the rest
    where: Array  # scans x columns bool
    expected: Array  # the interpolated range of each, in metres


class _Equation(NamedTuple):
    """residual = a + b x covariate, where a and b are a laser's two errors less its neighbours'."""

    triples: _Triples
    covariate: float
    residual: float
    deviation: float


def intensity_errors(images: RangeImages) -> tuple[Array, Array]:
    """Each row's gain, about 1, and offset, about 0."""
    returns = images.intensity[images.range > 0]
    dark = max(float(np.quantile(returns, 0.2)), 1.0)
    texture = TEXTURE / len(distinct_views(images.range)) ** 0.5
    brightest = np.quantile(returns, 0.99)  # retroreflectors would outweigh all else
    equations = []
    for triples in _flat_triples(images):
        above, own, below = (images.intensity[:, triples.row + k][triples.where] for k in (-1, 0, 1))
        above, own, below = (x.clip(max=brightest) for x in (above, own, below))
        expected = triples.weight_above * above + (1 - triples.weight_above) * below
        # Grouped by all three, or each one's noise would pass for a gain.
        common = (own + above + below) / 3
        for group in _groups(common):
            residual = own[group] - expected[group]
            deviation = residual.std() / np.sqrt(min(len(group), INDEPENDENT)) + 0.01 * dark
            deviation += texture * common[group].mean()
            equations.append(_Equation(triples, common[group].mean(), residual.mean(), deviation))
    offsets, gains = _solve(equations, len(images.elevation), OFFSET_PRIOR * dark, GAIN_PRIOR)
    return (1 + gains).clip(0.3, 3), offsets


def range_errors(images: RangeImages) -> tuple[Array, Array]:
    """Each row's error in range, in metres, and in elevation, in radians."""
    equations = []
    for triples in _flat_triples(images):
        row = triples.row
        above, own, below = (images.range[:, row + k][triples.where] for k in (-1, 0, 1))
        slope = (above - below) / (images.elevation[row - 1] - images.elevation[row + 1])  # metres a radian
        for group in _groups(slope):
            covariate = float(np.median(slope[group]))
            residual = (own - triples.expected)[group]
            deviation = (
                0.001
                + np.radians(0.002) * abs(covariate)
                + residual.std() / np.sqrt(min(len(group), INDEPENDENT))
            )
            equations.append(_Equation(triples, covariate, float(np.median(residual)), deviation))
    return _solve(equations, len(images.elevation), RANGE_PRIOR, ELEVATION_PRIOR)


def range_noise(images: RangeImages) -> float:
    """The standard deviation of a strong echo's range, in metres; NaN if no surface shows it."""
    returned = images.range > 0
    bright = images.intensity >= np.median(images.intensity[returned])
    bends = second_differences(images.range, _smooth(images) & bright & (images.range < NEAR))
    return robust_deviation(bends) / 6**0.5


def intensity_noise(images: RangeImages, step: float) -> tuple[float, float]:
    """The speckle as a fraction of the intensity, and the noise beside it. `step` is the sensor's."""
    smooth = _smooth(images)
    triples = smooth[..., :-2] & smooth[..., 1:-1] & smooth[..., 2:]
    intensity = images.intensity
    level = ((intensity[..., :-2] + intensity[..., 1:-1] + intensity[..., 2:]) / 3)[triples]
    bends = second_differences(intensity, smooth)
    groups = _groups(level, 8)[:-1]  # the brightest saturate
    if len(groups) < 2 or np.ptp([level[group].mean() for group in groups]) == 0:
        return 0.0, 0.0
    variances = np.array([robust_deviation(bends[group]) ** 2 / 6 for group in groups]) - step**2 / 12
    levels = np.column_stack([[level[group].mean() for group in groups], np.ones(len(groups))])
    (speckle, noise), _ = nnls(levels, np.sqrt(variances.clip(0)))
    return float(speckle), float(noise)


def _smooth(images: RangeImages) -> Array:
    """The returns whose neighbours along the row lie on the same surface."""
    metres = images.range
    left = np.roll(metres, 1, 2)
    right = np.roll(metres, -1, 2)
    return (
        (metres > 0)
        & (np.abs(left - right) < FLAT * metres + 0.05)
        & (np.abs(left - metres) < FLAT * metres + 0.1)
    )


def _flat_triples(images: RangeImages) -> list[_Triples]:
    smooth = _smooth(images) & (images.range < 2 * NEAR)
    tangent = np.tan(images.elevation.clip(-1.5, 1.5))
    cosine = np.cos(images.elevation.clip(-1.5, 1.5))
    found = []
    for row in range(1, len(tangent) - 1):
        span = tangent[row - 1] - tangent[row + 1]
        if span <= 0:
            continue
        weight = float((tangent[row] - tangent[row + 1]) / span)
        # On a plane, 1 / horizontal distance is linear in the tangent of the elevation.
        above, below = (1 / (images.range[:, row + k].clip(1e-3) * cosine[row + k]) for k in (-1, 1))
        expected = 1 / ((weight * above + (1 - weight) * below) * cosine[row])
        own = images.range[:, row]
        where = smooth[:, row - 1 : row + 2].all(axis=1) & (np.abs(own - expected) < FLAT * own + 0.03)
        found.append(_Triples(row, weight, where, expected[where]))
    return found


def _groups(values: Array, count: int = GROUPS) -> list[Array]:
    """The indices of equally large groups, from the lowest values to the highest."""
    count = min(count, len(values) // FEWEST)
    return np.array_split(np.argsort(values, kind="stable"), count) if count else []


def _solve(equations: list[_Equation], rows: int, *priors: float) -> tuple[Array, Array]:
    """Both errors of every laser, by least squares. What neighbours share cannot be seen, and stays zero."""
    matrix = np.zeros((len(equations), 2, rows))
    targets = np.zeros(len(equations))
    for k, (triples, covariate, residual, deviation) in enumerate(equations):
        stencil = np.array([-triples.weight_above, 1, triples.weight_above - 1]) / deviation
        matrix[k, :, triples.row - 1 : triples.row + 2] = stencil * priors[0], stencil * covariate * priors[1]
        targets[k] = residual / deviation
    flat = matrix.reshape(len(equations), 2 * rows)
    # The errors of lasers are independent, whereas the scene makes slow trends: those are priced higher.
    trend = ndimage.gaussian_filter1d(np.eye(rows), TREND_ROWS, mode="reflect")
    price = np.kron(np.eye(2), np.eye(rows) + TREND_PRICE * trend.T @ trend)
    first, second = np.linalg.solve(flat.T @ flat + price, flat.T @ targets).reshape(2, rows)
    return first * priors[0], second * priors[1]
