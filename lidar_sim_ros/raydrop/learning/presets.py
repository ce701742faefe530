"""Sizes and schedules. Lengths are in real images shown to the discriminator."""

from typing import NamedTuple

from lidar_sim_ros.raydrop.network.architecture import Architecture


class Preset(NamedTuple):
    architecture: Architecture
    discriminator: tuple[int, ...]  # channels, fine to coarse
    patch: int  # the discriminator folds patch x patch pixels into channels
    steps: int
    inversion_rows: int  # the rows of all the images whose drops the encoder learns in a step
    completion_batch: int  # images to upsample or to restore
    adversarial_batch: int  # real images for the discriminator
    adversarial_rows: int  # of each of them
    adversarial_every: int  # steps
    learning_rate: float
    momentum: float
    weight_decay: float
    anneal: float  # the last fraction of the run, over which the rate falls to zero
    adversarial_rate: float  # of the learning rate, for the generator against the discriminator
    warm_up_images: int  # while pixels are blanked at random
    augment_images: int  # in which the chance of augmentation can go from 0 to 1
    average_images: int  # the half-life of the weight average


_CPU = Preset(
    Architecture(latent=32, widths=(48, 32, 24, 16), fourier=(32, 24, 16, 8), patch=2, reflectance=True),
    discriminator=(8, 16, 32, 48),
    patch=2,
    steps=20_000,
    inversion_rows=256,
    completion_batch=1,
    adversarial_batch=4,
    adversarial_rows=32,
    adversarial_every=3,
    learning_rate=0.015,
    momentum=0.5,
    weight_decay=0.03,
    anneal=0.25,
    adversarial_rate=0.7,
    warm_up_images=1000,
    augment_images=40_000,
    average_images=2000,
)
PRESETS = {
    "cpu": _CPU,
    # The same networks. Four times the batch gives a GPU more work a step, and less noisy gradients.
    "gpu": _CPU._replace(
        inversion_rows=1024,
        completion_batch=4,
        adversarial_batch=16,
        warm_up_images=4000,
        augment_images=160_000,
        average_images=8000,
    ),
    "paper": Preset(
        Architecture(latent=512, widths=(512, 256, 128, 64, 32), fourier=(512,) * 5, reflectance=True),
        discriminator=(32, 64, 128, 256, 512),
        patch=1,
        steps=781_250,
        inversion_rows=512,
        completion_batch=4,
        adversarial_batch=32,
        adversarial_rows=64,
        adversarial_every=1,
        learning_rate=0.002,
        momentum=0.0,
        weight_decay=0.0,
        anneal=0.0,
        adversarial_rate=1.0,
        warm_up_images=200_000,
        augment_images=500_000,
        average_images=10_000,
    ),
}
