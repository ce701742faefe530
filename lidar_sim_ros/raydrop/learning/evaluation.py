"""Scores a model on real scans, beside the baselines."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.raydrop.holes import linear_in_column, linear_in_row, nearest_pixel, to_inverse
from lidar_sim_ros.raydrop.learning import completion, mask_scores, set_scores
from lidar_sim_ros.raydrop.learning.images import RangeImages
from lidar_sim_ros.raydrop.learning.mask_scores import Predictor, live_predictor, mask_nll, predict
from lidar_sim_ros.raydrop.learning.point_features import feature_network
from lidar_sim_ros.raydrop.learning.samples import generated_scans
from lidar_sim_ros.raydrop.learning.team import Team
from lidar_sim_ros.raydrop.learning.training import split
from lidar_sim_ros.raydrop.learning.tuning import Inversion, pivotal_tuning
from lidar_sim_ros.raydrop.learning.unet import train_unet
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.options import EvaluationSettings
from lidar_sim_ros.raydrop.stage import RayDrop

Track = Callable[[Iterable, str], Iterable]  # shows progress through some work
FILLS = nearest_pixel, linear_in_row, linear_in_column
NOISES = 0.5, 2.0  # metres, to check that the feature distances rise


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[tuple]


class Evaluation:
    def __init__(
        self, model: Model, test: RangeImages, train: RangeImages, settings: EvaluationSettings, track: Track
    ) -> None:
        if test.range.shape[1:] != train.range.shape[1:]:
            raise InputError(
                f"the test images are {test.range.shape[1:]}, but the training images {train.range.shape[1:]}"
            )
        self.model, self.test, self.train, self.settings, self.track = model, test, train, settings, track
        self.features = feature_network(settings.features)

    def tables(self, others: dict[str, Model]) -> Iterator[Table]:
        """The quickest first. A part that is given no steps or scans is left out."""
        yield self.masks(others)
        yield self.clustering()
        if self.settings.samples > 1:
            yield self.generation()
        if self.settings.tuned_scans:
            few = _spread(self.test, self.settings.tuned_scans)
            yield self.tuned_masks(few)
            yield self.completion(few)

    def masks(self, others: dict[str, Model]) -> Table:
        dropped, test = self.train.range == 0, self.test
        overall, each = (
            dropped[:, ~test.domain.shadow].mean(),
            (dropped.sum(axis=0) + 0.5) / (len(dropped) + 1),
        )
        predictors: dict[str, Predictor] = {
            "Global frequency": lambda inverse: np.full(inverse.shape, overall),
            "Per-pixel frequency": lambda _: each,
            "CARLA's rule": carla_rule,
        }
        if steps := self.settings.unet_steps:
            held = self.model.notes.get("hold_out", "")
            parts = split(self.train, held if set(held.split(",")) <= set(self.train.source) else "")
            unet = train_unet(*parts, steps, Team(self.settings.device), lambda x: self.track(x, "U-Net"))
            predictors[f"Supervised U-Net, {steps} steps"] = unet
        for name, model in (others | {"Ours, live inversion": self.model}).items():
            predictors[name] = live_predictor(model, test)
        rows = []
        for name, predictor in predictors.items():
            maps = [predict(predictor, test.range, fill) for fill in FILLS]
            calibration = max(mask_scores.calibration_error(x, test) for x in maps)
            rise = max(
                mask_scores.decoy_rise(predictor, test, fill, x) for fill, x in zip(FILLS, maps, strict=True)
            )
            rows.append((name, *(mask_nll(x, test) for x in maps), calibration, rise))
        header = [
            "Predictor",
            "NLL, nearest fill",
            "Row fill",
            "Unseen fill",
            "Calibration error",
            "Decoy rise",
        ]
        return Table(
            f"Drop masks of {len(test)} scans, outside the vehicle's shadow",
            header,
            rows,
        )

    def clustering(self) -> Table:
        test, ray_drop, sensor = self.test, RayDrop(self.model), self.test.sensor()
        filled = (test.domain.to_metres(nearest_pixel(to_inverse(image))) for image in test.range)
        sampled, where = (
            np.stack([ray_drop.sample(x, sensor, seed) for seed, x in enumerate(filled)]),
            mask_scores.lower_rows(test),
        )
        rows = [
            (
                name,
                masks[:, where].mean(),
                mask_scores.paired_share(masks & np.roll(masks, 1, 2), masks, where),
            )
            for name, masks in (("Real", test.range == 0), ("Sampled", sampled))
        ]
        return Table(
            "Masks below the top quarter of the rows",
            ["Masks", "Drop rate", "With a dropped left neighbour"],
            rows,
        )

    def generation(self) -> Table:
        count, domain = min(self.settings.samples, len(self.test), len(self.train)), self.test.domain
        real, lit, rng = _spread(self.train, count).range, ~domain.shadow, np.random.default_rng(0)
        sets = {
            "Real training scans": real,
            "Generated": generated_scans(self.model, count),
            "Generated, measurement model off": generated_scans(self.model, count, measured=False),
            **{
                f"Real, with {s} m of noise": np.abs(real + rng.normal(0, s, real.shape) * (real > 0))
                for s in NOISES
            },
        }
        if sets["Generated"].shape != real.shape:
            raise InputError(
                f"the model generates images of {sets['Generated'].shape[1:]}, not {real.shape[1:]}"
            )
        reference = _spread(self.test, count).range * lit
        clouds, rows = self._clouds(reference), []
        small, features = (
            clouds[:, : self.settings.points],
            np.array([self.features(cloud) for cloud in clouds]),
        )
        among_references = set_scores.earth_movers(small)
        for name, scans in self.track(sets.items(), "Generation"):
            ours = self._clouds(scans * lit)
            few, described = (
                ours[:, : self.settings.points],
                np.array([self.features(cloud) for cloud in ours]),
            )
            between, among = set_scores.earth_movers(few, small), set_scores.earth_movers(few)
            rows.append((
                name,
                set_scores.sliced_wasserstein(scans * lit, reference, np.random.default_rng(0)),
                set_scores.occupancy_divergence(ours, clouds),
                *set_scores.matching_scores(between, among, among_references),
                set_scores.frechet_distance(described, features),
                set_scores.squared_discrepancy(described, features),
            ))  # fmt: skip
        title = f"{count} scans a set, {self.settings.features} features; not comparable with the paper's"
        return Table(title, ["Set", "SWD", "JSD", "COV", "MMD", "1-NNA", "FPD", "Squared MMD"], rows)

    def tuned_masks(self, few: RangeImages) -> Table:
        elevation, lit = few.domain.elevation, ~few.domain.shadow
        tuned = [
            self._tune(to_inverse(image) * lit, elevation).drop_probability
            for image in self.track(few.range, "Tuning")
        ]
        live = predict(live_predictor(self.model, few), few.range, nearest_pixel)
        maps = {"Pivotal tuning": np.stack(tuned), "Live inversion": live}
        rows = [(name, mask_nll(x, few), mask_scores.calibration_error(x, few)) for name, x in maps.items()]
        return Table(
            f"Drop masks of {len(few)} of the scans", ["Inversion", "NLL", "Calibration error"], rows
        )

    def completion(self, few: RangeImages) -> Table:
        errors: dict[str, list] = {}
        elevation, farthest = few.domain.elevation, few.domain.farthest

        def score(task: str, truth: Array, where: Array, known: Array) -> None:
            factor = len(truth) // len(known)
            generated = self._tune(known, elevation.reshape(-1, factor).mean(axis=1), factor).range
            estimates = (
                generated,
                completion.anchored(generated, known),
                few.domain.to_metres(completion.interpolated(known, factor)),
            )
            errors.setdefault(task, []).append(
                [e for x in estimates for e in completion.range_errors(x.clip(max=farthest), truth, where)]
            )

        for truth in self.track(few.range, "Completion"):
            inverse = to_inverse(truth)
            for factor in (f for f in (2, 4) if len(truth) % (f * self.model.architecture.stride) == 0):
                score(f"Upsampling {factor}x", truth, truth > 0, completion.coarser(inverse, factor))
            for task, name in (("1 row in 8", "rows"), ("10% of points", "points")):
                left = inverse * completion.CORRUPTIONS[name](inverse.shape)
                score(f"Restoring from {task}", truth, (truth > 0) & (left == 0), left)
        header = [
            text for name in ("Generator", "Anchored", "Bilinear") for text in (f"{name}, m", "Relative")
        ]
        return Table(
            f"Mean range error on {len(few)} of the scans",
            ["Task", *header],
            [(task, *np.mean(e, axis=0)) for task, e in errors.items()],
        )

    def _tune(self, inverse: Array, elevation: Array, factor: int = 1) -> Inversion:
        return pivotal_tuning(self.model, inverse, elevation, factor=factor, settings=self.settings)

    def _clouds(self, scans: Array) -> Array:
        """2,048 points of each scan in the unit ball, ordered so that any first few are evenly spread."""
        directions, farthest = self.test.directions(), self.test.domain.farthest
        clouds = (
            (directions * (scan.clip(max=farthest) / farthest)[..., None]).reshape(-1, 3) for scan in scans
        )
        return np.stack([set_scores.farthest_points(cloud.astype(np.float32), 2048) for cloud in clouds])


def carla_rule(inverse: Array) -> Array:
    """Its defaults: 45% dropped blindly, and more where exp(-0.004 range) is under 0.8."""
    intensity = np.exp(-0.004 / np.maximum(inverse, 1e-4))
    return 1 - 0.55 * np.where(intensity > 0.8, 1, 0.6 + 0.5 * intensity)


def _spread(images: RangeImages, count: int) -> RangeImages:
    return images.select(np.unique(((np.arange(count) + 0.5) * len(images) / count).astype(int)))
