"""Training batches.

The encoder must see hole-free images, and a filled hole gives itself away: a network that learns to spot
the filling drops nothing from a simulated scan, which has none. So each image also gets decoy holes, copied
from other scans and filled alike, and the kept rays count in the likelihood mostly where a decoy covers
them. Being filled then says little about being dropped.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.raydrop.holes import TRAINING_FILLS, to_inverse
from lidar_sim_ros.raydrop.learning.images import RangeImages

DONORS = 2  # scans whose holes make one decoy mask
UNCOVERED_SHARE = 0.35  # of the kept rays' weight; without it real, unfilled surfaces would go untaught
NOISE = 0.004  # the most relative range noise, so that smoothness does not mark a filling either
OTHER_ROBOT = 0.25  # the share of images that stand in for other mounting heights, rooms and sensors
STRETCH = 0.3  # the most, as a logarithm, that a scan is widened or narrowed
TILT = 0.01  # radians: the most that all beams are raised or lowered
DISTANT = 0.3  # of the farthest range: holes beyond it are put down to distance


class Batch(NamedTuple):
    filled: Tensor  # batch x rows x columns, metres: the encoder's input
    measured: Tensor  # 1 / range; 0 where nothing returned
    weight: Tensor  # of each ray in the mask's likelihood
    elevation: Tensor  # batch x rows


class Batches:
    def __init__(self, images: RangeImages) -> None:
        self.images, self.holes = images, images.holes()
        _, source, scans = np.unique(images.source, return_inverse=True, return_counts=True)
        weight = scans[source] ** -0.7  # consecutive frames of a long drive repeat each other
        self.chance = weight / weight.sum()
        self.covered = 1 - (1 - self.chance @ self.holes.mean(axis=2)) ** DONORS  # by a decoy, for each row

    def _choose(self, rng: np.random.Generator, count: int) -> Array:
        return rng.choice(len(self.images), count, p=self.chance)

    def real(self, rng: np.random.Generator, count: int) -> Tensor:
        """Measured 1 / range for the discriminator."""
        return torch.from_numpy(to_inverse(self.images.range[self._choose(rng, count)]))

    def to_invert(self, rng: np.random.Generator, count: int) -> Batch:
        samples = [self._sample(rng) for _ in range(count)]
        return Batch(
            *(torch.from_numpy(np.stack(part).astype(np.float32)) for part in zip(*samples, strict=True))
        )

    def _sample(self, rng: np.random.Generator) -> list[Array]:
        domain, columns = self.images.domain, self.holes.shape[2]
        # Two scans spliced, stretched, turned and mirrored: nothing is tied to one drive or to the vehicle.
        pieces = [(self.images.range[scan], _stretch(rng, columns)) for scan in self._choose(rng, 2)]
        measured = to_inverse(np.hstack([image[:, taken] for image, taken in pieces]))
        shadow = np.hstack([domain.shadow[:, taken] for _, taken in pieces])
        decoy = np.any(
            [np.roll(holes, rng.integers(columns), 1) for holes in self.holes[self._choose(rng, DONORS)]], 0
        )
        filled = TRAINING_FILLS[rng.integers(len(TRAINING_FILLS))](measured * ~decoy)
        kept = UNCOVERED_SHARE + (1 - UNCOVERED_SHARE) * decoy / np.maximum(self.covered, 1e-3)[:, None]
        weight = np.where(measured > 0, kept, 1) * ~shadow

        scale, up = np.exp(rng.uniform(-0.15, 0.15)), 1
        if rng.random() < OTHER_ROBOT:
            scale, up = (
                np.exp(rng.uniform(np.log(0.12), np.log(2.5))),
                rng.choice([1, 1, 1, -1]),
            )  # -1: a ceiling
            # Such a robot's clean scan says itself where the sky is, and its physics what is too far.
            weight *= (measured > 0) | (
                (filled * DISTANT * domain.farthest > 1) & (domain.elevation < 0)[:, None]
            )
            filled = _fewer_beams(filled, rng.choice([1, 2, 4]))
        filled = filled * (1 + rng.uniform(0, NOISE) * rng.standard_normal(filled.shape, np.float32))
        images = domain.to_metres(filled / scale), measured / scale, weight
        shift, mirror = rng.integers(columns), rng.choice([-1, 1])
        elevation = up * domain.elevation[::up] + rng.uniform(-TILT, TILT)
        return [*(np.roll(x[::up, ::mirror], shift, 1) for x in images), elevation]


def _stretch(rng: np.random.Generator, columns: int) -> Array:
    """The columns of a scan that fill half an image."""
    taken = rng.uniform(0, columns) + np.exp(rng.uniform(-STRETCH, STRETCH)) * np.arange(columns // 2)
    return taken.astype(int) % columns


def _fewer_beams(image: Array, step: int) -> Array:
    """Interpolate between every `step`th row, as the canvas does for a sparse sensor."""
    kept, position = image[::step], np.arange(len(image)) / step
    above, below = (kept.take(position.astype(int) + k, axis=0, mode="clip") for k in (0, 1))
    return above + (position % 1)[:, None] * (below - above)
