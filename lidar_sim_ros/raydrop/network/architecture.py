"""The networks' sizes, and their weights before training."""

import itertools

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.settings import Settings

FEATURES = 4  # that the encoder computes for each pixel
MAPPING_RATE = 0.01  # the mapping network learns this much more slowly
FIXED = (".frequencies", ".magnitude")  # entries that no gradient changes


class Architecture(Settings):
    """`widths` and `fourier` give each block's channels, coarse to fine."""

    latent: int
    widths: tuple[int, ...]
    fourier: tuple[int, ...]
    detail: bool = False  # the finest block's offset sees each pixel's neighbours too

    @property
    def stride(self) -> int:
        """Both sizes of an image must be multiples of this."""
        return 1 << (len(self.widths) - 1)


class Initial(dict[str, Array]):
    """Collects random weights of unit variance."""

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__()
        self.rng = rng

    def layer(self, name: str, *shape: int, deviation: float = 1.0, bias: bool = True) -> None:
        self[f"{name}.weight"] = deviation * self.rng.standard_normal(shape, np.float32)
        if bias:
            self[f"{name}.bias"] = np.zeros(shape[-1], np.float32)


def initial_weights(architecture: Architecture, rng: np.random.Generator) -> dict[str, Array]:
    weights, latent, widths = Initial(rng), architecture.latent, architecture.widths
    for k in range(2):
        weights.layer(f"generator.mapping.{k}", latent, latent, deviation=1 / MAPPING_RATE)
    for level, (coarse, width, fourier) in enumerate(
        zip([0, *widths], widths, architecture.fourier, strict=False)
    ):
        block = f"generator.{level}"
        weights[f"{block}.frequencies"] = _frequencies(rng, fourier // 2, top=8 << level)
        layers = {"first": (coarse + fourier, width), "range": (width, 1), "keep": (width, 1)}
        for name, (inputs, outputs) in (layers | ({"second": (width, width)} if level else {})).items():
            weights.layer(f"{block}.{name}", inputs, outputs)
            weights.layer(f"{block}.{name}.style", latent, inputs)
            weights[f"{block}.{name}.magnitude"] = np.ones(1, np.float32)
    # Training starts at a typical scan: 12 m away, and 5% dropped.
    weights["generator.0.range.bias"][:], weights["generator.0.keep.bias"][:] = -4, 12

    inner = [FEATURES, *reversed(widths[:-1])]
    for level, (inputs, outputs) in enumerate(itertools.pairwise(inner)):
        weights.layer(f"encoder.{level}.down", 3, 3, inputs, outputs)
        if level:
            weights.layer(f"encoder.{level}.across", 3, 3, outputs, outputs)
    for level, (inputs, outputs) in enumerate(zip(reversed(inner), widths, strict=True)):
        window = (3, 3) if architecture.detail and inputs == FEATURES else ()
        weights.layer(f"encoder.{level}.offset", *window, inputs, outputs, bias=False)
    weights.layer("encoder.code", inner[-1], latent)
    return dict(weights)


def _frequencies(rng: np.random.Generator, count: int, top: int) -> Array:
    """Rows of elevation frequency, azimuth frequency and phase. Whole numbers close the circle."""
    powers = 2 ** np.arange(top.bit_length())
    azimuth = rng.choice([0, *powers, *-powers], count)
    return np.array(
        [rng.uniform(-2 * top, 2 * top, count), azimuth, rng.uniform(0, 2 * np.pi, count)], np.float32
    )
