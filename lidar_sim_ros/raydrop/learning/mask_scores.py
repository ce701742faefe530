"""How well drop probabilities foretell real masks. The recording vehicle's ego mask is never scored."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.raydrop.holes import TRAINING_FILLS, Fill, to_inverse
from lidar_sim_ros.raydrop.learning.images import RangeImages
from lidar_sim_ros.raydrop.model import Model

Predictor = Callable[[Array], Array]  # from one filled image of 1 / range to drop probabilities


def live_predictor(model: Model, images: RangeImages) -> Predictor:
    elevation = images.domain.elevation
    angles = model.angle_features(elevation, images.range.shape[2])
    return lambda inverse: model.drop_map(inverse, elevation, angles)


def predict(predictor: Predictor, ranges: Array, fill: Fill) -> Array:
    """Drop probabilities for real scans, which the predictor sees with their holes filled."""
    return np.stack([predictor(fill(to_inverse(image))) for image in ranges])


def mask_nll(probability: Array, images: RangeImages) -> float:
    """Negative log-likelihood of the real masks, in nats a ray."""
    likelihood = np.where(images.range == 0, probability, 1 - probability)[:, ~images.domain.ego_mask]
    return float(-np.log(likelihood.clip(1e-7)).mean(dtype=np.float64))


def fit_calibration(predictor: Predictor, held_out: RangeImages) -> tuple[tuple[float, float], list[Array]]:
    """Slope and offset for the drop logit, and the maps that result for each training fill.

    A network grows too sure of itself on few scans; two numbers fitted on other drives undo that.
    """
    logits = [logit(predict(predictor, held_out.range, fill).clip(1e-6, 1 - 1e-6)) for fill in TRAINING_FILLS]
    unmasked = ~held_out.domain.ego_mask
    x = np.concatenate([image[:, unmasked].ravel()[::7] for image in logits]).astype(float)
    dropped = np.tile((held_out.range == 0)[:, unmasked].ravel()[::7], len(logits))

    def loss(line: Array) -> tuple[float, Array]:
        z = line[0] * x + line[1]
        error = expit(z) - dropped
        return (np.logaddexp(0, z) - dropped * z).mean(), np.array([(error * x).mean(), error.mean()])

    slope, offset = minimize(loss, [1, 0], jac=True, bounds=[(0.5, 1.5), (-1, 1)]).x.tolist()
    return (slope, offset), [expit(slope * image + offset) for image in logits]


def calibration_error(probability: Array, images: RangeImages, bins: int = 15) -> float:
    """The mean gap between predicted and real drop rates, over equal bins of the prediction."""
    unmasked = ~images.domain.ego_mask
    predicted = probability[:, unmasked].ravel()
    real = (images.range == 0)[:, unmasked].ravel()
    gaps = np.bincount(np.minimum(predicted * bins, bins - 1).astype(int), predicted - real)
    return float(np.abs(gaps).sum() / len(real))


def decoy_rise(predictor: Predictor, images: RangeImages, fill: Fill, probability: Array) -> float:
    """How far the prediction rises above `probability` on kept rays that are punched out and filled."""
    holes = images.holes()
    decoy = np.roll(holes, (1, holes.shape[2] // 4), (0, 2)) & (images.range > 0) & ~images.domain.ego_mask
    rise = predict(predictor, images.range * ~decoy, fill) - probability
    return float(rise[decoy].sum() / max(1, decoy.sum()))


def lower_rows(images: RangeImages) -> Array:
    """The pixels where drops are the surface's doing: outside the ego mask and the top quarter's sky."""
    unmasked = ~images.domain.ego_mask
    unmasked[: len(unmasked) // 4] = False
    return unmasked


def paired_fraction(both: Array, one: Array, where: Array) -> float:
    """The fraction of dropped rays whose left neighbour is dropped, from masks or from probabilities."""
    return float(both[:, where].sum(dtype=np.float64) / max(one[:, where].sum(dtype=np.float64), 1e-9))


def fit_run_length(probability: Array, images: RangeImages) -> float:
    """The run length in radians at which neighbouring rays drop together as real ones do."""
    dropped = images.range == 0
    left = np.roll(probability, 1, 2)
    where = lower_rows(images)
    real = paired_fraction(dropped & np.roll(dropped, 1, 2), dropped, where)
    if_independent = paired_fraction(probability * left, probability, where)
    if_same_draw = paired_fraction(np.minimum(probability, left), probability, where)
    correlation = np.clip((real - if_independent) / max(if_same_draw - if_independent, 1e-9), 1e-6, 0.95)
    return float(2 * np.pi / images.range.shape[2] / -np.log(correlation))
