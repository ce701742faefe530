"""Training batches.

The encoder must see hole-free images, and a filled hole gives itself away: a network that learns to spot
the filling drops nothing from a simulated scan, which has none. So each image also gets decoy holes, copied
from other views and filled alike, and the kept rays count in the likelihood mostly where a decoy covers
them. Being filled then says little about being dropped.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.raydrop import completion
from lidar_sim_ros.raydrop.holes import TRAINING_FILLS, Filled, nearest_pixel, smoothed_over_returns
from lidar_sim_ros.raydrop.learning import other_sensors
from lidar_sim_ros.raydrop.learning.views import View, Views
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.network.architecture import UPSAMPLING_FACTORS

DONORS = 2  # views whose holes make one decoy mask
UNCOVERED_FRACTION = 0.35  # of the kept rays' weight; without it real, unfilled surfaces would go untaught
FEW_DECOYS = 0.03  # in a row with a smaller fraction of decoys, they take less of the weight
NOISE = 0.004  # the most relative range noise, so that smoothness does not mark a filling either
TILT = 0.02  # radians: the most that all beams are raised or lowered
PLANAR = 0.03  # the fraction of images in which all rows are one beam
SHAPE_ONLY = 0.2  # the fraction of images without reflectance
WINDOWS = (1, 1), (1, 5), (3, 3), (3, 5), (3, 9), (3, 9), (5, 9)  # over which reflectance is smoothed
BLOCK_MEANS = 0.7  # the fraction of coarse scans that are means of blocks; a sparser sensor averages nothing


class Batch(NamedTuple):
    """Images are batch x rows x columns."""

    features: Tensor  # the encoder's input
    angles: list[Tensor]  # the generator's
    start: Tensor  # the logarithm of the filled range that the encoder sees
    inverse: Tensor  # the measured 1 / range; 0 where nothing returned
    reflectance: Tensor  # the measured one; 0 where it is unknown
    weight: Tensor  # of each ray in the mask's likelihood


class CoarseBatch(NamedTuple):
    """The arguments of `upsampled`, and the truth."""

    log_metres: Tensor
    returned: Tensor
    elevation: Tensor
    factor: int
    inverse: Tensor  # the measured 1 / range on the dense grid; 0 where nothing returned


class _Sample(NamedTuple):
    seen: Filled
    inverse: Array
    reflectance: Array
    weight: Array


class Batches:
    """Draws random batches.

    Args:
        real: Views of real scans.
        simulated: Views of simulated scans, which teach geometry but no drops; or None.
        model: Any model of the architecture and the domain that is being trained.
        variety: As in TrainingSettings.
    """

    def __init__(self, real: Views, simulated: Views | None, model: Model, *, variety: float) -> None:
        self.real = real
        self.simulated = simulated
        self._model = model
        self._variety = variety

    def to_invert(self, rng: np.random.Generator, rows: int, count: int) -> Batch:
        """Real scans with their holes filled, from which the encoder learns where the holes were."""
        return self._batch(
            [_with_decoys(rng, self.real.draw(rng, rows, 1 + DONORS), self._variety) for _ in range(count)]
        )

    def to_restore(self, rng: np.random.Generator, rows: int, count: int, simulated: float) -> Batch:
        """Scans with parts missing, from which the generator learns geometry. A fraction is `simulated`."""
        return self._batch([_thinned(rng, self._view(rng, rows, simulated)[0]) for _ in range(count)])

    def to_upsample(self, rng: np.random.Generator, rows: int, count: int, simulated: float) -> CoarseBatch:
        """Coarse copies of scans, for the upsampler. The arguments are those of `to_restore`."""
        factor = int(rng.choice(UPSAMPLING_FACTORS, p=(0.2, 0.8)))
        samples = []
        for _ in range(count):
            view, _ = self._view(rng, rows, simulated)
            inverse = other_sensors.rescaled(rng, view.inverse, 0)
            row, column = factor // 2 - rng.integers(2, size=2)
            coarse = inverse[row::factor, column::factor].copy()
            if rng.random() < BLOCK_MEANS:
                coarse = completion.coarser(inverse, factor)
            metres = self._model.domain.to_metres(completion.bilinear_upsampling(coarse, 1))
            samples.append((np.log(metres), coarse > 0, view.elevation.reshape(-1, factor).mean(1), inverse))
        parts = (torch.from_numpy(np.array(part, np.float32)) for part in zip(*samples, strict=True))
        log_metres, returned, elevation, dense = parts
        return CoarseBatch(log_metres, returned, elevation, factor, dense)

    def to_discriminate(self, rng: np.random.Generator, rows: int, count: int, simulated: float) -> Batch:
        """Scans whose only holes are drops. `weight` is 1 in a real scan and 0 in a simulated one.

        The sky, the vehicle and silent beams are filled in, so that the generator has no cause to drop them.
        """
        samples = []
        for _ in range(count):
            view, is_real = self._view(rng, rows, simulated)
            filled = nearest_pixel(view.inverse)
            kept = (view.inverse > 0) | ~view.surface | (not is_real)
            rank = nearest_pixel(view.rank) * kept
            weight = np.full_like(filled, is_real)
            samples.append(_Sample(Filled(filled, None, view.elevation), filled * kept, rank, weight))
        return self._batch(samples)

    def _view(self, rng: np.random.Generator, rows: int, simulated: float) -> tuple[View, bool]:
        """One view, and whether it is of a real scan."""
        views = self.simulated if self.simulated and rng.random() < simulated else self.real
        return views.draw(rng, rows)[0], views is self.real

    def _batch(self, samples: list[_Sample]) -> Batch:
        model = self._model

        def joined(arrays: list[Array]) -> Tensor:
            return torch.from_numpy(np.concatenate(arrays, dtype=np.float32))

        seen = [sample.seen for sample in samples]
        angles = [model.angle_features(scan.elevation, scan.inverse.shape[1]) for scan in seen]
        return Batch(
            features=joined([model.features(*scan) for scan in seen]),
            angles=[joined(list(level)) for level in zip(*angles, strict=True)],
            start=joined([np.log(model.domain.to_metres(scan.inverse))[None] for scan in seen]),
            inverse=joined([sample.inverse[None] for sample in samples]),
            reflectance=joined([sample.reflectance[None] for sample in samples]),
            weight=joined([sample.weight[None] for sample in samples]),
        )


def _with_decoys(rng: np.random.Generator, views: list[View], variety: float) -> _Sample:
    """The first view, with the holes of the others as decoys."""
    view, *donors = views
    view = other_sensors.weakened(rng, view, variety)
    decoy = np.any([donor.surface & (donor.inverse == 0) for donor in donors], 0)
    covered = decoy.mean(axis=1, keepdims=True)
    on_decoys = (1 - UNCOVERED_FRACTION) * np.minimum(covered / FEW_DECOYS, 1)
    kept_weight = 1 - on_decoys + on_decoys * decoy / np.maximum(covered, 1e-6)
    weight = np.where(view.inverse > 0, kept_weight, 1) * view.surface

    inverse = other_sensors.rescaled(rng, view.inverse, variety)
    reflectance = other_sensors.as_reflectance(rng, view.rank)
    elevation = view.elevation + np.float32(rng.uniform(-TILT, TILT))
    if rng.random() < PLANAR:
        beam = np.full(len(inverse), np.abs(elevation).argmin())
        inverse = inverse[beam]
        reflectance = reflectance[beam]
        elevation = elevation[beam]
        decoy = decoy[beam]
        weight = weight[beam] * (np.arange(len(beam)) == 0)[:, None]

    shown = (inverse > 0) & ~decoy
    filled = TRAINING_FILLS[rng.integers(len(TRAINING_FILLS))](inverse * shown)
    filled *= 1 + np.float32(rng.uniform(0, NOISE)) * rng.standard_normal(filled.shape, np.float32)
    smooth = None
    if reflectance.any() and rng.random() >= SHAPE_ONLY:
        smooth = smoothed_over_returns(
            other_sensors.disturbed(rng, reflectance, variety), shown, WINDOWS[rng.integers(len(WINDOWS))]
        )
    target = view.rank if smooth is None else reflectance
    return _Sample(Filled(filled, smooth, elevation), inverse, target * (inverse > 0), weight)


def _thinned(rng: np.random.Generator, view: View) -> _Sample:
    inverse = other_sensors.rescaled(rng, view.inverse, 0)
    corruption = list(completion.CORRUPTIONS.values())[rng.integers(len(completion.CORRUPTIONS))]
    kept = np.roll(corruption(inverse.shape), rng.integers(len(inverse)), 0)
    start = completion.bilinear_upsampling(inverse * kept, 1)
    return _Sample(Filled(start, None, view.elevation), inverse, view.rank, np.zeros_like(inverse))
