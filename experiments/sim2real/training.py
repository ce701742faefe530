"""Trains one segmenter, and scores it."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from experiments.sim2real.scans import CLASSES, COLUMNS, IGNORE
from experiments.sim2real.segmenter import Segmenter, features, focal_loss
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.io.staging import staged
from lidar_sim_ros.raydrop.learning.training import save_state
from lidar_sim_ros.raydrop.network.torch_ops import pick_device

# The size of a crop. The real labels lie in the upper rows of the 90 degrees ahead.
ROWS = 48
WIDTH = 128
FRONT = np.arange(WIDTH) + COLUMNS // 2 - WIDTH // 2  # the columns of the crop ahead
BATCH = 8
PREDICTION_BATCH = 16
LEARNING_RATE = 6e-3
WARM_UP_STEPS = 50
CHECKPOINTS = 8  # in a run
Draw = Callable[[int, np.random.Generator], Array]  # the ranges of the scan at an index, under a fresh mask


class Trainer:
    """One segmenter and its training.

    Args:
        directions: Beams x columns x 3: the sensor's rays.
        seed: Fixes the first weights and the batches.
    """

    def __init__(self, directions: Array, seed: int) -> None:
        torch.manual_seed(seed)
        self.seed = seed
        self.device = pick_device("auto")
        self.network = Segmenter().to(self.device)
        self._directions = directions[:ROWS]

    def fit(
        self, draw: Draw, label: Array, held_out: tuple[Array, Array], steps: int, checkpoint: Path
    ) -> None:
        """Train, and end with the weights that did best on `held_out`.

        Args:
            draw: Gives the training scans.
            label: Their classes, scans x beams x columns.
            held_out: The ranges in metres and the classes of other scans, in the same shape.
            steps: The number of batches to train on.
            checkpoint: The file that progress is saved in, and resumed from.
        """
        adam = torch.optim.AdamW(self.network.parameters(), LEARNING_RATE, weight_decay=0.02, fused=True)
        state = {"step": 0, "score": -1.0}
        if checkpoint.exists():
            state = torch.load(checkpoint, self.device)
            self.network.load_state_dict(state["network"])
            adam.load_state_dict(state["adam"])
        steps_between_checkpoints = math.ceil(steps / CHECKPOINTS)
        for step in range(state["step"], steps):
            warm_up = (step + 1) / WARM_UP_STEPS
            decay = 2 * (1 - step / steps)
            adam.param_groups[0]["lr"] = LEARNING_RATE * min(warm_up, 1, decay)
            metres, classes, columns = self._batch(draw, label, step)
            self.network.train()
            focal_loss(self._logits(metres, columns), torch.tensor(classes, device=self.device)).backward()
            adam.step()
            adam.zero_grad()
            steps_left = steps - step - 1
            if steps_left % steps_between_checkpoints == 0:
                weights = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}
                score = mean_iou(self.confusion(*held_out))
                if score > state["score"]:
                    state |= {"score": score, "best": weights}
                state |= {"step": step + 1, "network": weights, "adam": adam.state_dict()}
                with staged(checkpoint, overwrite=True) as temporary:
                    save_state(state, temporary)
        self.network.load_state_dict(state["best"])

    @torch.no_grad()
    def predict(self, metres: Array) -> Array:
        """The classes in the crop ahead, scans x ROWS x WIDTH, from scans x beams x columns ranges."""
        self.network.eval()
        batches = np.array_split(metres[:, :ROWS, FRONT], math.ceil(len(metres) / PREDICTION_BATCH))
        return np.concatenate([self._logits(batch, FRONT[None]).argmax(1).cpu().numpy() for batch in batches])

    def confusion(self, metres: Array, label: Array) -> Array:
        """Count the labelled points ahead, as true class x predicted class."""
        truth = label[:, :ROWS, FRONT]
        known = (truth != IGNORE) & (metres[:, :ROWS, FRONT] > 0)
        count = len(CLASSES)
        pairs = truth[known].astype(int) * count + self.predict(metres)[known]
        return np.bincount(pairs, minlength=count**2).reshape(count, count)

    def _logits(self, metres: Array, columns: Array) -> Tensor:
        directions = self._directions[:, columns].swapaxes(0, 1)
        inputs = features(
            torch.tensor(metres, device=self.device), torch.tensor(directions, device=self.device)
        )
        return self.network(inputs)

    def _batch(self, draw: Draw, label: Array, step: int) -> tuple[Array, Array, Array]:
        """The ranges, classes and columns of some crops. They depend on the seed and step, not the prior."""
        rng = np.random.default_rng([self.seed, step])
        crops = []
        for index in rng.integers(len(label), size=BATCH):
            ahead_or_behind = rng.choice([0, COLUMNS // 2])
            jitter = rng.integers(-24, 25)
            mirroring = rng.choice([1, -1])
            columns = (FRONT + ahead_or_behind + jitter)[::mirroring] % COLUMNS
            metres = draw(index, rng)[:ROWS, columns]
            classes = np.where(metres > 0, label[index, :ROWS][:, columns], IGNORE)
            crops.append((metres, classes, columns))
        return tuple(map(np.stack, zip(*crops, strict=True)))


def scores(confusion: Array) -> Array:
    """2 x 3: the precision, recall and IoU in percent, of cars and then of pedestrians."""
    scored = slice(1, 3)
    correct = np.diag(confusion)[scored]
    predicted = confusion.sum(axis=0)[scored]
    actual = confusion.sum(axis=1)[scored]
    return 100 * correct[:, None] / np.maximum(np.c_[predicted, actual, predicted + actual - correct], 1)


def mean_iou(confusion: Array) -> float:
    """The mean IoU of cars and pedestrians, in percent."""
    return float(scores(confusion)[:, 2].mean())
