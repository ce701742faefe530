"""One step of training: the generator with its encoder, then the discriminator."""

import math
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.optim.swa_utils import get_ema_multi_avg_fn

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.raydrop.learning.augment import augment
from lidar_sim_ros.raydrop.learning.batches import Batch
from lidar_sim_ros.raydrop.learning.coverage import coverage_loss
from lidar_sim_ros.raydrop.learning.curriculum import StepBatches
from lidar_sim_ros.raydrop.learning.discriminator import discriminate, initial_discriminator
from lidar_sim_ros.raydrop.learning.learner import Learner, learning_rate, on_device, weight_decay
from lidar_sim_ros.raydrop.learning.presets import Preset
from lidar_sim_ros.raydrop.learning.process_group import ProcessGroup
from lidar_sim_ros.raydrop.network.encoder import invert
from lidar_sim_ros.raydrop.network.generator import Maps
from lidar_sim_ros.raydrop.network.measurement import draw_returns, log_range, masked_mean, sub_grid_sample
from lidar_sim_ros.raydrop.network.torch_ops import TORCH
from lidar_sim_ros.raydrop.network.upsampler import upsampled
from lidar_sim_ros.raydrop.options import TrainingSettings
from lidar_sim_ros.raydrop.range_image import COLUMNS

LOSS_WEIGHTS = {"mask": 1.0, "reflectance": 0.05, "range": 0.5, "upsampling": 1.0}
COVERAGE_WEIGHT = 40.0  # beside the discriminator's verdict
R1_GAMMA = 1.0  # the weight of the penalty on the discriminator's gradient
R1_EVERY = 16  # of the discriminator's steps
AUGMENT_TARGET = 0.6  # the discriminator's mean verdict on real scans, from -1 to 1
AUGMENT_MOST = 0.9  # the highest chance of augmentation
FARTHEST_SHOWN = 300  # metres: a range that the discriminator cannot tell from a hole
MAGNITUDE_DECAY = 0.9989  # an update, of the running mean of each layer's input magnitude
DROPOUT = 0.15  # of the encoder's coarse channels, which would otherwise learn the few places by heart


def mask_loss(keep_logit: Tensor, batch: Batch) -> Tensor:
    return F.binary_cross_entropy_with_logits(keep_logit, (batch.inverse > 0).float(), batch.weight)


def range_loss(log_metres: Tensor, inverse: Tensor) -> Tensor:
    """The relative error of the returns' ranges. Far ones count more, since their errors are more metres."""
    measured = -inverse.clamp(min=1e-4).log()
    return masked_mean((log_metres - measured).abs(), (inverse > 0) * (0.8 * measured).exp())


def reflectance_loss(maps: Maps, batch: Batch) -> Tensor:
    return masked_mean((maps.raw_reflectance.sigmoid() - batch.reflectance).abs(), batch.reflectance > 0)


def _drop_channels(x: Tensor, fraction: float) -> Tensor:
    return x * ((torch.rand(len(x), 1, 1, x.shape[3]) >= fraction) / (1 - fraction)).to(x)


class Gan:
    """The networks in training.

    Args:
        initial: The generator's and the encoder's weights at the start.
        preset: The sizes and the schedule.
        group: The processes that train together.
        settings: Give the seed, and say what an ablation leaves out.
    """

    def __init__(
        self,
        initial: dict[str, Array],
        preset: Preset,
        group: ProcessGroup,
        settings: TrainingSettings,
    ) -> None:
        self.preset = preset
        self.group = group
        self._dropout = partial(_drop_channels, fraction=DROPOUT * (1 + settings.variety))
        self.step = 0
        self.augment_chance = 0.0

        prefix = "encoder" if settings.frozen_generator else ""
        self.model = Learner(
            on_device(initial, group),
            group,
            prefix=prefix,
            momentum=preset.momentum,
            decay=weight_decay(preset, settings),
        )
        # In a shared optimiser the likelihood's gradients drown the discriminator's, and the scenes collapse.
        self.adversary = Learner(self.model.weights, group, prefix="generator")
        shape = 2, preset.adversarial_rows, COLUMNS
        rng = np.random.default_rng([settings.seed, 1])
        critic = initial_discriminator(preset.discriminator, preset.patch, shape, rng)
        self.critic = Learner(on_device(critic, group), group)
        self.average = {name: x.detach().clone() for name, x in self.model.weights.items()}

    @property
    def images_seen(self) -> float:
        """The number of real images that the discriminator has been shown, in all processes."""
        return self.step * self.preset.adversarial_batch * self.group.size / self.preset.adversarial_every

    def take_step(self, batches: StepBatches) -> dict[str, float]:
        """Train on one step's batches, and return the losses by name."""
        torch.manual_seed(batches.seed)
        rate = learning_rate(self.preset, self.step)

        losses = self._supervised_losses(batches)
        total = torch.stack([LOSS_WEIGHTS[name] * loss for name, loss in losses.items()]).sum()
        self.model.descend(total, rate)
        magnitudes: dict[str, Tensor] = {}
        if real := batches.real:
            rate *= self.preset.adversarial_rate
            fake, magnitudes = self._generate(real)
            fixed_critic = {name: x.detach() for name, x in self.critic.weights.items()}
            losses["generator"] = F.softplus(-discriminate(fixed_critic, fake)).mean()
            losses["coverage"] = coverage_loss(self.model.weights, real)
            self.adversary.descend(losses["generator"] + COVERAGE_WEIGHT * losses["coverage"], rate)
            shown = self._as_shown(real.start, real.reflectance, (real.inverse > 0).float())
            losses["discriminator"] = self._train_critic(shown, fake.detach(), rate)

        self.step += 1
        self._update_averages(magnitudes)
        return {name: value.item() for name, value in losses.items()}

    def _supervised_losses(self, batches: StepBatches) -> dict[str, Tensor]:
        weights = self.model.weights
        filled = batches.filled
        heads = "keep", "reflectance"
        maps = invert(TORCH, weights, filled.features, filled.angles, heads=heads, dropout=self._dropout)
        losses = {"mask": mask_loss(maps.keep_logit, filled), "reflectance": reflectance_loss(maps, filled)}
        if coarse := batches.coarse:
            dense = upsampled(weights, coarse.log_metres, coarse.returned, coarse.elevation, coarse.factor)
            losses["upsampling"] = range_loss(dense, coarse.inverse)
        if thinned := batches.thinned:
            maps = invert(TORCH, weights, thinned.features, thinned.angles, heads=["range"])
            losses["range"] = range_loss(log_range(maps, thinned.start), thinned.inverse)
        return losses

    def _generate(self, real: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        """Random scans along the beams of `real`, as shown; and the magnitude of each layer's input."""
        magnitudes = {}

        def observe(layer: str, *inputs: Tensor) -> None:
            channels = [x.detach()[:, ::4, ::4].square().mean((0, 1, 2)) for x in inputs]
            magnitudes[f"{layer}.magnitude"] = torch.cat(channels).mean()[None]

        maps = sub_grid_sample(self.model.weights, real.angles, observe)
        # A simulated scan has no drops, so its fake gets none.
        returned = torch.where(real.weight > 0, draw_returns(maps.keep_logit), 1)
        has_intensity = real.reflectance.flatten(1).any(1)[:, None, None]
        reflectance = maps.raw_reflectance.sigmoid() * has_intensity
        return self._as_shown(log_range(maps), reflectance, returned), magnitudes

    def _as_shown(self, log_metres: Tensor, reflectance: Tensor, returned: Tensor) -> Tensor:
        """Two channels, which are -1 where nothing returned."""
        blanking = 0.5 * (1 - self.images_seen / self.preset.warm_up_images)
        if blanking > 0:
            returned = returned * (torch.rand(returned.shape) >= blanking).to(returned)
        nearness = (math.log(FARTHEST_SHOWN) - log_metres) / math.log(FARTHEST_SHOWN)
        image = torch.stack([nearness, reflectance], 1) * returned[:, None]
        return augment(2 * image - 1, self.augment_chance)

    def _train_critic(self, shown: Tensor, fake: Tensor, rate: float) -> Tensor:
        rate = rate * R1_EVERY / (R1_EVERY + 1)  # makes up for the penalty's extra steps
        on_real, on_fake = discriminate(self.critic.weights, torch.cat([shown, fake])).chunk(2)
        loss = F.softplus(-on_real).mean() + F.softplus(on_fake).mean()
        self.critic.descend(loss, rate)
        if self.step % (R1_EVERY * self.preset.adversarial_every) == 0:
            verdict = discriminate(self.critic.weights, shown.requires_grad_())
            (slope,) = torch.autograd.grad(verdict.sum(), shown, create_graph=True)
            self.critic.descend(R1_GAMMA / 2 * R1_EVERY * slope.square().sum((1, 2, 3)).mean(), rate)
        self._adapt_augmentation(on_real.detach())
        return loss

    def _adapt_augmentation(self, on_real: Tensor) -> None:
        """Augment more while the discriminator is sure of the real scans: it is learning them by heart."""
        sureness = on_real.sign().mean()
        self.group.average([sureness])
        pace = len(on_real) * self.group.size / self.preset.augment_images
        change = pace * np.sign(sureness.item() - AUGMENT_TARGET)
        self.augment_chance = float(np.clip(self.augment_chance + change, 0, AUGMENT_MOST))

    @torch.no_grad()
    def _update_averages(self, magnitudes: dict[str, Tensor]) -> None:
        """Update the running means of the layers' input magnitudes and of the weights."""
        if magnitudes:
            self.group.average(list(magnitudes.values()))
        for name, value in magnitudes.items():
            self.model.weights[name].lerp_(value, 1 - MAGNITUDE_DECAY)
        half_life = min(self.preset.average_images, 0.05 * self.images_seen)
        update = get_ema_multi_avg_fn(decay=0.5 ** (self.images_seen / self.step / half_life))
        update(list(self.average.values()), [self.model.weights[name] for name in self.average], None)

    def state(self) -> dict[str, Any]:
        return {
            "model": self.model.state(),
            "adversary": self.adversary.state(),
            "critic": self.critic.state(),
            "average": self.average,
            "step": self.step,
            "augment_chance": self.augment_chance,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.model.restore(state["model"])
        self.adversary.restore(state["adversary"])
        self.critic.restore(state["critic"])
        self.average = {name: x.to(self.group.device) for name, x in state["average"].items()}
        self.step = state["step"]
        self.augment_chance = state["augment_chance"]
