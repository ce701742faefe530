"""One step of training: the generator with its encoder, then the discriminator."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.raydrop.learning.augment import augment
from lidar_sim_ros.raydrop.learning.batches import Batch, Batches
from lidar_sim_ros.raydrop.learning.discriminator import discriminate, initial_discriminator
from lidar_sim_ros.raydrop.learning.presets import Preset
from lidar_sim_ros.raydrop.learning.process_group import ProcessGroup
from lidar_sim_ros.raydrop.network.architecture import FIXED, initial_weights
from lidar_sim_ros.raydrop.network.encoder import invert
from lidar_sim_ros.raydrop.network.generator import angle_features
from lidar_sim_ros.raydrop.network.measurement import measure, nearness, relative_error, sub_grid_sample
from lidar_sim_ros.raydrop.network.torch_ops import TORCH

RECONSTRUCTION = 0.2  # the range error's weight beside the mask's likelihood
R1_GAMMA = 1.0  # the weight of the penalty on the discriminator's gradient
R1_EVERY = 16  # steps
AUGMENT_TARGET = 0.6  # the discriminator's mean verdict on real scans, from -1 to 1
AUGMENT_MOST = 0.9  # the highest chance of augmentation
MAGNITUDE_DECAY = 0.9989  # a step, of the running mean of each layer's input magnitude
DROPOUT = 0.15  # of the encoder's coarse channels, which would otherwise learn the few drives by heart


class Learner:
    """Some weights and their optimiser.

    Args:
        initial: The weights by name.
        group: The processes whose gradients are averaged.
        prefix: Only weights whose names start with this learn.
        momentum: Adam's first beta.
        decay: The weight decay, which spares biases and the mapping network.
    """

    def __init__(
        self,
        initial: dict[str, Array],
        group: ProcessGroup,
        *,
        prefix: str = "",
        momentum: float = 0.0,
        decay: float = 0.0,
    ) -> None:
        self.group = group
        self.weights = {name: torch.tensor(x, device=group.device) for name, x in initial.items()}
        self.learning = []
        decaying = []
        others = []
        for name, x in self.weights.items():
            if name.startswith(prefix) and not name.endswith(FIXED):
                self.learning.append(x.requires_grad_())
                if name.endswith(".weight") and ".mapping." not in name:
                    decaying.append(x)
                else:
                    others.append(x)
        parameters = [{"params": decaying, "weight_decay": decay}, {"params": others, "weight_decay": 0.0}]
        self.adam = torch.optim.AdamW(parameters, betas=(momentum, 0.99), fused=True)

    def descend(self, loss: Tensor, rate: float) -> None:
        """Take one step down `loss` at this learning rate."""
        gradients = torch.autograd.grad(loss, self.learning, materialize_grads=True)
        self.group.average(gradients)
        for weight, gradient in zip(self.learning, gradients, strict=True):
            weight.grad = gradient.contiguous()
        for parameters in self.adam.param_groups:
            parameters["lr"] = rate
        self.adam.step()

    def state(self) -> dict[str, Any]:
        return {
            "weights": {name: x.detach() for name, x in self.weights.items()},
            "adam": self.adam.state_dict(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        for name, x in self.weights.items():
            x.detach().copy_(state["weights"][name])
        self.adam.load_state_dict(state["adam"])


def learning_rate(preset: Preset, step: int) -> float:
    """It rises over the first 100 steps, and falls to zero over the preset's last fraction."""
    rise = (step + 1) / 100
    fall = (1 - step / preset.steps) / max(preset.anneal, 1e-9)
    return preset.learning_rate * min(1, rise, fall)


def mask_loss(keep_logit: Tensor, batch: Batch) -> Tensor:
    return F.binary_cross_entropy_with_logits(keep_logit, (batch.measured > 0).float(), batch.weight)


def _drop_channels(x: Tensor) -> Tensor:
    return x * ((torch.rand(len(x), 1, 1, x.shape[3]) >= DROPOUT) / (1 - DROPOUT)).to(x)


class Gan:
    """The networks in training.

    Args:
        batches: The training data.
        preset: The sizes and the schedule.
        group: The processes that train together.
        seed: Fixes the initial weights and every batch.
        frozen: Leave the generator as it was initialised, and train only the encoder: an ablation.
    """

    def __init__(
        self, batches: Batches, preset: Preset, group: ProcessGroup, *, seed: int, frozen: bool = False
    ) -> None:
        self.batches = batches
        self.preset = preset
        self.group = group
        self.seed = seed
        self.frozen = frozen
        self.domain = batches.images.domain
        self.step = 0
        self.augment_chance = 0.0

        rng = np.random.default_rng(seed)
        shape = self.domain.ego_mask.shape
        initial = initial_weights(preset.architecture, rng)
        prefix = "encoder" if frozen else ""
        self.model = Learner(
            initial, group, prefix=prefix, momentum=preset.momentum, decay=preset.weight_decay
        )
        self.critic = Learner(initial_discriminator(preset.discriminator, preset.patch, shape, rng), group)
        self.average = {name: x.detach().clone() for name, x in self.model.weights.items()}
        angles = angle_features(initial, self.domain.elevation, shape[1])
        self.angles = [torch.from_numpy(x).to(group.device) for x in angles]
        self.unmasked = torch.from_numpy(~self.domain.ego_mask).to(group.device)

    @property
    def images_seen(self) -> int:
        """The number of real images that the discriminator has been shown, in all processes."""
        return self.step * self.preset.adversarial_batch * self.group.size

    def take_step(self) -> dict[str, float]:
        """Train on one batch, and return the losses by name."""
        rng = np.random.default_rng([self.seed, self.step, self.group.rank])  # so no random state is saved
        torch.manual_seed(int(rng.integers(2**63)))
        rate = learning_rate(self.preset, self.step)

        losses = self._inversion_losses(rng)
        inversion_loss = losses["mask"] + RECONSTRUCTION * losses["range"]
        magnitudes: dict[str, Tensor] = {}
        if self.frozen:
            self.model.descend(inversion_loss, rate)
        else:
            fake, magnitudes = self._generate()
            fixed_critic = {name: x.detach() for name, x in self.critic.weights.items()}
            losses["generator"] = F.softplus(-discriminate(fixed_critic, fake)).mean()
            self.model.descend(inversion_loss + self.preset.adversarial_weight * losses["generator"], rate)
            real = self.batches.real(rng, self.preset.adversarial_batch).to(self.group.device)
            real_nearness = (real * self.domain.nearest).clamp(max=1)
            losses["discriminator"] = self._train_critic(real_nearness, fake.detach(), rate)

        self.step += 1
        self._update_averages(magnitudes)
        return {name: value.item() for name, value in losses.items()}

    def _inversion_losses(self, rng: np.random.Generator) -> dict[str, Tensor]:
        batch = self.batches.to_invert(rng, self.preset.inversion_batch).to(self.group.device)
        weights = self.model.weights
        maps = invert(TORCH, weights, batch.filled, batch.elevation, self.angles, dropout=_drop_channels)
        target = batch.measured * self.domain.nearest
        return {
            "mask": mask_loss(maps.keep_logit, batch),
            "range": relative_error(nearness(maps), target, (target > 0) & (target < 1)),
        }

    def _generate(self) -> tuple[Tensor, dict[str, Tensor]]:
        """Random scans as the discriminator sees them, and the magnitude of each layer's input."""
        magnitudes = {}

        def observe(layer: str, *inputs: Tensor) -> None:
            channels = [x.detach()[:, ::4, ::4].square().mean((0, 1, 2)) for x in inputs]
            magnitudes[f"{layer}.magnitude"] = torch.cat(channels).mean()[None]

        maps = sub_grid_sample(self.model.weights, self.angles, self.preset.adversarial_batch, observe)
        return self._as_shown(measure(maps)), magnitudes

    def _as_shown(self, near: Tensor) -> Tensor:
        """Real and fake alike get the ego mask, so that the generator has no cause to learn it."""
        shown = self.unmasked
        blanking = 0.5 * (1 - self.images_seen / self.preset.warm_up_images)
        if blanking > 0:
            shown = shown & (torch.rand(near.shape) >= blanking).to(shown)
        return augment(2 * near * shown - 1, self.augment_chance)

    def _train_critic(self, real: Tensor, fake: Tensor, rate: float) -> Tensor:
        rate = rate * R1_EVERY / (R1_EVERY + 1)  # makes up for the penalty's extra steps
        shown = self._as_shown(real)
        on_real, on_fake = discriminate(self.critic.weights, torch.cat([shown, fake])).chunk(2)
        loss = F.softplus(-on_real).mean() + F.softplus(on_fake).mean()
        self.critic.descend(loss, rate)
        if self.step % R1_EVERY == 0:
            verdict = discriminate(self.critic.weights, shown.requires_grad_())
            (slope,) = torch.autograd.grad(verdict.sum(), shown, create_graph=True)
            self.critic.descend(R1_GAMMA / 2 * R1_EVERY * slope.square().sum((1, 2)).mean(), rate)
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
        fraction = 1 - 0.5 ** (self.images_seen / self.step / half_life)
        for name, x in self.model.weights.items():
            self.average[name].lerp_(x, fraction)

    def state(self) -> dict[str, Any]:
        return {
            "model": self.model.state(),
            "critic": self.critic.state(),
            "average": self.average,
            "step": self.step,
            "augment_chance": self.augment_chance,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.model.restore(state["model"])
        self.critic.restore(state["critic"])
        self.average = {name: x.to(self.group.device) for name, x in state["average"].items()}
        self.step = state["step"]
        self.augment_chance = state["augment_chance"]
