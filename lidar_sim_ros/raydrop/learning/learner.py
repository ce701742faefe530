"""Weights with their optimiser, and its schedule."""

from typing import Any

import torch
from torch import Tensor

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.raydrop.learning.presets import Preset
from lidar_sim_ros.raydrop.learning.process_group import ProcessGroup
from lidar_sim_ros.raydrop.network.architecture import FIXED
from lidar_sim_ros.raydrop.options import TrainingSettings


class Learner:
    """Some weights and their optimiser.

    Args:
        weights: By name, on the group's device. They change in place, so two learners may share them.
        group: The processes whose gradients are averaged.
        prefix: Only weights whose names start with this learn.
        momentum: Adam's first beta.
        decay: The weight decay, which spares biases and all that carries the latent code.
    """

    def __init__(
        self,
        weights: dict[str, Tensor],
        group: ProcessGroup,
        *,
        prefix: str = "",
        momentum: float = 0.0,
        decay: float = 0.0,
    ) -> None:
        self.group = group
        self.weights = weights
        self.learning = []
        decaying = []
        others = []
        for name, x in self.weights.items():
            if name.startswith(prefix) and not name.endswith(FIXED):
                self.learning.append(x.requires_grad_())
                if name.endswith(".weight") and ".mapping." not in name and ".style." not in name:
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


def on_device(weights: dict[str, Array], group: ProcessGroup) -> dict[str, Tensor]:
    """Copies of the weights on the group's device."""
    return {name: torch.tensor(x, device=group.device) for name, x in weights.items()}


def learning_rate(preset: Preset, step: int) -> float:
    """It rises over the first 100 steps, and falls to zero over the preset's last fraction."""
    rise = (step + 1) / 100
    fall = (1 - step / preset.steps) / max(preset.anneal, 1e-9)
    return preset.learning_rate * min(1, rise, fall)


def weight_decay(preset: Preset, settings: TrainingSettings) -> float:
    """A model for other sensors must lean less on the details of its own."""
    return preset.weight_decay * (1 + 2 * settings.variety)
