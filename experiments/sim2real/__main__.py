"""Simulates the scans, trains a segmenter for each prior and seed, and prints the table. It resumes."""

import argparse
import json
import platform
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from benchmarks.tables import table
from experiments.sim2real.priors import PRIORS, Prior, make_prior
from experiments.sim2real.scans import (
    BEAMS,
    COLUMNS,
    Simulated,
    read_real,
    read_simulated,
    simulate,
    write_sensor,
)
from experiments.sim2real.training import Trainer, mean_iou, scores
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.io.staging import lock_folder, staged

SHARDS = {"Object frames": "object_training", "Tracking drive": "tracking_0000"}
HELD_OUT = "Simulated streets that training did not see"


def run(options: argparse.Namespace) -> Path:
    """Train and score each segmenter that has no result yet. Returns the folder of results."""
    kitti = options.kitti
    folder = options.output / f"{options.frames}_frames"
    folder.mkdir(parents=True, exist_ok=True)
    results = folder / f"{options.steps}_steps"
    sensor_file = folder / "sensor.yaml"
    sensor = write_sensor(kitti, sensor_file)
    directions = sensor.rays.direction.reshape(BEAMS, COLUMNS, 3)

    def simulated(name: str, frames: int, seed: int) -> Simulated:
        simulate(folder / name, sensor_file, frames, seed=seed, workers=options.workers)
        return read_simulated(folder / name)

    training = simulated("train", options.frames, seed=0)
    held_out = simulated("held_out", options.frames // 12, seed=1)
    for name in options.priors:
        seeds = [seed for seed in range(options.seeds) if not (results / f"{name}_{seed}.json").exists()]
        if not seeds:
            continue
        prior = make_prior(name, training, sensor, kitti)
        tests = _test_sets(make_prior(name, held_out, sensor, kitti), held_out.label, kitti)
        for seed in seeds:
            trainer = Trainer(directions, seed)
            checkpoint = results / f"{name}_{seed}.pt"
            trainer.fit(prior.draw, training.label, tests[HELD_OUT], options.steps, checkpoint)
            confusions = {title: trainer.confusion(*test).tolist() for title, test in tests.items()}
            with staged(results / f"{name}_{seed}.json", overwrite=True) as temporary:
                temporary.write_text(json.dumps(confusions))
            print(f"{name}, seed {seed}: done", flush=True)
    return results


def _test_sets(held_out: Prior, held_out_label: Array, kitti: Path) -> dict[str, tuple[Array, Array]]:
    """The ranges and the labels of each test set, by its title."""
    rng = np.random.default_rng(0)
    ranges = np.stack([held_out.draw(index, rng) for index in range(len(held_out.range))])
    real = {title: read_real(kitti / f"labelled/{shard}.npz") for title, shard in SHARDS.items()}
    return {HELD_OUT: (ranges, held_out_label)} | real


def rows(results: Path, title: str) -> Iterator[list[str]]:
    """A table row for each prior: the mean and standard deviation over its seeds, on the test set `title`."""
    for name, meaning in PRIORS.items():
        confusions = [
            np.array(json.loads(file.read_text())[title]) for file in results.glob(f"{name}_*.json")
        ]
        if not confusions:
            continue
        figures = np.array([[*scores(confusion).ravel(), mean_iou(confusion)] for confusion in confusions])
        means = figures.mean(axis=0)
        spreads = figures.std(axis=0, ddof=1 if len(confusions) > 1 else 0)
        cells = [f"{mean:.1f} ± {spread:.1f}" for mean, spread in zip(means, spreads, strict=True)]
        yield [f"{name}: {meaning}", *cells]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.sim2real", description=__doc__)
    add = parser.add_argument
    add("kitti", type=Path, help="The folder that holds angles.npz, train/ and labelled/.")
    add("-o", "--output", type=Path, default=Path("runs/sim2real"), help="The folder for scans and results.")
    add("--frames", type=int, default=3600, help="The number of simulated scans to train on.")
    add("--steps", type=int, default=4000, help="The number of training steps for each segmenter.")
    add("--seeds", type=int, default=3, help="The number of segmenters to train for each prior.")
    add("--priors", nargs="+", choices=PRIORS, default=list(PRIORS), help="The ray-drop priors to compare.")
    add("--workers", type=int, default=0, help="The number of Ray workers that simulate the scans.")
    add("--threads", type=int, default=1, help="The number of threads that torch uses.")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.backends.mkldnn.enabled = platform.machine() != "aarch64"  # on ARM its gradients are slow
    with lock_folder(options.output):
        results = run(options)
    header = [f"{kind} {score}" for kind in ("Car", "Pedestrian") for score in ("precision", "recall", "IoU")]
    for title in (*SHARDS, HELD_OUT):
        table(title, ["Prior", *header, "mIoU"], rows(results, title))


if __name__ == "__main__":
    main()
