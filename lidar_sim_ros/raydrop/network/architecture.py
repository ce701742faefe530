"""The networks' sizes, and their weights before training."""

import itertools

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.settings import Settings

FEATURES = 10  # that the encoder sees of each pixel
SHAPE_FEATURES = 4  # in a model that does not see reflectance
UPSAMPLING_FACTORS = 2, 4
UPSAMPLER_WIDTH = 32
UPSAMPLER_LAYERS = 3
NEIGHBOURS = 9  # pixels that the upsampler mixes
MAPPING_RATE = 0.01  # the mapping network learns this much more slowly
FIXED = (".frequencies", ".magnitude")  # entries that no gradient changes


class Architecture(Settings):
    """The sizes of the generator, and with them those of its encoder."""

    latent: int  # the length of a latent code
    widths: tuple[int, ...]  # each block's channels, coarse to fine
    fourier: tuple[int, ...]  # each block's Fourier features of the ray angles
    detail: bool = False  # the finest block's offset sees each pixel's neighbours too
    patch: int = 1  # each position of the finest block stands for patch x patch pixels
    reflectance: bool = False  # the encoder sees it, and the generator has a head for it; not in format 1

    @property
    def stride(self) -> int:
        """Both sizes of an image must be multiples of this."""
        return self.patch << (len(self.widths) - 1)

    @property
    def heads(self) -> tuple[str, ...]:
        """The maps that the generator gives."""
        return ("range", "keep", "reflectance") if self.reflectance else ("range", "keep")

    def has_heads(self, level: int) -> bool:
        """In the paper every block adds to the maps. With patches only the finest does, which is quicker."""
        return self.patch == 1 or level == len(self.widths) - 1


class InitialWeights(dict[str, Array]):
    """Collects random weights of unit variance."""

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__()
        self.rng = rng

    def layer(self, name: str, *shape: int, deviation: float = 1.0, bias: bool = True) -> None:
        self[f"{name}.weight"] = deviation * self.rng.standard_normal(shape, np.float32)
        if bias:
            self[f"{name}.bias"] = np.zeros(shape[-1], np.float32)


def initial_weights(architecture: Architecture, rng: np.random.Generator) -> dict[str, Array]:
    """The untrained weights of all of a model's networks, by name; float32."""
    weights = InitialWeights(rng)
    _add_generator(weights, architecture)
    _add_encoder(weights, architecture)
    if architecture.reflectance:
        _add_upsampler(weights)
    return dict(weights)


def _add_generator(weights: InitialWeights, architecture: Architecture) -> None:
    latent = architecture.latent
    for k in range(2):
        weights.layer(f"generator.mapping.{k}", latent, latent, deviation=1 / MAPPING_RATE)
    coarser_width = 0
    for level, (width, fourier) in enumerate(zip(architecture.widths, architecture.fourier, strict=False)):
        block = f"generator.{level}"
        weights[f"{block}.frequencies"] = _frequencies(weights.rng, fourier // 2, top=8 << level)
        layers = {"first": (coarser_width + fourier, width)}
        if architecture.has_heads(level):
            layers |= dict.fromkeys(architecture.heads, (width, architecture.patch**2))
        if level:
            layers["second"] = width, width
        for name, (inputs, outputs) in layers.items():
            weights.layer(f"{block}.{name}", inputs, outputs)
            weights.layer(f"{block}.{name}.style", latent, inputs)
            weights[f"{block}.{name}.magnitude"] = np.ones(1, np.float32)
        coarser_width = width
    weights[f"{block}.keep.bias"][:] = 12  # training starts with 5% dropped


def _add_encoder(weights: InitialWeights, architecture: Architecture) -> None:
    finest = FEATURES if architecture.reflectance else SHAPE_FEATURES
    if architecture.patch > 1:
        weights.layer("encoder.stem", finest * architecture.patch**2, architecture.widths[-1])
        finest = architecture.widths[-1]
    channels = [finest, *reversed(architecture.widths[:-1])]  # fine to coarse
    for level, (inputs, outputs) in enumerate(itertools.pairwise(channels)):
        weights.layer(f"encoder.{level}.down", 3, 3, inputs, outputs)
        if level:
            weights.layer(f"encoder.{level}.across", 3, 3, outputs, outputs)
    weights.layer("encoder.code", channels[-1], architecture.latent)
    if architecture.patch > 1:  # then each level's features have their block's width, and are its offsets
        return
    for level, (inputs, outputs) in enumerate(zip(reversed(channels), architecture.widths, strict=True)):
        window = (3, 3) if architecture.detail and level == len(channels) - 1 else ()
        weights.layer(f"encoder.{level}.offset", *window, inputs, outputs, bias=False)


def _add_upsampler(weights: InitialWeights) -> None:
    weights.layer("upsampler.first", 2 * NEIGHBOURS + 3, UPSAMPLER_WIDTH)
    for layer in range(UPSAMPLER_LAYERS):
        weights.layer(f"upsampler.{layer}", 3, 3, UPSAMPLER_WIDTH, UPSAMPLER_WIDTH, deviation=0.5)
    for factor in UPSAMPLING_FACTORS:
        weights.layer(f"upsampler.by_{factor}", UPSAMPLER_WIDTH, (NEIGHBOURS + 1) * factor**2, deviation=0.5)


def _frequencies(rng: np.random.Generator, count: int, top: int) -> Array:
    """Rows of elevation frequency, azimuth frequency and phase. Whole numbers close the circle."""
    powers = 2 ** np.arange(top.bit_length())
    azimuth = rng.choice([0, *powers, *-powers], count)
    return np.array(
        [rng.uniform(-2 * top, 2 * top, count), azimuth, rng.uniform(0, 2 * np.pi, count)], np.float32
    )
