"""Distances between two sets of scans, as in Nakashima et al. 2023. Scans are metres, 0 where dropped."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist, jensenshannon

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.raydrop.holes import to_inverse


def sliced_wasserstein(first: Array, second: Array, rng: np.random.Generator) -> float:
    """Between 7x7 patches of inverse range, averaged over three levels of a Laplacian pyramid."""
    count = min(len(first), len(second))
    distances = []
    for levels in zip(_pyramid(first[:count]), _pyramid(second[:count]), strict=True):
        directions = rng.standard_normal((49, 512), np.float32)
        a, b = (
            np.sort(_patches(level, rng) @ (directions / directions.std(axis=0)), axis=0) for level in levels
        )
        distances.append(np.abs(a - b).mean())
    return float(np.mean(distances))


def _pyramid(scans: Array) -> list[Array]:
    image = to_inverse(scans)
    levels = []
    for _ in range(2):
        blurred = ndimage.gaussian_filter(image, (0, 1, 1), mode=("nearest", "nearest", "wrap"))
        levels.append(image - blurred)
        image = blurred[:, ::2, ::2]
    return [*levels, image]


def _patches(images: Array, rng: np.random.Generator) -> Array:
    """128 random 7x7 patches of each image, flattened and normalised."""
    tall_enough = np.pad(images, ((0, 0), (0, max(0, 7 - images.shape[1])), (0, 0)), "edge")
    windows = sliding_window_view(tall_enough, (7, 7), (1, 2))  # type: ignore[call-overload]
    rows, columns = (rng.integers(size, size=(len(images), 128)) for size in windows.shape[1:3])
    patches = windows[np.arange(len(images))[:, None], rows, columns].reshape(-1, 49)
    return (patches - patches.mean()) / (patches.std() + 1e-12)


def farthest_points(cloud: Array, count: int) -> Array:
    """`count` points, each as far as can be from those before it."""
    x, y, z = np.ascontiguousarray(cloud.T)
    chosen = [0]
    gap = np.full(len(cloud), np.inf, np.float32)
    while len(chosen) < count:
        last = chosen[-1]
        np.minimum(gap, (x - x[last]) ** 2 + (y - y[last]) ** 2 + (z - z[last]) ** 2, out=gap)
        chosen.append(int(gap.argmax()))
    return cloud[chosen]


def occupancy_divergence(first: Array, second: Array) -> float:
    """Jensen-Shannon divergence, in bits, of point counts on a 28^3 grid. Clouds lie in the unit ball."""
    counts = (
        np.histogramdd(clouds.reshape(-1, 3), 28, [(-1, 1)] * 3)[0].ravel() for clouds in (first, second)
    )
    return float(jensenshannon(*counts, base=2) ** 2)


def earth_movers(first: Sequence[Array] | Array, second: Sequence[Array] | Array | None = None) -> Array:
    """The exact earth mover's distance per point between each pair of clouds; within `first` if alone."""
    others = first if second is None else second
    distances = np.zeros((len(first), len(others)))
    for i, j in np.ndindex(distances.shape):
        if second is not None or i < j:
            costs = cdist(first[i], others[j])
            distances[i, j] = costs[linear_sum_assignment(costs)].mean()
    return distances + distances.T if second is None else distances


def matching_scores(
    between: Array, among_samples: Array, among_references: Array
) -> tuple[float, float, float]:
    """Coverage, minimum matching distance and 1-NN accuracy. `between` is samples x references."""
    coverage = len(np.unique(between.argmin(axis=1))) / between.shape[1]
    matching = between.min(axis=0).mean()
    pooled = np.block([[among_samples, between], [between.T, among_references]])
    np.fill_diagonal(pooled, np.inf)
    is_sample = np.arange(len(pooled)) < len(between)
    return coverage, float(matching), float((is_sample[pooled.argmin(axis=1)] == is_sample).mean())


def frechet_distance(first: Array, second: Array) -> float:
    """Between Gaussians fitted to two sets of features, samples x features."""
    a, b = ((x - x.mean(axis=0)) / np.sqrt(len(x) - 1) for x in (first.astype(float), second.astype(float)))
    overlap = np.linalg.norm(a @ b.T, "nuc")  # the trace of the root of the covariances' product
    return float(
        ((first.mean(axis=0) - second.mean(axis=0)) ** 2).sum() + (a * a).sum() + (b * b).sum() - 2 * overlap
    )


def squared_discrepancy(first: Array, second: Array) -> float:
    """The unbiased squared maximum mean discrepancy, with the cubic kernel."""

    def kernel(x: Array, y: Array) -> Array:
        return (x.astype(float) @ y.T / x.shape[1] + 1) ** 3

    within = sum(kernel(x, x)[~np.eye(len(x), dtype=bool)].mean() for x in (first, second))
    return float(within - 2 * kernel(first, second).mean())
