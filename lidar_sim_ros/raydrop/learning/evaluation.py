"""Scores a model on real scans, beside the baselines."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.memory import reuse_freed_memory
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.raydrop.holes import linear_in_column, linear_in_row, nearest_pixel, to_inverse
from lidar_sim_ros.raydrop.learning import completion, mask_scores, set_scores
from lidar_sim_ros.raydrop.learning.images import RangeImages
from lidar_sim_ros.raydrop.learning.mask_scores import Predictor, live_predictor, mask_nll, predict
from lidar_sim_ros.raydrop.learning.point_features import feature_network
from lidar_sim_ros.raydrop.learning.process_group import ProcessGroup
from lidar_sim_ros.raydrop.learning.samples import generated_scans
from lidar_sim_ros.raydrop.learning.training import split
from lidar_sim_ros.raydrop.learning.unet import train_unet
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.options import EvaluationSettings
from lidar_sim_ros.raydrop.stage import RayDrop
from lidar_sim_ros.raydrop.tuning import Inversion, pivotal_tuning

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
        test: Scans that its training never saw.
        train: Scans that the baselines learn from.
        settings: How large each part is.
        track: Wraps each long loop, with a label, to show progress.
    """

    def __init__(
        self, model: Model, test: RangeImages, train: RangeImages, settings: EvaluationSettings, track: Track
    ) -> None:
        if test.range.shape[1:] != train.range.shape[1:]:
            raise InputError(
                f"the test images are {test.range.shape[1:]}, but the training images {train.range.shape[1:]}"
            )
        reuse_freed_memory()
        self.model = model
        self.test = test
        self.train = train
        self.settings = settings
        self.track = track
        self.features = feature_network(settings.features)

    def tables(self, others: dict[str, Model]) -> Iterator[Table]:
        """The quickest first. A part that is given no steps or scans is left out."""
        yield self.masks(others)
        yield self.clustering()
        if self.settings.samples > 1:
            yield self.generation()
        if self.settings.tuned_scans:
            few = _evenly_spaced(self.test, self.settings.tuned_scans)
            yield self.tuned_masks(few)
            yield self.completion(few)

    def masks(self, others: dict[str, Model]) -> Table:
        """How well the baselines, the `others` and the model foretell real drops."""
        predictors = self._baselines()
        for name, model in (others | {"Ours, live inversion": self.model}).items():
            predictors[name] = live_predictor(model, self.test)
        return Table(
            f"Drop masks of {len(self.test)} scans, outside the ego mask",
            ["Predictor", "NLL, nearest fill", "Row fill", "Unseen fill", "Calibration error", "Decoy rise"],
            [(name, *self._mask_scores(predictor)) for name, predictor in predictors.items()],
        )

    def _baselines(self) -> dict[str, Predictor]:
        dropped = self.train.range == 0
        overall_rate = dropped[:, ~self.test.domain.ego_mask].mean()
        pixel_rates = (dropped.sum(axis=0) + 0.5) / (len(dropped) + 1)
        baselines: dict[str, Predictor] = {
            "Global frequency": lambda inverse: np.full(inverse.shape, overall_rate),
            "Per-pixel frequency": lambda _: pixel_rates,
            "CARLA's rule": carla_rule,
        }
        if steps := self.settings.unet_steps:
            hold_out = self.model.notes.get("hold_out", "")
            if not set(hold_out.split(",")) <= set(self.train.source):  # the model was trained on other data
                hold_out = ""
            training, held_out = split(self.train, hold_out)
            baselines[f"Supervised U-Net, {steps} steps"] = train_unet(
                training,
                held_out,
                steps=steps,
                group=ProcessGroup(self.settings.device),
                track=lambda work: self.track(work, "U-Net"),
            )
        return baselines

    def _mask_scores(self, predictor: Predictor) -> list[float]:
        """The NLL for each fill, then the worst calibration error and the worst decoy rise."""
        test = self.test
        maps = {fill: predict(predictor, test.range, fill) for fill in FILLS}
        calibration = max(mask_scores.calibration_error(x, test) for x in maps.values())
        rise = max(mask_scores.decoy_rise(predictor, test, fill, x) for fill, x in maps.items())
        return [*(mask_nll(x, test) for x in maps.values()), calibration, rise]

    def clustering(self) -> Table:
        """Whether sampled drops come in runs as real ones do."""
        test = self.test
        ray_drop = RayDrop(self.model)
        sensor = test.sensor()
        filled = (test.domain.to_metres(nearest_pixel(to_inverse(image))) for image in test.range)
        sampled = np.stack([ray_drop.sample(image, sensor, seed) for seed, image in enumerate(filled)])
        where = mask_scores.lower_rows(test)
        rows = []
        for name, masks in (("Real", test.range == 0), ("Sampled", sampled)):
            paired = mask_scores.paired_fraction(masks & np.roll(masks, 1, 2), masks, where)
            rows.append((name, masks[:, where].mean(), paired))
        return Table(
            "Masks below the top quarter of the rows",
            ["Masks", "Drop rate", "With a dropped left neighbour"],
            rows,
        )

    def generation(self) -> Table:
        """How far generated scans are from the test scans, beside real and noisy ones."""
        count = min(self.settings.samples, len(self.test), len(self.train))
        sets = self._sets_to_compare(count)
        reference = self._describe(_evenly_spaced(self.test, count).range)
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

    def _sets_to_compare(self, count: int) -> dict[str, Array]:
        real = _evenly_spaced(self.train, count).range
        generated = generated_scans(self.model, count)
        if generated.shape != real.shape:
            raise InputError(f"the model generates images of {generated.shape[1:]}, not {real.shape[1:]}")
        sets = {
            "Real training scans": real,
            "Generated": generated,
            "Generated, measurement model off": generated_scans(self.model, count, measured=False),
        }
        rng = np.random.default_rng(0)
        for metres in NOISES:
            noise = rng.normal(0, metres, real.shape) * (real > 0)
            sets[f"Real, with {metres} m of noise"] = np.abs(real + noise)
        return sets

    def _describe(self, scans: Array) -> _ScanSet:
        scans = scans * ~self.test.domain.ego_mask
        clouds = self._clouds(scans)
        features = np.array([self.features(cloud) for cloud in clouds])
        return _ScanSet(scans, clouds, clouds[:, : self.settings.points], features)

    def tuned_masks(self, few: RangeImages) -> Table:
        """Pivotal tuning's maps against the live ones."""
        unmasked = ~few.domain.ego_mask
        tuned = [
            self._tune(to_inverse(image) * unmasked, few.domain.elevation).drop_probability
            for image in self.track(few.range, "Tuning")
        ]
        live = predict(live_predictor(self.model, few), few.range, nearest_pixel)
        maps = {"Pivotal tuning": np.stack(tuned), "Live inversion": live}
        rows = [(name, mask_nll(x, few), mask_scores.calibration_error(x, few)) for name, x in maps.items()]
        return Table(
            f"Drop masks of {len(few)} of the scans", ["Inversion", "NLL", "Calibration error"], rows
        )

    def completion(self, few: RangeImages) -> Table:
        """The range errors of upsampling and restoration."""
        errors: dict[str, list] = {}

        def score(task: str, truth: Array, where: Array, known: Array) -> None:
            factor = len(truth) // len(known)
            elevation = few.domain.elevation.reshape(-1, factor).mean(axis=1)
            generated = self._tune(known, elevation, factor).range
            anchored = completion.anchored(generated, known)
            bilinear = few.domain.to_metres(completion.interpolated(known, factor))
            row: list[float] = []
            for estimate in (generated, anchored, bilinear):
                row += completion.range_errors(estimate.clip(max=few.domain.farthest), truth, where)
            errors.setdefault(task, []).append(row)

        for truth in self.track(few.range, "Completion"):
            inverse = to_inverse(truth)
            for factor in (2, 4):
                if len(truth) % (factor * self.model.architecture.stride) == 0:
                    score(f"Upsampling {factor}x", truth, truth > 0, completion.coarser(inverse, factor))
            for task, name in (("1 row in 8", "rows"), ("10% of points", "points")):
                left = inverse * completion.CORRUPTIONS[name](inverse.shape)
                score(f"Restoring from {task}", truth, (truth > 0) & (left == 0), left)
        return Table(
            f"Mean range error on {len(few)} of the scans",
            ["Task", "Generator, m", "Relative", "Anchored, m", "Relative", "Bilinear, m", "Relative"],
            [(task, *np.mean(rows, axis=0)) for task, rows in errors.items()],
        )

    def _tune(self, inverse: Array, elevation: Array, factor: int = 1) -> Inversion:
        return pivotal_tuning(self.model, inverse, elevation, factor=factor, settings=self.settings)

    def _clouds(self, scans: Array) -> Array:
        """2,048 points of each scan in the unit ball, ordered so that any first few are evenly spread."""
        directions = self.test.directions()
        farthest = self.test.domain.farthest
        clouds = (
            (directions * (scan.clip(max=farthest) / farthest)[..., None]).reshape(-1, 3) for scan in scans
        )
        return np.stack([set_scores.farthest_points(cloud.astype(np.float32), 2048) for cloud in clouds])


def carla_rule(inverse: Array) -> Array:
    """CARLA's defaults: 45% are dropped blindly, and more where exp(-0.004 range) is under 0.8."""
    intensity = np.exp(-0.004 / np.maximum(inverse, 1e-4))
    return 1 - 0.55 * np.where(intensity > 0.8, 1, 0.6 + 0.5 * intensity)


def _evenly_spaced(images: RangeImages, count: int) -> RangeImages:
    return images.select(np.unique(((np.arange(count) + 0.5) * len(images) / count).astype(int)))
