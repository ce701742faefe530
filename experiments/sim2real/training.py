"""Trains one segmenter, and scores it."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from experiments.sim2real.scans import CLASSES, IGNORE
from experiments.sim2real.segmenter import Segmenter, features, focal_loss
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.io.staging import staged
from lidar_sim_ros.raydrop.learning.team import pick_device
from lidar_sim_ros.raydrop.learning.training import save_state

ROWS, WIDTH = 48, 128  # of a crop: the real labels lie in the upper rows of the 90 degrees ahead
FRONT = np.arange(WIDTH) + 256 - WIDTH // 2
BATCH, RATE, CHECKS = 8, 6e-3, 8
Draw = Callable[[int, np.random.Generator], Array]  # a scan's ranges with a fresh mask


class Trainer:
    def __init__(self, directions: Array, seed: int) -> None:
        torch.manual_seed(seed)
        self.seed, self.device = seed, pick_device("auto")
        self.network, self._directions = Segmenter().to(self.device), directions[:ROWS]

    def _logits(self, metres: Array, columns: Array) -> Tensor:
        directions = self._directions[:, columns].swapaxes(0, 1)
        return self.network(features(*(torch.tensor(x, device=self.device) for x in (metres, directions))))

    def fit(
        self, draw: Draw, label: Array, held_out: tuple[Array, Array], steps: int, checkpoint: Path
    ) -> None:
        """Ends with the weights that did best on `held_out`. It resumes from `checkpoint`."""
        adam = torch.optim.AdamW(self.network.parameters(), RATE, weight_decay=0.02, fused=True)
        state = {"step": 0, "score": -1.0}
        if checkpoint.exists():
            state = torch.load(checkpoint, self.device)
            self.network.load_state_dict(state["network"])
            adam.load_state_dict(state["adam"])
        for step in range(state["step"], steps):
            adam.param_groups[0]["lr"] = RATE * min((step + 1) / 50, 1, 2 * (1 - step / steps))
            metres, classes, columns = self._batch(draw, label, step)
            self.network.train()
            focal_loss(self._logits(metres, columns), torch.tensor(classes, device=self.device)).backward()
            adam.step()
            adam.zero_grad()
            if (steps - step - 1) % -(-steps // CHECKS) == 0:
                weights = {name: x.clone() for name, x in self.network.state_dict().items()}
                if (score := mean_iou(self.confusion(*held_out))) > state["score"]:
                    state |= {"score": score, "best": weights}
                state |= {"step": step + 1, "network": weights, "adam": adam.state_dict()}
                with staged(checkpoint, overwrite=True) as temporary:
                    save_state(state, temporary)
        self.network.load_state_dict(state["best"])

    def _batch(self, draw: Draw, label: Array, step: int) -> tuple[Array, Array, Array]:
        """Crops ahead or behind, some mirrored. They depend on the seed and the step, not the prior."""
        rng, crops = np.random.default_rng([self.seed, step]), []
        for index in rng.integers(len(label), size=BATCH):
            columns = (FRONT + rng.choice([0, 256]) + rng.integers(-24, 25))[:: rng.choice([1, -1])] % 512
            metres = draw(index, rng)[:ROWS, columns]
            crops.append((metres, np.where(metres > 0, label[index, :ROWS][:, columns], IGNORE), columns))
        return tuple(map(np.stack, zip(*crops, strict=True)))

    @torch.no_grad()
    def predict(self, metres: Array) -> Array:
        """Classes for the crop ahead."""
        self.network.eval()
        parts = np.array_split(metres[:, :ROWS, FRONT], -(-len(metres) // 16))
        return np.concatenate([self._logits(part, FRONT[None]).argmax(1).cpu().numpy() for part in parts])

    def confusion(self, metres: Array, label: Array) -> Array:
        """Counts of labelled points ahead, true class by predicted class."""
        truth, count = label[:, :ROWS, FRONT], len(CLASSES)
        known = (truth != IGNORE) & (metres[:, :ROWS, FRONT] > 0)
        pairs = truth[known].astype(int) * count + self.predict(metres)[known]
        return np.bincount(pairs, minlength=count**2).reshape(count, count)


def scores(confusion: Array) -> Array:
    """Precision, recall and IoU in percent, of cars and then of pedestrians."""
    right, said, true = (x[1:3] for x in (np.diag(confusion), confusion.sum(axis=0), confusion.sum(axis=1)))
    return 100 * right[:, None] / np.maximum(np.c_[said, true, said + true - right], 1)


def mean_iou(confusion: Array) -> float:
    return float(scores(confusion)[:, 2].mean())
