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
UNCOVERED_FRACTION = 0.35  # of the kept rays' weight; without it real, unfilled surfaces would go untaught
NOISE = 0.004  # the most relative range noise, so that smoothness does not mark a filling either
OTHER_ROBOT = 0.25  # the fraction of images that stand in for other mounting heights, rooms and sensors
STRETCH = 0.3  # the most, as a logarithm, that a scan is widened or narrowed
TILT = 0.01  # radians: the most that all beams are raised or lowered
DISTANT = 0.3  # of the farthest range: holes beyond it are put down to distance


class Batch(NamedTuple):
    filled: Tensor  # batch x rows x columns, metres: the encoder's input
    measured: Tensor  # batch x rows x columns, 1 / range; 0 where nothing returned
    weight: Tensor  # batch x rows x columns: of each ray in the mask's likelihood
    elevation: Tensor  # batch x rows, radians

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(x.to(device) for x in self))


class Batches:
    """Draws random batches from a set of range images."""

    def __init__(self, images: RangeImages) -> None:
        self.images = images
        self._holes = images.holes()
        _, drive, scans_in_drive = np.unique(images.source, return_inverse=True, return_counts=True)
        weight = scans_in_drive[drive] ** -0.7  # consecutive frames of a long drive repeat each other
        self._chance = weight / weight.sum()
        self._decoy_fraction = 1 - (1 - self._chance @ self._holes.mean(axis=2)) ** DONORS  # of each row

    def real(self, rng: np.random.Generator, count: int) -> Tensor:
        """Measured 1 / range for the discriminator, count x rows x columns."""
        return torch.from_numpy(to_inverse(self.images.range[self._choose(rng, count)]))

    def to_invert(self, rng: np.random.Generator, count: int) -> Batch:
        """Augmented scans for the encoder."""
        samples = [self._sample(rng) for _ in range(count)]
        parts = (np.stack(part).astype(np.float32) for part in zip(*samples, strict=True))
        return Batch(*map(torch.from_numpy, parts))

    def _choose(self, rng: np.random.Generator, count: int) -> Array:
        return rng.choice(len(self.images), count, p=self._chance)

    def _spliced(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Halves of two scans as 1 / range, and their ego mask, so that nothing is tied to one drive."""
        ego_mask = self.images.domain.ego_mask
        halves = [
            (self.images.range[scan], _stretch(rng, ego_mask.shape[1])) for scan in self._choose(rng, 2)
        ]
        measured = to_inverse(np.hstack([image[:, columns] for image, columns in halves]))
        return measured, np.hstack([ego_mask[:, columns] for _, columns in halves])

    def _decoy(self, rng: np.random.Generator) -> Array:
        """The holes of some other scans, each turned at random."""
        donors = self._holes[self._choose(rng, DONORS)]
        return np.any([np.roll(holes, rng.integers(holes.shape[1]), 1) for holes in donors], 0)

    def _sample(self, rng: np.random.Generator) -> list[Array]:
        """One entry of each member of a Batch."""
        domain = self.images.domain
        measured, ego_mask = self._spliced(rng)
        decoy = self._decoy(rng)
        fill = TRAINING_FILLS[rng.integers(len(TRAINING_FILLS))]
        filled = fill(measured * ~decoy)
        covered = np.maximum(self._decoy_fraction, 1e-3)[:, None]
        kept_weight = UNCOVERED_FRACTION + (1 - UNCOVERED_FRACTION) * decoy / covered
        weight = np.where(measured > 0, kept_weight, 1) * ~ego_mask

        scale = np.exp(rng.uniform(-0.15, 0.15))
        up = 1
        if rng.random() < OTHER_ROBOT:
            scale = np.exp(rng.uniform(np.log(0.12), np.log(2.5)))
            up = rng.choice([1, 1, 1, -1])  # -1 turns the ground into a ceiling
            # Holes for sky or distance do not carry over: that robot's raycaster and physics decide those.
            near_and_below = (filled * DISTANT * domain.farthest > 1) & (domain.elevation < 0)[:, None]
            weight *= (measured > 0) | near_and_below
            filled = _fewer_beams(filled, rng.choice([1, 2, 4]))
        filled = filled * (1 + rng.uniform(0, NOISE) * rng.standard_normal(filled.shape, np.float32))

        shift = rng.integers(measured.shape[1])
        mirror = rng.choice([-1, 1])
        elevation = up * domain.elevation[::up] + rng.uniform(-TILT, TILT)
        images = domain.to_metres(filled / scale), measured / scale, weight
        return [*(np.roll(x[::up, ::mirror], shift, 1) for x in images), elevation]


def _stretch(rng: np.random.Generator, columns: int) -> Array:
    """The columns of a scan that fill half an image."""
    taken = rng.uniform(0, columns) + np.exp(rng.uniform(-STRETCH, STRETCH)) * np.arange(columns // 2)
    return taken.astype(int) % columns


def _fewer_beams(image: Array, step: int) -> Array:
    """Interpolate between every `step`th row, as the live stage does for a sparse sensor."""
    kept = image[::step]
    position = np.arange(len(image)) / step
    above, below = (kept.take(position.astype(int) + k, axis=0, mode="clip") for k in (0, 1))
    return above + (position % 1)[:, None] * (below - above)
