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
UNEVEN = 0.001, np.radians(0.004)  # how far from flat real surfaces are: in metres, and as an angle
ROUNDS = 6
TREND_ROWS = 3
TREND_PRICE = 30


class Lines(NamedTuple):
    """Each row's ray, which need not start at the sensor's origin."""

    elevation: Array  # radians
    height: Array  # metres


class _Triples(NamedTuple):
    """The pixels of one row that lie on a plane with those above and below."""

    row: int
    weight_above: float  # in the interpolation; the row below has the rest
    where: Array  # scans x columns bool
    excess: Array  # for each, the metres by which it lies beyond the line between the two
    slope: Array  # metres a radian: how that line's range changes with elevation


class _Equation(NamedTuple):
    """residual = a + b x covariate, where a and b are a laser's two errors less its neighbours'."""

    triples: _Triples
    covariate: float
    residual: float
    deviation: float


def intensity_errors(images: RangeImages, lines: Lines) -> tuple[Array, Array]:
    """Each row's gain, about 1, and offset, about 0."""
    returns = images.intensity[images.range > 0]
    dark = max(float(np.quantile(returns, 0.2)), 1.0)
    texture = TEXTURE / len(distinct_views(images.range)) ** 0.5
    brightest = np.quantile(returns, 0.99)  # retroreflectors would outweigh all else
    equations = []
    for triples in _flat_triples(images, lines):
        above, own, below = (images.intensity[:, triples.row + k][triples.where] for k in (-1, 0, 1))
        expected = triples.weight_above * above + (1 - triples.weight_above) * below
        # Grouped by all three, or each one's noise would pass for a gain.
        common = (own + above + below) / 3
        usable = np.flatnonzero(common <= brightest)
        for chosen in _groups(common[usable]):
            group = usable[chosen]
            # Where the neighbours disagree more than usual, the material changes between them.
            step = above[group] - below[group]
            oddness = np.abs(step - np.median(step))
            group = group[oddness <= np.quantile(oddness, 0.6)]
            residual = own[group] - expected[group]
            deviation = residual.std() / np.sqrt(min(len(group), INDEPENDENT)) + 0.01 * dark
            deviation += texture * common[group].mean()
            equations.append(_Equation(triples, common[group].mean(), _middle_mean(residual), deviation))
    offsets, gains = _solve(equations, len(images.elevation), OFFSET_PRIOR * dark, GAIN_PRIOR)
    return (1 + gains).clip(0.3, 3), offsets


def range_errors(images: RangeImages, lines: Lines) -> tuple[Array, Array]:
    """Each row's error in range, in metres, and in elevation, in radians."""
    equations = []
    for triples in _flat_triples(images, lines):
        for group in _groups(triples.slope):
            covariate = float(np.median(triples.slope[group]))
            excess = triples.excess[group]
            deviation = excess.std() / np.sqrt(min(len(group), INDEPENDENT))
            deviation += UNEVEN[0] + UNEVEN[1] * abs(covariate)
            equations.append(_Equation(triples, covariate, float(np.median(excess)), deviation))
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


def _flat_triples(images: RangeImages, lines: Lines) -> list[_Triples]:
    smooth = _smooth(images) & (images.range < 2 * NEAR)
    sine = np.sin(lines.elevation)
    cosine = np.cos(lines.elevation)
    found = []
    for row in range(1, len(sine) - 1):
        span = lines.elevation[row - 1] - lines.elevation[row + 1]
        if span <= 0:
            continue
        where = smooth[:, row - 1] & smooth[:, row] & smooth[:, row + 1]
        # The three returns in the vertical plane of their rays: along each ray, out and up.
        rows = [row - 1, row, row + 1]
        height = lines.height[rows, None]
        metres = np.array([images.range[:, k][where] for k in rows], float)
        along = np.sqrt((metres**2 - (height * cosine[rows, None]) ** 2).clip(0)) - height * sine[rows, None]
        out = along * cosine[rows, None]
        up = along * sine[rows, None] + height - height[1]
        run = out[2] - out[0]
        rise = up[2] - up[0]
        across = cosine[row] * rise - sine[row] * run
        expected = (out[0] * rise - up[0] * run) / np.where(across == 0, 1e-12, across)
        is_flat = np.abs(along[1] - expected) < FLAT * along[1] + 0.06
        where[where] = is_flat
        weight = float((lines.elevation[row] - lines.elevation[row + 1]) / span)
        found.append(
            _Triples(
                row, weight, where, (along[1] - expected)[is_flat], ((along[0] - along[2]) / span)[is_flat]
            )
        )
    return found


def _middle_mean(values: Array) -> float:
    """As robust as a median, but not tied to the sensor's steps."""
    cut = len(values) // 5
    return float(np.sort(values)[cut : len(values) - cut].mean())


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
    trend_price = np.kron(np.eye(2), TREND_PRICE * trend.T @ trend)

    # Each round learns how large this unit's errors are, and trusts less the equations that fit badly. So
    # good lasers get no errors from the scene, and one bad laser keeps its own.
    variances = np.ones((2, rows))
    trust = np.ones(len(equations))
    for _ in range(ROUNDS):
        covariance = np.linalg.inv(flat.T * trust @ flat + np.diag(1 / variances.ravel()) + trend_price)
        errors = covariance @ (flat.T * trust @ targets)
        trust = 1 / (1 + (flat @ errors - targets) ** 2 / 4)
        own = (errors**2 + covariance.diagonal()).reshape(2, rows)
        variances = (own + np.median(own, axis=1, keepdims=True)) / 2
    first, second = errors.reshape(2, rows)
    return first * priors[0], second * priors[1]
