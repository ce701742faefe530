"""How well drop probabilities foretell real masks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, logit

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.io.recording.hole_causes import scored_pixels, surface_pixels
from lidar_sim_ros.io.recording.range_images import RangeImages
from lidar_sim_ros.raydrop.holes import Fill, nearest_pixel
from lidar_sim_ros.raydrop.range_image import COLUMNS
from lidar_sim_ros.raydrop.real_scans import Predictor, best_constant_nll, filled_scans

CALIBRATION_PRIOR = 0.05  # nats: what one place must gain to move the slope or the offset by 1
MOST_DRIVES = 100
SCANS_OF_A_DRIVE = 4
SCANS_FOR_LASERS = 150
LASER_PRIOR = 100  # the evidence that moves a laser's offset halfway, in drops


class ScoredScans:
    """One sensor's real scans, and the pixels of them that count.

    Args:
        images: The scans, at any width.
        drops_only: Also leave out the holes that an unstated vehicle, a dead laser or the minimum range may
            explain, as training does.
    """

    def __init__(self, images: RangeImages, *, drops_only: bool = False) -> None:
        self.images = images.with_columns(COLUMNS)
        self.where = (surface_pixels if drops_only else scored_pixels)(self.images)
        self.dropped = self.images.range == 0

    def predict(
        self, predictor: Predictor, fill: Fill = nearest_pixel, *, with_reflectance: bool = True
    ) -> Array:
        """Each pixel's drop probability, from a predictor that sees the scans with their holes filled."""
        scans = filled_scans(self.images, fill=fill, with_reflectance=with_reflectance)
        return np.stack([predictor(scan) for scan in scans])

    def nll(self, probability: Array) -> float:
        """Negative log-likelihood of the real masks, in nats a ray."""
        likelihood = np.where(self.dropped, probability, 1 - probability)[self.where]
        return float(-np.log(likelihood.clip(1e-7)).mean(dtype=np.float64))

    def constant_nll(self) -> float:
        """That of the best constant, which knows these scans' own drop rate."""
        return best_constant_nll(self.dropped[self.where])

    def calibration_error(self, probability: Array, bins: int = 15) -> float:
        """The mean gap between predicted and real drop rates, over equal bins of the prediction."""
        predicted = probability[self.where]
        errors = predicted - self.dropped[self.where]
        gaps = np.bincount(np.minimum(predicted * bins, bins - 1).astype(int), errors)
        return float(np.abs(gaps).sum() / len(errors))

    def decoy_rise(self, predictor: Predictor, fill: Fill, probability: Array) -> float:
        """How far the prediction rises above `probability` on kept rays that are punched out and filled."""
        decoy = np.roll(self.dropped & self.where, (1, COLUMNS // 4), (0, 2)) & ~self.dropped & self.where
        punched = filled_scans(replace(self.images, range=self.images.range * ~decoy), fill=fill)
        rise = np.stack([predictor(scan) for scan in punched]) - probability
        return float(rise[decoy].sum() / max(1, decoy.sum()))

    def paired_fraction(self, both: Array, one: Array) -> float:
        """The fraction of dropped rays whose left neighbour is dropped, from masks or from probabilities."""
        where = self.where & np.roll(self.where, 1, 2)
        return float(both[where].sum(dtype=np.float64) / max(one[where].sum(dtype=np.float64), 1e-9))

    def run_length(self, probability: Array) -> float:
        """The run length in radians at which neighbouring rays drop together as real ones do."""
        left = np.roll(probability, 1, 2)
        real = self.paired_fraction(self.dropped & np.roll(self.dropped, 1, 2), self.dropped)
        if_independent = self.paired_fraction(probability * left, probability)
        if_same_draw = self.paired_fraction(np.minimum(probability, left), probability)
        correlation = np.clip((real - if_independent) / max(if_same_draw - if_independent, 1e-9), 1e-6, 0.95)
        return float(2 * np.pi / COLUMNS / -np.log(correlation))


def by_drive(sensors: Sequence[RangeImages]) -> list[RangeImages]:
    return [images.select(images.drive == name) for images in sensors for name in np.unique(images.drive)]


def fit_calibration(predictor: Predictor, held_out: Sequence[ScoredScans]) -> tuple[float, float]:
    """Slope and offset for the drop logit.

    A network grows too sure of itself on few scans; two numbers fitted on other places undo that. Each entry
    of `held_out` counts the same, and few of them move the numbers little.
    """
    x, dropped, weight = _pooled(predictor, held_out, np.ones(len(held_out)))
    pivot = np.average(x, weights=weight * expit(x))  # around it, the slope leaves the drop rate alone

    def loss(line: Array) -> tuple[float, Array]:
        z = x + line[0] * (x - pivot) + line[1]
        error = weight * (expit(z) - dropped)
        value = weight @ (np.logaddexp(0, z) - dropped * z) + CALIBRATION_PRIOR * line @ line
        return value, np.array([error @ (x - pivot), error.sum()]) + 2 * CALIBRATION_PRIOR * line

    steeper, offset = minimize(loss, [0, 0], jac=True, bounds=[(-0.5, 0.5), (-1, 1)]).x.tolist()
    return 1 + steeper, float(offset - steeper * pivot)


def fit_common_offset(predictor: Predictor, drives: Sequence[ScoredScans]) -> float:
    """What a model of several sensors must add to its drop logit to suit them all.

    Units differ tenfold in their drop rates, so the few that are held out cannot tell it. Each drive's loss
    counts against its best constant's, or the units that drop most would decide alone.
    """
    x, dropped, weight = _pooled(predictor, drives, [1 / (scans.constant_nll() + 0.01) for scans in drives])

    def loss(offset: float) -> float:
        return float(weight @ (np.logaddexp(0, x + offset) - dropped * (x + offset)))

    return float(minimize_scalar(loss, bounds=(-2, 2)).x)


def _pooled(
    predictor: Predictor, drives: Sequence[ScoredScans], weights: Iterable[float]
) -> tuple[Array, Array, Array]:
    """All scored rays' drop logits, whether they were dropped, and their parts of their drives' weights."""
    logits = [logit(scans.predict(predictor)[scans.where].clip(1e-6, 1 - 1e-6)) for scans in drives]
    dropped = [scans.dropped[scans.where] for scans in drives]
    parts = [np.full(len(rays), weight / len(rays)) for rays, weight in zip(logits, weights, strict=True)]
    return np.concatenate(logits).astype(float), np.concatenate(dropped), np.concatenate(parts)


def drive_samples(sensors: Sequence[RangeImages]) -> list[ScoredScans]:
    """A few scans of each drive, with only their drops scored."""
    drives = by_drive(sensors)[:MOST_DRIVES]
    samples = (ScoredScans(drive.evenly_spaced(SCANS_OF_A_DRIVE), drops_only=True) for drive in drives)
    return [scans for scans in samples if scans.where.any()]


def scans_for_lasers(sensors: Sequence[RangeImages]) -> ScoredScans | None:
    """What `fit_laser_offsets` takes; None for several sensors, which have no lasers in common."""
    if len(sensors) > 1:
        return None
    return ScoredScans(sensors[0].evenly_spaced(SCANS_FOR_LASERS), drops_only=True)


def fit_laser_offsets(predictor: Predictor, scans: ScoredScans) -> Array:
    """What each row must add to the drop logit: some lasers are weaker than others. Their mean is zero.

    Training tilts and crops its images, so the network itself cannot learn that.
    """
    logits = logit(scans.predict(predictor).clip(1e-6, 1 - 1e-6))
    offsets = np.zeros(logits.shape[1])
    for _ in range(4):  # Newton's method
        probability = expit(logits + offsets[:, None])
        error = ((probability - scans.dropped) * scans.where).sum(axis=(0, 2)) + LASER_PRIOR * offsets
        curvature = (probability * (1 - probability) * scans.where).sum(axis=(0, 2)) + LASER_PRIOR
        offsets -= (error / curvature).clip(-1, 1)
    return (offsets - np.average(offsets, weights=curvature)).astype(np.float32)


def fit_run_length(predictor: Predictor, drives: Sequence[ScoredScans]) -> float:
    """The mean of the drives' run lengths in radians. Each counts by the drops in one of its scans."""
    lengths = [scans.run_length(scans.predict(predictor)) for scans in drives]
    drops = [(scans.dropped & scans.where).sum() / len(scans.images) + 1e-9 for scans in drives]
    return float(np.average(lengths, weights=drops))
