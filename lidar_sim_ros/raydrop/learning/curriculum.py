"""What each step of training sees, and the processes that prepare it while a GPU works."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from lidar_sim_ros.raydrop.learning.batches import Batch, Batches, CoarseBatch
from lidar_sim_ros.raydrop.learning.presets import Preset
from lidar_sim_ros.raydrop.learning.process_group import ProcessGroup
from lidar_sim_ros.raydrop.options import TrainingSettings

HEIGHTS = 16, 32, 64, 64  # the rows of a batch's images
PRETRAINING = 0.05  # the first fraction of a run, in which simulated scans alone teach geometry
SIMULATED_LATER = 0.3  # the fraction of such scans after that
MOST_WORKERS = 8  # processes that prepare batches; an estimate of what one GPU can use


class StepBatches(NamedTuple):
    """The drops are learned in every step. The other tasks take turns, and are None in between."""

    seed: int  # for torch's draws in this step
    filled: Batch
    coarse: CoarseBatch | None
    thinned: Batch | None
    real: Batch | None  # for the discriminator


class Curriculum(Dataset):
    """Each step's batches. They depend on the seed and the step alone, so no random state is saved.

    Args:
        batches: The training data.
        preset: The sizes and the schedule.
        group: The processes that train together. Each gets other batches.
        settings: Give the seed, and say what an ablation leaves out.
    """

    def __init__(
        self, batches: Batches, preset: Preset, group: ProcessGroup, settings: TrainingSettings
    ) -> None:
        self._batches = batches
        self._preset = preset
        self._group = group
        self._seed = settings.seed
        self._is_adversarial = settings.adversarial and not settings.frozen_generator
        self._pretraining_steps = 0 if settings.start_from else PRETRAINING * preset.steps
        self._heights = [rows for rows in HEIGHTS if rows == HEIGHTS[0] or batches.real.can_fill(rows)]

    def __getitem__(self, step: int) -> StepBatches:
        batches = self._batches
        preset = self._preset
        rng = np.random.default_rng([self._seed, step, self._group.rank])
        seed = int(rng.integers(2**63))
        simulated = 1 if step < self._pretraining_steps else SIMULATED_LATER

        rows = rng.choice(self._heights)
        filled = batches.to_invert(rng, rows, preset.inversion_rows // rows)
        sizes = max(self._heights), preset.completion_batch
        coarse = batches.to_upsample(rng, *sizes, simulated) if step % 2 else None
        thinned = batches.to_restore(rng, *sizes, simulated) if step % 4 == 2 else None
        real = None
        if self._is_adversarial and step % preset.adversarial_every == 0:
            real = batches.to_discriminate(rng, preset.adversarial_rows, preset.adversarial_batch, simulated)
        return StepBatches(seed, filled, coarse, thinned, real)

    def from_step(self, first: int) -> Iterator[StepBatches]:
        """The batches of the remaining steps, on the group's device."""
        steps = range(first, self._preset.steps)
        device = self._group.device
        if device.type == "cpu":
            return (self[step] for step in steps)
        workers = min(numba.config.NUMBA_NUM_THREADS - 1, MOST_WORKERS)
        collate: Callable = pack  # without a batch size, it gets one item and not a list
        loader = DataLoader(
            self, batch_size=None, sampler=steps, num_workers=workers, collate_fn=collate, pin_memory=True
        )
        return (unpack(values.to(device, non_blocking=True), layout) for values, layout in loader)


class _Slot:
    """Stands for a tensor in a packed step."""

    def __init__(self, start: int, shape: tuple[int, ...]) -> None:
        self.start = start
        self.shape = shape


def pack(batches: StepBatches) -> tuple[Tensor, StepBatches]:
    """All of a step's values in one tensor, and their layout. Handing over each tensor alone is slow."""
    parts: list[Tensor] = []

    def to_slot(tensor: Tensor) -> _Slot:
        start = sum(map(len, parts))
        parts.append(tensor.flatten())
        return _Slot(start, tuple(tensor.shape))

    layout = _replace_all(batches, Tensor, to_slot)
    return torch.cat(parts), layout


def unpack(values: Tensor, layout: StepBatches) -> StepBatches:
    """Undo `pack`."""
    return _replace_all(
        layout, _Slot, lambda slot: values.narrow(0, slot.start, math.prod(slot.shape)).view(slot.shape)
    )


def _replace_all(value: Any, kind: type, replacement: Callable[[Any], Any]) -> Any:
    """Nested named tuples and lists, with each object of this kind replaced."""
    if isinstance(value, kind):
        return replacement(value)
    if isinstance(value, list):
        return [_replace_all(part, kind, replacement) for part in value]
    if isinstance(value, tuple):
        return type(value)(*(_replace_all(part, kind, replacement) for part in value))
    return value
