"""A training run in a folder: its checkpoint, its best model so far, its log and its pictures."""

import hashlib
import io
import json
import math
import pickle
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from lidar_sim_ros.compute.memory import reuse_freed_memory
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.io.staging import lock_folder, staged_in
from lidar_sim_ros.raydrop.learning.batches import Batches
from lidar_sim_ros.raydrop.learning.gan import Gan
from lidar_sim_ros.raydrop.learning.images import RangeImages
from lidar_sim_ros.raydrop.learning.mask_scores import (
    fit_calibration,
    fit_run_length,
    live_predictor,
    mask_nll,
)
from lidar_sim_ros.raydrop.learning.presets import PRESETS
from lidar_sim_ros.raydrop.learning.process_group import ProcessGroup
from lidar_sim_ros.raydrop.learning.samples import draw_samples
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.options import MODEL, TrainingSettings

CHECKPOINT = "checkpoint.pt"
LOG = "log.jsonl"
SAMPLES = "samples.png"
MOST_HELD_OUT = 100  # scans that are scored at a checkpoint
TOLERANCE = 0.002  # nats: a later checkpoint this close to the best is kept, since its generator is better


class Progress(NamedTuple):
    images_seen: int
    losses: dict[str, float]
    held_out_nll: float | None  # only at a checkpoint


class Trainer:
    """One training run.

    Args:
        images: The real scans, of which some are held out.
        folder: Where the run is written. If it holds this run's checkpoint, training goes on from it exactly.
        settings: The preset, the schedule and the seed.
    """

    def __init__(self, images: RangeImages, folder: Path, settings: TrainingSettings) -> None:
        reuse_freed_memory()
        self.folder = folder
        self.settings = settings
        self.group = ProcessGroup(settings.device)
        preset = PRESETS[settings.preset]
        self.preset = preset._replace(steps=settings.steps or preset.steps)
        training, self.held_out = split(images, settings.hold_out)
        self.gan = Gan(
            Batches(training), self.preset, self.group, seed=settings.seed, frozen=settings.frozen_generator
        )
        data = hashlib.sha256(np.ascontiguousarray(images.range).data).hexdigest()[:16]
        # What must be the same for a checkpoint to belong to this run.
        self.run = settings.model_dump(exclude={"device", "check_every", "licence"}) | {"data": data}
        self.best = math.inf  # the held-out NLL
        self.seconds = 0.0  # of CPU time
        self._start_or_resume()

    def _start_or_resume(self) -> None:
        saved = None
        if self.group.is_leader:
            self._refuse_other_files()
            self._lock = lock_folder(self.folder)
            saved = self._saved()
        saved = self.group.from_leader(saved)
        if saved:
            self.gan.restore(saved)
            self.best = saved["best"]
            self.seconds = saved["seconds"]
            if self.group.is_leader and not (self.folder / MODEL).exists():
                self.best = math.inf
                self._check({})
        elif self.group.is_leader:
            # An empty checkpoint marks the folder as a run's, even if no real one is ever reached.
            with staged_in(self.folder, overwrite=True) as temporary:
                self._save_checkpoint(temporary)

    @property
    def total_images(self) -> int:
        return self.preset.steps * self.preset.adversarial_batch * self.group.size

    def train(self) -> Iterator[Progress]:
        """Take the remaining steps, reporting after each."""
        recent = []
        while self.gan.step < self.preset.steps:
            start = time.process_time()
            losses = self.gan.take_step()
            recent.append(losses)
            self.seconds += time.process_time() - start
            if not all(map(math.isfinite, losses.values())):
                raise InputError(f"training diverged at step {self.gan.step}: try another --seed")
            score = None
            if self.gan.step % self.settings.check_every == 0 or self.gan.step == self.preset.steps:
                mean = {name: round(float(np.mean([step[name] for step in recent])), 4) for name in losses}
                recent = []
                if self.group.is_leader:
                    score = self._check(mean)
            yield Progress(self.gan.images_seen, losses, score)
        self.group.close()
        if self.group.is_leader:
            self._lock.close()

    def _check(self, losses: dict[str, float]) -> float:
        """Score the averaged weights, keep them if they are the best so far, and save a checkpoint."""
        weights = {name: x.cpu().numpy() for name, x in self.gan.average.items()}
        model = Model(self.preset.architecture, weights, self.held_out.domain)
        calibration, maps = fit_calibration(live_predictor(model, self.held_out), self.held_out)
        score = float(np.mean([mask_nll(probability, self.held_out) for probability in maps]))
        record = {"step": self.gan.step, "cpu_seconds": round(self.seconds), "held_out_nll": round(score, 4)}
        log = (self.folder / LOG).read_text() if (self.folder / LOG).exists() else ""
        entry = json.dumps(record | losses | {"augment": round(self.gan.augment_chance, 3)})
        # All is written before any of it replaces the old, so a full disk leaves the last checkpoint whole.
        with staged_in(self.folder, overwrite=True, last=[CHECKPOINT]) as temporary:
            if score < self.best + TOLERANCE:
                self.best = min(self.best, score)
                notes = {name: str(value) for name, value in (self.run | record).items()}
                notes["licence"] = self.settings.licence
                run_length = fit_run_length(maps[0], self.held_out)
                fitted = replace(model, run_length=run_length, calibration=calibration, notes=notes)
                fitted.save(temporary / MODEL)
            self._save_checkpoint(temporary)
            (temporary / LOG).write_text(f"{log}{entry}\n")
            draw_samples(model, self.held_out.range[0], maps[0][0], temporary / SAMPLES)
        return score

    def _save_checkpoint(self, folder: Path) -> None:
        progress = {"run": self.run, "best": self.best, "seconds": self.seconds}
        save_state(self.gan.state() | progress, folder / CHECKPOINT)

    def _refuse_other_files(self) -> None:
        others = {entry.name for entry in self.folder.glob("[!.]*")} - {"lost+found"}
        if others and CHECKPOINT not in others:
            raise InputError(f"{self.folder} holds files but no checkpoint: choose another folder")

    def _saved(self) -> dict[str, Any] | None:
        """The checkpoint, unless there is none or it has taken no step."""
        if not (self.folder / CHECKPOINT).exists():
            return None
        try:
            saved = torch.load(self.folder / CHECKPOINT, "cpu", weights_only=True)
        except (EOFError, RuntimeError, pickle.UnpicklingError) as error:
            raise InputError(f"{self.folder / CHECKPOINT} is damaged: choose another folder") from error
        if not saved["step"]:
            return None
        if changed := [name for name in self.run if saved["run"].get(name) != self.run[name]]:
            raise InputError(
                f"{self.folder} holds a run with other {', '.join(changed)}: choose another folder"
            )
        return saved


def save_state(state: dict[str, Any], path: Path) -> None:
    """Through memory, since torch's own writer hides a full disk behind a RuntimeError."""
    buffer = io.BytesIO()
    torch.save(state, buffer)
    path.write_bytes(buffer.getbuffer())


def split(images: RangeImages, hold_out: str) -> tuple[RangeImages, RangeImages]:
    """Training and held-out scans. Whole drives are held out, since neighbouring frames are nearly alike."""
    if len(images) < 2:
        raise InputError("training needs at least two scans, one of them to hold out")
    drives, sizes = np.unique(images.source, return_counts=True)
    names = [name.strip().removesuffix(".npz") for name in hold_out.split(",") if name.strip()]
    for name in names:
        if name not in drives:
            raise unknown("drive to hold out", name, drives.tolist())
    if not names:  # the smallest drives that together are at most a tenth of the scans
        by_size = np.argsort(sizes, kind="stable")
        names = drives[by_size[np.cumsum(sizes[by_size]) <= len(images) / 10]].tolist()
    held = np.isin(images.source, names)
    if not held.any():  # a few long drives: take the end of the last
        held[-max(1, len(images) // 10) :] = True
    if held.all():
        raise InputError("training needs at least one drive besides those held out")
    scored = np.flatnonzero(held)[:: math.ceil(held.sum() / MOST_HELD_OUT)]
    return images.select(~held), images.select(scored)
