"""Scores a model on real scans, beside the baselines."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.memory import reuse_freed_memory
from lidar_sim_ros.io.recording.range_images import RangeImages
from lidar_sim_ros.raydrop import completion
from lidar_sim_ros.raydrop.draws import neighbour_correlation, runs_of_uniforms
from lidar_sim_ros.raydrop.holes import linear_in_column, linear_in_row, nearest_pixel, to_inverse
from lidar_sim_ros.raydrop.learning import set_scores
from lidar_sim_ros.raydrop.learning.mask_scores import ScoredScans, by_drive
from lidar_sim_ros.raydrop.learning.point_features import feature_network
from lidar_sim_ros.raydrop.learning.samples import generated_scans
from lidar_sim_ros.raydrop.learning.unet import train_unet
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.options import EvaluationSettings, TrainingSettings
from lidar_sim_ros.raydrop.range_image import COLUMNS
from lidar_sim_ros.raydrop.real_scans import Predictor, filled_scans, live_predictor
from lidar_sim_ros.raydrop.tuning import completed, pivotal_tuning

Track = Callable[[Iterable, str], Iterable]  # shows progress through some work
FILLS = nearest_pixel, linear_in_row, linear_in_column
NOISES = 0.5, 2.0  # metres, to check that the feature distances rise


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[tuple]


class _ScanSet(NamedTuple):
    """A set of scans in the forms that the generation scores compare."""

    scans: Array  # scans x rows x columns, metres
    clouds: Array  # scans x 2,048 x 3, in the unit ball
    small_clouds: Array  # their first few points
    features: Array  # scans x features


class Evaluation:
    """Makes the tables of `lidar-sim raydrop eval`.

    Args:
        model: The model to score.
        test: Scans that its training never saw, sensor by sensor.
        train: Scans that the baselines learn from, likewise.
        settings: How large each part is.
        track: Wraps each long loop, with a label, to show progress.
    """

    def __init__(
        self,
        model: Model,
        test: list[RangeImages],
        train: list[RangeImages],
        settings: EvaluationSettings,
        track: Track,
    ) -> None:
        reuse_freed_memory()
        self.model = model
        self.sensors = [ScoredScans(images) for images in test]
        # The tables that need one sensor take the one with the most scans.
        self.scored = max(self.sensors, key=lambda scans: len(scans.images))
        self.test = self.scored.images
        self.all_training = train
        alike = [images for images in train if images.elevation.shape == self.test.elevation.shape]
        self.train = max(alike, key=len).with_columns(COLUMNS) if alike else None
        self.settings = settings
        self.track = track
        self.features = feature_network(settings.features)
        self.farthest = float(self.test.range.max())

    def tables(self, others: dict[str, Model]) -> Iterator[Table]:
        """The quickest first. A part that is given no steps or scans is left out."""
        predictors = self._baselines()
        for name, model in (others | {"Ours, live inversion": self.model}).items():
            predictors[name] = live_predictor(model)
        if len(self.sensors) > 1:
            yield self.by_drive(predictors)
            return
        yield self.masks(predictors)
        yield self.clustering()
        if self.settings.samples > 1 and self.train:
            yield self.generation(self.train)
        if self.settings.tuned_scans:
            few = self.test.evenly_spaced(self.settings.tuned_scans)
            yield self.tuned_masks(ScoredScans(few))
            yield self.completion(few)

    def masks(self, predictors: dict[str, Predictor]) -> Table:
        """How well each predictor foretells real drops."""
        constant = self.scored.constant_nll()
        return Table(
            f"Drop masks of {len(self.test)} scans; the best constant's NLL is {constant:.4f}",
            ["Predictor", "NLL", "Row fill", "Unseen fill", "Shape only", "Calibration error", "Decoy rise"],
            [(name, *self._mask_scores(predictor)) for name, predictor in predictors.items()],
        )

    def by_drive(self, predictors: dict[str, Predictor]) -> Table:
        """The same for several sensors, whose drop rates differ too much for one NLL."""
        rows = []
        for images in by_drive([scans.images for scans in self.sensors]):
            scans = ScoredScans(images)
            maps = [scans.predict(predictor) for predictor in predictors.values()]
            maps.append(scans.predict(live_predictor(self.model), with_reflectance=False))
            rows.append((images.drive[0], *(scans.nll(x) / max(scans.constant_nll(), 1e-9) for x in maps)))
        rows.append(("Mean", *np.mean([row[1:] for row in rows], axis=0)))
        return Table(
            "NLL over that of the drive's best constant", ["Drive", *predictors, "Ours, shape only"], rows
        )

    def _baselines(self) -> dict[str, Predictor]:
        training = [ScoredScans(images) for images in self.all_training]
        overall_rate = np.concatenate([scans.dropped[scans.where] for scans in training]).mean()
        baselines: dict[str, Predictor] = {
            "Global frequency": lambda scan: np.full(scan.inverse.shape, overall_rate)
        }
        if self.train and len(self.sensors) == 1:
            own = ScoredScans(self.train)
            pixel_rates = ((own.dropped & own.where).sum(axis=0) + 0.5) / (own.where.sum(axis=0) + 1)
            baselines["Per-pixel frequency"] = lambda _: pixel_rates
        baselines["CARLA's rule"] = lambda scan: carla_rule(scan.inverse)
        if steps := self.settings.unet_steps:
            hold_out = self.model.notes.get("hold_out", "")
            drives = {name for images in self.all_training for name in images.drive}
            if not set(hold_out.split(",")) <= drives:  # the model was trained on other data
                hold_out = ""
            variety = float(self.model.notes.get("variety", TrainingSettings().variety))
            run = TrainingSettings(
                steps=steps,
                hold_out=hold_out,
                variety=variety,
                seed=self.settings.seed,
                device=self.settings.device,
            )
            unet = train_unet(self.all_training, run, lambda work: self.track(work, "U-Net"))
            baselines[f"Supervised U-Net, {steps} steps"] = unet
        return baselines

    def _mask_scores(self, predictor: Predictor) -> list[float]:
        """The NLL for each fill and without reflectance; the worst calibration error and decoy rise."""
        scored = self.scored
        maps = {fill: scored.predict(predictor, fill) for fill in FILLS}
        shape_only = scored.predict(predictor, with_reflectance=False)
        calibration = max(map(scored.calibration_error, maps.values()))
        rise = max(scored.decoy_rise(predictor, fill, x) for fill, x in maps.items())
        return [*map(scored.nll, (*maps.values(), shape_only)), calibration, rise]

    def clustering(self) -> Table:
        """Whether sampled drops come in runs as real ones do."""
        scored = self.scored
        probability = scored.predict(live_predictor(self.model))
        correlation = neighbour_correlation(self.test.directions().reshape(-1, 3), self.model.run_length)
        draws = [runs_of_uniforms(np.uint64(seed << 40), correlation) for seed in range(len(probability))]
        sampled = np.reshape(draws, probability.shape) < probability
        rows = [
            (name, masks[scored.where].mean(), scored.paired_fraction(masks & np.roll(masks, 1, 2), masks))
            for name, masks in (("Real", scored.dropped), ("Sampled", sampled))
        ]
        return Table("Real and sampled masks", ["Masks", "Drop rate", "With a dropped left neighbour"], rows)

    def generation(self, train: RangeImages) -> Table:
        """How far generated scans are from the test scans, beside real and noisy ones."""
        count = min(self.settings.samples, len(self.test), len(train))
        sets = self._sets_to_compare(train, count)
        reference = self._describe(self.test.evenly_spaced(count).range)
        among_references = set_scores.earth_movers(reference.small_clouds)
        rows = []
        for name, scans in self.track(sets.items(), "Generation"):
            ours = self._describe(scans)
            between = set_scores.earth_movers(ours.small_clouds, reference.small_clouds)
            among_ours = set_scores.earth_movers(ours.small_clouds)
            scores = (
                set_scores.sliced_wasserstein(ours.scans, reference.scans, np.random.default_rng(0)),
                set_scores.occupancy_divergence(ours.clouds, reference.clouds),
                *set_scores.matching_scores(between, among_ours, among_references),
                set_scores.frechet_distance(ours.features, reference.features),
                set_scores.squared_discrepancy(ours.features, reference.features),
            )
            rows.append((name, *scores))
        title = f"{count} scans a set, {self.settings.features} features; not comparable with the paper's"
        return Table(title, ["Set", "SWD", "JSD", "COV", "MMD", "1-NNA", "FPD", "Squared MMD"], rows)

    def _sets_to_compare(self, train: RangeImages, count: int) -> dict[str, Array]:
        real = train.evenly_spaced(count).range
        generated = generated_scans(self.model, self.test.elevation, count)
        sets = {
            "Real training scans": real,
            "Generated": generated,
            "Generated, measurement model off": generated_scans(
                self.model, self.test.elevation, count, measured=False
            ),
        }
        rng = np.random.default_rng(0)
        for metres in NOISES:
            noise = rng.normal(0, metres, real.shape) * (real > 0)
            sets[f"Real, with {metres} m of noise"] = np.abs(real + noise)
        return sets

    def _describe(self, scans: Array) -> _ScanSet:
        if self.test.ego_mask is not None:
            scans = scans * ~self.test.ego_mask
        clouds = self._clouds(scans)
        features = np.array([self.features(cloud) for cloud in clouds])
        return _ScanSet(scans, clouds, clouds[:, : self.settings.points], features)

    def tuned_masks(self, few: ScoredScans) -> Table:
        """Pivotal tuning's maps against the live ones."""
        pairs = list(zip(filled_scans(few.images), few.images.range, strict=True))
        tuned = [
            expit(pivotal_tuning(self.model, scan, to_inverse(metres), self.settings).drop_logit)
            for scan, metres in self.track(pairs, "Tuning")
        ]
        maps = {"Pivotal tuning": np.stack(tuned), "Live inversion": few.predict(live_predictor(self.model))}
        rows = [(name, few.nll(x), few.calibration_error(x)) for name, x in maps.items()]
        return Table(
            f"Drop masks of {len(pairs)} of the scans", ["Inversion", "NLL", "Calibration error"], rows
        )

    def completion(self, few: RangeImages) -> Table:
        """The range errors of upsampling and restoration."""
        errors: dict[str, list] = {}

        def score(task: str, truth: Array, where: Array, known: Array) -> None:
            factor = len(truth) // len(known)
            elevation = few.elevation.reshape(-1, factor).mean(axis=1)
            ours = completed(self.model, known, elevation, factor, self.settings).range
            bilinear = 1 / completion.interpolated(known, factor).clip(1 / self.farthest)
            row: list[float] = []
            for estimate in (ours, bilinear):
                row += completion.range_errors(estimate.clip(max=self.farthest), truth, where)
            errors.setdefault(task, []).append(row)

        for truth in self.track(few.range, "Completion"):
            inverse = to_inverse(truth)
            for factor in (2, 4):
                if len(truth) % factor == 0:
                    score(f"Upsampling {factor}x", truth, truth > 0, completion.coarser(inverse, factor))
            for task, name in (("1 row in 8", "rows"), ("10% of points", "points")):
                if len(truth) >= 16:
                    left = inverse * completion.CORRUPTIONS[name](inverse.shape)
                    score(f"Restoring from {task}", truth, (truth > 0) & (left == 0), left)
        return Table(
            f"Mean range error on {len(few)} of the scans",
            ["Task", "Ours, m", "Relative", "Bilinear, m", "Relative"],
            [(task, *np.mean(rows, axis=0)) for task, rows in errors.items()],
        )

    def _clouds(self, scans: Array) -> Array:
        """2,048 points of each scan in the unit ball, ordered so that any first few are evenly spread."""
        directions = self.test.directions()
        farthest = self.farthest
        clouds = (
            (directions * (scan.clip(max=farthest) / farthest)[..., None]).reshape(-1, 3) for scan in scans
        )
        return np.stack([set_scores.farthest_points(cloud.astype(np.float32), 2048) for cloud in clouds])


def carla_rule(inverse: Array) -> Array:
    """CARLA's defaults: 45% are dropped blindly, and more where exp(-0.004 range) is under 0.8."""
    intensity = np.exp(-0.004 / np.maximum(inverse, 1e-4))
    return 1 - 0.55 * np.where(intensity > 0.8, 1, 0.6 + 0.5 * intensity)
