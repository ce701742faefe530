"""A training run in a folder: its checkpoint, its best model so far, its log and its pictures."""

import io
import json
import math
import pickle
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch

from lidar_sim_ros.compute.memory import reuse_freed_memory
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.staging import lock_folder, staged_in
from lidar_sim_ros.raydrop.learning.batches import Batches
from lidar_sim_ros.raydrop.learning.curriculum import Curriculum
from lidar_sim_ros.raydrop.learning.data import TrainingData, domain_of, split
from lidar_sim_ros.raydrop.learning.gan import Gan
from lidar_sim_ros.raydrop.learning.mask_scores import (
    drive_samples,
    fit_calibration,
    fit_common_offset,
    fit_laser_offsets,
    fit_run_length,
    scans_for_lasers,
)
from lidar_sim_ros.raydrop.learning.presets import PRESETS, Preset
from lidar_sim_ros.raydrop.learning.process_group import ProcessGroup
from lidar_sim_ros.raydrop.learning.samples import draw_samples
from lidar_sim_ros.raydrop.learning.views import Views
from lidar_sim_ros.raydrop.model import Domain, Model
from lidar_sim_ros.raydrop.network.architecture import initial_weights
from lidar_sim_ros.raydrop.options import MODEL, TrainingSettings
from lidar_sim_ros.raydrop.real_scans import live_predictor

CHECKPOINT = "checkpoint.pt"
LOG = "log.jsonl"
SAMPLES = "samples.png"
CHECKPOINT_FORMAT = 3
DERIVED = ". It also derives from: "  # joins the licences of a model and of its starts
FURTHER_RATE = 0.5  # of the learning rate, in a run that starts from a trained model
TOLERANCE = 0.002  # nats: a later checkpoint this close to the best is kept, since its generator is better


class Progress(NamedTuple):
    step: int
    losses: dict[str, float]
    held_out_nll: float | None  # only at a checkpoint


class Trainer:
    """One training run.

    Args:
        data: The scans. Some of the real ones are held out.
        folder: Where the run is written. If it holds this run's checkpoint, training goes on from it exactly.
        settings: The preset, the schedule and the seed.
    """

    def __init__(self, data: TrainingData, folder: Path, settings: TrainingSettings) -> None:
        reuse_freed_memory()
        self.folder = folder
        self.settings = settings
        self._drives = drive_samples(data.real)
        self._has_several_sensors = len(data.real) > 1
        self.group = ProcessGroup(settings.device)
        training, self.held_out = split(data.real, settings.hold_out)
        views = Views(training)
        self._own_scans = scans_for_lasers(training)
        preset = PRESETS[settings.preset]
        self.start = _starting_model(settings, preset, domain_of(views))
        self.preset = preset._replace(steps=settings.steps or preset.steps)
        if settings.start_from:
            self.preset = self.preset._replace(learning_rate=preset.learning_rate * FURTHER_RATE)
        simulated = Views(data.simulated) if data.simulated else None
        batches = Batches(views, simulated, self.start, variety=settings.variety)
        self.curriculum = Curriculum(batches, self.preset, self.group, settings)
        self.gan = Gan(self.start.weights, self.preset, self.group, settings)
        # What must be the same for a checkpoint to belong to this run.
        self.run = settings.model_dump(exclude={"device", "check_every", "licence", "name"}) | {
            "data": data.digest(),
            "checkpoint_format": CHECKPOINT_FORMAT,
        }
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

    def train(self) -> Iterator[Progress]:
        """Take the remaining steps, reporting after each."""
        recent = []
        remaining = self.curriculum.from_step(self.gan.step)
        while self.gan.step < self.preset.steps:
            start = time.process_time()
            losses = self.gan.take_step(next(remaining))
            recent.append(losses)
            self.seconds += time.process_time() - start
            if not all(map(math.isfinite, losses.values())):
                raise InputError(f"training diverged at step {self.gan.step}: try another --seed")
            score = None
            if self.gan.step % self.settings.check_every == 0 or self.gan.step == self.preset.steps:
                names = dict.fromkeys(name for step in recent for name in step)
                mean = {
                    name: round(fmean(step[name] for step in recent if name in step), 4) for name in names
                }
                recent = []
                if self.group.is_leader:
                    score = self._check(mean)
            yield Progress(self.gan.step, losses, score)
        self.group.close()
        if self.group.is_leader:
            self._lock.close()

    def _check(self, losses: dict[str, float]) -> float:
        """Score the averaged weights, keep them if they are the best so far, and save a checkpoint."""
        weights = {name: x.cpu().numpy() for name, x in self.gan.average.items()}
        model = Model(self.start.architecture, weights, self.start.domain)
        if self._own_scans:
            model = replace(model, laser_offsets=fit_laser_offsets(live_predictor(model), self._own_scans))
        model = replace(model, calibration=fit_calibration(live_predictor(model), self.held_out))
        scored = [(scans, scans.predict(live_predictor(model))) for scans in self.held_out]
        score = fmean(scans.nll(probability) for scans, probability in scored)
        record = {"step": self.gan.step, "cpu_seconds": round(self.seconds), "held_out_nll": round(score, 4)}
        log = (self.folder / LOG).read_text() if (self.folder / LOG).exists() else ""
        entry = json.dumps(record | losses | {"augment": round(self.gan.augment_chance, 3)})
        # All is written before any of it replaces the old, so a full disk leaves the last checkpoint whole.
        with staged_in(self.folder, overwrite=True, last=[CHECKPOINT]) as temporary:
            if score < self.best + TOLERANCE:
                self.best = min(self.best, score)
                replace(self._for_all_drives(model), notes=self._notes(record)).save(temporary / MODEL)
            self._save_checkpoint(temporary)
            (temporary / LOG).write_text(f"{log}{entry}\n")
            scans, probability = scored[0]
            draw_samples(model, scans.images.range[0], probability[0], temporary / SAMPLES)
        return score

    def _for_all_drives(self, model: Model) -> Model:
        """With the two numbers that the few held-out drives cannot tell: the mean rate and the run length."""
        if self._has_several_sensors:
            slope, offset = model.calibration
            offset += fit_common_offset(live_predictor(model), self._drives)
            model = replace(model, calibration=(slope, offset))
        return replace(model, run_length=fit_run_length(live_predictor(model), self._drives))

    def _notes(self, record: dict[str, Any]) -> dict[str, str]:
        """How the model was trained. It inherits the licence and the CPU time of its start."""
        before = self.start.notes
        notes = self.run | record
        notes["start_from"] = self.start.name if self.settings.start_from else ""
        notes["cpu_seconds"] = record["cpu_seconds"] * self.group.size + int(before.get("cpu_seconds", 0))
        licences = [self.settings.licence, *before.get("licence", "").split(DERIVED)]
        notes["licence"] = DERIVED.join(dict.fromkeys(filter(None, licences)))
        notes["name"] = self.settings.name
        return {name: str(value) for name, value in notes.items()}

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
        if "checkpoint_format" not in saved["run"]:
            raise InputError(
                f"{self.folder} holds a run of release 0.2.0. Its model still works, but its training cannot "
                "go on: choose another folder"
            )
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


def _starting_model(settings: TrainingSettings, preset: Preset, domain: Domain) -> Model:
    if not settings.start_from:
        weights = initial_weights(preset.architecture, np.random.default_rng(settings.seed))
        return Model(preset.architecture, weights, domain)
    start = Model.load(settings.start_from)
    if not start.architecture.reflectance:
        raise InputError(
            f"{settings.start_from} is of format 1, which does not see reflectance: it still drops rays, "
            "but training must start from a newer model or from none"
        )
    lowest, highest = zip(start.domain.view, domain.view, strict=True)
    return replace(start, domain=replace(domain, view=(min(lowest), max(highest))))
