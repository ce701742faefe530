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
from lidar_sim_ros.raydrop.learning.measurement import measure, nearness, relative_error, sub_grid_sample
from lidar_sim_ros.raydrop.learning.presets import Preset
from lidar_sim_ros.raydrop.learning.team import Team
from lidar_sim_ros.raydrop.network.architecture import FIXED, initial_weights
from lidar_sim_ros.raydrop.network.encoder import invert
from lidar_sim_ros.raydrop.network.generator import angle_features
from lidar_sim_ros.raydrop.network.torch_ops import TORCH

RECONSTRUCTION = 0.2  # the range error's weight beside the mask's likelihood
R1_GAMMA, R1_EVERY = 1.0, 16
AUGMENT_TARGET, AUGMENT_MOST = 0.6, 0.9
MAGNITUDE_DECAY = 0.9989
DROPOUT = 0.15  # of the encoder's coarse channels, which would otherwise learn the few drives by heart


class Learner:
    """Some weights and their optimiser."""

    def __init__(
        self,
        initial: dict[str, Array],
        team: Team,
        *,
        prefix: str = "",
        momentum: float = 0.0,
        decay: float = 0.0,
    ) -> None:
        """Only weights whose names start with `prefix` learn."""
        self.team, self.weights = (
            team,
            {name: torch.tensor(x, device=team.device) for name, x in initial.items()},
        )
        learning = {
            n: x.requires_grad_()
            for n, x in self.weights.items()
            if n.startswith(prefix) and not n.endswith(FIXED)
        }
        decaying = {name for name in learning if name.endswith(".weight") and ".mapping." not in name}
        groups = [
            {
                "params": [x for name, x in learning.items() if (name in decaying) == decays],
                "weight_decay": decay * decays,
            }
            for decays in (True, False)
        ]
        self.learning, self.adam = (
            list(learning.values()),
            torch.optim.AdamW(groups, betas=(momentum, 0.99), fused=True),
        )

    def descend(self, loss: Tensor, rate: float) -> None:
        gradients = torch.autograd.grad(loss, self.learning, materialize_grads=True)
        self.team.average(gradients)
        for weight, gradient in zip(self.learning, gradients, strict=True):
            weight.grad = gradient.contiguous()
        for group in self.adam.param_groups:
            group["lr"] = rate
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
    return preset.learning_rate * min(
        1, (step + 1) / 100, (1 - step / preset.steps) / max(preset.anneal, 1e-9)
    )


def mask_loss(keep_logit: Tensor, batch: Batch) -> Tensor:
    return F.binary_cross_entropy_with_logits(keep_logit, (batch.measured > 0).float(), batch.weight)


def _drop_channels(x: Tensor) -> Tensor:
    return x * ((torch.rand(len(x), 1, 1, x.shape[3]) >= DROPOUT) / (1 - DROPOUT)).to(x)


class Gan:
    """With `frozen`, the generator stays as it was initialised and only the encoder learns: an ablation."""

    def __init__(
        self, batches: Batches, preset: Preset, team: Team, seed: int, *, frozen: bool = False
    ) -> None:
        self.batches, self.preset, self.team, self.seed, self.frozen = batches, preset, team, seed, frozen
        self.domain, rng = batches.images.domain, np.random.default_rng(seed)
        shape, initial = self.domain.shadow.shape, initial_weights(preset.architecture, rng)
        self.model = Learner(
            initial, team, prefix="encoder" * frozen, momentum=preset.momentum, decay=preset.weight_decay
        )
        self.critic = Learner(initial_discriminator(preset.discriminator, preset.patch, shape, rng), team)
        self.average = {name: x.detach().clone() for name, x in self.model.weights.items()}
        self.angles = [
            torch.from_numpy(x).to(team.device)
            for x in angle_features(initial, self.domain.elevation, shape[1])
        ]
        self.lit = torch.from_numpy(~self.domain.shadow).to(team.device)
        self.step, self.augment_chance = 0, 0.0

    @property
    def images_seen(self) -> int:
        return self.step * self.preset.adversarial_batch * self.team.size

    def take_step(self) -> dict[str, float]:
        rng = np.random.default_rng([self.seed, self.step, self.team.rank])  # so no random state is saved
        torch.manual_seed(int(rng.integers(2**63)))
        preset, weights, rate = self.preset, self.model.weights, learning_rate(self.preset, self.step)

        losses, magnitudes = {}, {}
        batch = Batch(*(x.to(self.team.device) for x in self.batches.to_invert(rng, preset.inversion_batch)))
        maps = invert(TORCH, weights, batch.filled, batch.elevation, self.angles, _drop_channels)
        target = batch.measured * self.domain.nearest
        losses["mask"] = mask_loss(maps.keep_logit, batch)
        losses["range"] = relative_error(nearness(maps), target, (target > 0) & (target < 1))
        total = losses["mask"] + RECONSTRUCTION * losses["range"]
        if self.frozen:
            self.model.descend(total, rate)
        else:

            def observe(layer: str, *inputs: Tensor) -> None:
                channels = [x.detach()[:, ::4, ::4].square().mean((0, 1, 2)) for x in inputs]
                magnitudes[f"{layer}.magnitude"] = torch.cat(channels).mean()[None]

            fake = self._as_shown(
                measure(sub_grid_sample(weights, self.angles, preset.adversarial_batch, observe))
            )
            judge = {name: x.detach() for name, x in self.critic.weights.items()}
            losses["generator"] = F.softplus(-discriminate(judge, fake)).mean()
            self.model.descend(total + preset.adversarial_weight * losses["generator"], rate)
            real = self.batches.real(rng, preset.adversarial_batch).to(self.team.device) * self.domain.nearest
            losses["discriminator"] = self._train_critic(real.clamp(max=1), fake.detach(), rate)

        self.step += 1
        self._track(magnitudes)
        return {name: value.item() for name, value in losses.items()}

    def _as_shown(self, near: Tensor) -> Tensor:
        """Real and fake alike get the vehicle's shadow, so that the generator has no cause to learn it."""
        blanking = 0.5 * (1 - self.images_seen / self.preset.warm_up_images)
        shown = self.lit & (torch.rand(near.shape) >= blanking).to(self.lit) if blanking > 0 else self.lit
        return augment(2 * near * shown - 1, self.augment_chance)

    def _train_critic(self, real: Tensor, fake: Tensor, rate: float) -> Tensor:
        lazy, shown = rate * R1_EVERY / (R1_EVERY + 1), self._as_shown(real)
        on_real, on_fake = discriminate(self.critic.weights, torch.cat([shown, fake])).chunk(2)
        loss = F.softplus(-on_real).mean() + F.softplus(on_fake).mean()
        self.critic.descend(loss, lazy)
        if self.step % R1_EVERY == 0:
            verdict = discriminate(self.critic.weights, shown.requires_grad_())
            (slope,) = torch.autograd.grad(verdict.sum(), shown, create_graph=True)
            self.critic.descend(R1_GAMMA / 2 * R1_EVERY * slope.square().sum((1, 2)).mean(), lazy)

        # Augment more while the discriminator is sure of the real scans: it is learning them by heart.
        sureness = on_real.detach().sign().mean()
        self.team.average([sureness])
        pace = len(real) * self.team.size / self.preset.augment_images
        self.augment_chance = float(
            np.clip(self.augment_chance + pace * np.sign(sureness.item() - AUGMENT_TARGET), 0, AUGMENT_MOST)
        )
        return loss

    @torch.no_grad()
    def _track(self, magnitudes: dict[str, Tensor]) -> None:
        """Update the layers' input magnitudes and the weight average."""
        if magnitudes:
            self.team.average(list(magnitudes.values()))
        for name, value in magnitudes.items():
            self.model.weights[name].lerp_(value, 1 - MAGNITUDE_DECAY)
        half_life = min(self.preset.average_images, 0.05 * self.images_seen)
        share = 1 - 0.5 ** (self.images_seen / self.step / half_life)
        for name, x in self.model.weights.items():
            self.average[name].lerp_(x, share)

    def state(self) -> dict[str, Any]:
        learners = {"model": self.model.state(), "critic": self.critic.state()}
        return learners | {"average": self.average, "step": self.step, "augment_chance": self.augment_chance}

    def restore(self, state: dict[str, Any]) -> None:
        self.model.restore(state["model"])
        self.critic.restore(state["critic"])
        self.average = {name: x.to(self.team.device) for name, x in state["average"].items()}
        self.step, self.augment_chance = state["step"], state["augment_chance"]
