"""How well a classifier tells small patches of two recordings apart. It needs scikit-learn."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.recordings.compare.pairing import Samples
from lidar_sim_ros.recordings.statistics import Image

PATCH = 8, 16  # beams x columns
MOST_PATCHES = 4000  # of a recording
FEWEST_PATCHES = 40
FEWEST_RETURNS = 0.25  # of a patch's pixels
QUANTILES = 0.1, 0.5, 0.9


@threadpool_limits.wrap(1)  # more threads gain little on so few patches, and lose much on a busy machine
def patch_accuracy(first: Samples, second: Samples, *, with_intensity: bool) -> float:
    """The balanced accuracy on places that the classifier has not seen, from 0 to 1; 0.5 is chance.

    It learns from half of each recording's places and is tested on the other half, and then the reverse.
    The result is NaN if there are too few places or patches.
    """
    halves = [[_patches(half.images, with_intensity) for half in side.halves()] for side in (first, second)]
    if any(len(patches) < FEWEST_PATCHES for side in halves for patches in side):
        return np.nan
    accuracies = []
    for learned, tested in ((0, 1), (1, 0)):
        examples = [side[learned] for side in halves]
        labels = np.repeat([0, 1], [len(x) for x in examples])
        classifier = HistGradientBoostingClassifier(max_iter=60, early_stopping=False, random_state=0)
        classifier.fit(
            np.concatenate(examples), labels, sample_weight=len(labels) / np.bincount(labels)[labels]
        )
        accuracies += [
            np.mean(classifier.predict(side[tested]) == label) for label, side in enumerate(halves)
        ]
    return float(np.mean(accuracies))


def _patches(images: list[Image], with_intensity: bool) -> Array:
    """Patches x features, from patches that lie outside the ego mask and show a surface."""
    if not images:
        return np.zeros((0, 0))
    shape = min(PATCH[0], len(images[0].range)), PATCH[1]
    stride = max(shape[0] // 2, 1), shape[1] // 2

    def cut(name: str) -> Array:
        stack = np.stack([getattr(image, name) for image in images])
        return sliding_window_view(stack, shape, (1, 2))[:, :: stride[0], :: stride[1]].reshape(-1, *shape)

    metres = cut("range")
    usable = np.flatnonzero(
        cut("counted").all(axis=(1, 2)) & ((metres > 0).mean(axis=(1, 2)) >= FEWEST_RETURNS)
    )
    chosen = np.random.default_rng(0).permutation(usable)[: MOST_PATCHES // 2]
    returned = metres[chosen] > 0
    metres = np.where(returned, metres[chosen], np.nan)
    features = [
        returned.mean(axis=(1, 2)),
        (returned[:, :, 1:] != returned[:, :, :-1]).mean(axis=(1, 2)),
        (returned != np.roll(returned, 1, 1)).mean(axis=(1, 2)),
        *_texture(metres),
    ]
    if with_intensity:
        # Scales differ by a rounding, such as KITTI's into a byte, that says nothing of realism.
        features += _texture(np.where(returned, cut("intensity")[chosen].round(), np.nan))
    return np.column_stack(features)


def _texture(values: Array) -> list[Array]:
    """Quantiles of each patch's values, and of the sizes of their first and second differences both ways."""
    differences = [np.abs(np.diff(values, order, axis)) for axis in (1, 2) for order in (1, 2)]
    features = []
    for image in (values, *differences):
        if image.shape[1]:
            ordered = np.sort(
                image.reshape(len(image), image.shape[1] * image.shape[2]), axis=1
            )  # NaN goes last
            last = np.maximum(np.isfinite(ordered).sum(axis=1) - 1, 0)
            features += [ordered[np.arange(len(ordered)), (last * q).astype(int)] for q in QUANTILES]
    return [np.nan_to_num(feature, nan=-1) for feature in features]
