"""Simulates the scans, trains a segmenter for each prior and seed, and prints the table. It resumes."""

import argparse
import json
import platform
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from benchmarks.tables import table
from experiments.sim2real.priors import PRIORS, make_prior
from experiments.sim2real.scans import read_real, read_simulated, simulate, write_sensor
from experiments.sim2real.training import Trainer, mean_iou, scores
from lidar_sim_ros.io.staging import lock_folder, staged

SHARDS = {"Object frames": "object_training", "Tracking drive": "tracking_0000"}
HELD_OUT = "Simulated streets that training did not see"


def run(options: argparse.Namespace) -> Path:
    kitti, folder = options.kitti, options.output / f"{options.frames}_frames"
    folder.mkdir(parents=True, exist_ok=True)
    sensor, results = write_sensor(kitti, folder / "sensor.yaml"), folder / f"{options.steps}_steps"
    training, held_out = (
        read_simulated(simulate(folder / name, folder / "sensor.yaml", frames, seed, options.workers))
        for seed, (name, frames) in enumerate(
            {"train": options.frames, "held_out": options.frames // 12}.items()
        )
    )
    directions = sensor.rays.direction.reshape(64, 512, 3)
    for name in options.priors:
        if not (seeds := [s for s in range(options.seeds) if not (results / f"{name}_{s}.json").exists()]):
            continue
        prior, other = (make_prior(name, scans, sensor, kitti) for scans in (training, held_out))
        rng = np.random.default_rng(0)
        tests = {HELD_OUT: (np.stack([other.draw(k, rng) for k in range(len(other.range))]), held_out.label)}
        tests |= {title: read_real(kitti / f"labelled/{shard}.npz") for title, shard in SHARDS.items()}
        for seed in seeds:
            trainer = Trainer(directions, seed)
            trainer.fit(
                prior.draw, training.label, tests[HELD_OUT], options.steps, results / f"{name}_{seed}.pt"
            )
            with staged(results / f"{name}_{seed}.json", overwrite=True) as temporary:
                temporary.write_text(
                    json.dumps({title: trainer.confusion(*x).tolist() for title, x in tests.items()})
                )
            print(f"{name}, seed {seed}: done", flush=True)
    return results


def rows(results: Path, title: str) -> Iterator[list[str]]:
    for name, meaning in PRIORS.items():
        if runs := [np.array(json.loads(file.read_text())[title]) for file in results.glob(f"{name}_*.json")]:
            figures = np.array([[*scores(counts).ravel(), mean_iou(counts)] for counts in runs])
            spread = figures.std(axis=0, ddof=len(runs) > 1)
            yield [
                f"{name}: {meaning}",
                *(f"{a:.1f} ± {b:.1f}" for a, b in zip(figures.mean(axis=0), spread, strict=True)),
            ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.sim2real", description=__doc__)
    parser.add_argument("kitti", type=Path, help="the folder with angles.npz, train/ and labelled/")
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/sim2real"))
    parser.add_argument("--frames", type=int, default=3600, help="simulated scans to train on")
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--priors", nargs="+", choices=PRIORS, default=list(PRIORS))
    parser.add_argument("--workers", type=int, default=0, help="Ray workers for the scans")
    parser.add_argument("--threads", type=int, default=1, help="torch's")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.backends.mkldnn.enabled = platform.machine() != "aarch64"  # there it has no quick gradients
    with lock_folder(options.output):
        results = run(options)
    header = [f"{kind} {score}" for kind in ("Car", "Pedestrian") for score in ("precision", "recall", "IoU")]
    for title in (*SHARDS, HELD_OUT):
        table(title, ["Prior", *header, "mIoU"], rows(results, title))


if __name__ == "__main__":
    main()
