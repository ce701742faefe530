"""Changes to a view that stand in for other sensors, paints and rooms. `variety` runs from 0 to 1."""

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.io.recording.hole_causes import enclosed
from lidar_sim_ros.raydrop.learning.views import View
from lidar_sim_ros.raydrop.range_image import COLUMNS

SCALE = 0.3  # the most, as a logarithm, that a scene grows or shrinks
WARP = 0.1  # the standard deviation of that logarithm round the turn
OTHER_ROBOT = 0.15  # the fraction of images that shrink much more, as for a low sensor or a small room
DISTURBANCE = 0.3  # the most standard deviation of each disturbance of the logarithm of reflectance
WEAKER_SENSOR = 0.25  # the fraction of images that lose their faintest echoes
MOST_FADED = 0.2  # of their returns
ECHO_SPREAD = 0.7  # of the logarithm of an echo's power, about what its rank and its range tell


def rescaled(rng: np.random.Generator, inverse: Array, variety: float) -> Array:
    """An image of 1 / range, of a larger or a smaller world."""
    log_scale = rng.uniform(np.log(0.15), 0) if rng.random() < OTHER_ROBOT else rng.uniform(-SCALE, SCALE)
    return inverse * np.exp(np.float32(variety * WARP) * _waves(rng, 8) - np.float32(log_scale))


def weakened(rng: np.random.Generator, view: View, variety: float) -> View:
    """Now and then, the view of a less sensitive receiver, which lacks the faintest echoes."""
    if rng.random() >= variety * WEAKER_SENSOR or not view.rank.any():
        return view
    returned = view.inverse > 0
    luck = np.exp(ECHO_SPREAD * rng.standard_normal(returned.shape, np.float32))
    signal = view.rank * view.inverse**2 * luck
    kept = signal > np.quantile(signal[returned][::7], rng.uniform(0, MOST_FADED))
    surface = view.surface & enclosed(kept, view.elevation)
    return view._replace(inverse=view.inverse * kept, rank=view.rank * kept, surface=surface)


def as_reflectance(rng: np.random.Generator, rank: Array) -> Array:
    """Reflectances in the order of `rank`, spread as in some scene: evenly, or dark as a street's are."""
    if not rank.any():
        return rank
    darkest = rank[rank > 0].min() * rng.choice([0, 0, 1])  # many sensors report zero for their faintest
    reflectance = (rank - np.float32(darkest)).clip(0)
    if rng.random() < 0.5:
        reflectance = np.float32(rng.uniform(0.35, 1)) * reflectance ** np.float32(rng.uniform(0.8, 1.8))
    return reflectance.clip(1e-3) * (rank > 0)


def disturbed(rng: np.random.Generator, reflectance: Array, variety: float) -> Array:
    """As other paint, other lasers and more speckle would show it."""
    paint, lasers, speckle = rng.uniform(0, variety * DISTURBANCE, 3).astype(np.float32)
    change = paint * _waves(rng, 32) + lasers * rng.standard_normal((len(reflectance), 1), np.float32)
    change += speckle * rng.standard_normal(reflectance.shape, np.float32)
    return (reflectance * np.exp(change)).clip(max=1)


def _waves(rng: np.random.Generator, knots: int) -> Array:
    """COLUMNS float32 of smooth noise, which is standard normal at `knots` azimuths."""
    position = np.arange(COLUMNS) * (knots / COLUMNS)
    return np.interp(position, np.arange(knots), rng.standard_normal(knots), period=knots).astype(np.float32)
