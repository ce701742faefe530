"""What each part of the GAN adds to the drop map: `python -m experiments.models.ablation KITTI`.

Each variant takes the same steps on KITTI/train and is scored on KITTI/val. A stopped run resumes.
"""

import argparse
import json
import multiprocessing
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from lidar_sim_ros.core.markdown import markdown_table
from lidar_sim_ros.io.recording.range_images import read_range_images
from lidar_sim_ros.raydrop.learning.data import TrainingData
from lidar_sim_ros.raydrop.learning.mask_scores import ScoredScans
from lidar_sim_ros.raydrop.learning.training import Trainer
from lidar_sim_ros.raydrop.learning.unet import train_unet
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.options import TrainingSettings
from lidar_sim_ros.raydrop.real_scans import Predictor, live_predictor

HOLD_OUT = "object_testing,raw_0032,raw_unnamed_b"
SEEDS = 0, 1
UNET = "U-Net"
VARIANTS: dict[str, dict] = {
    "Ours": {},
    "No discriminator": {"adversarial": False},
    "Frozen generator": {"frozen_generator": True},
    UNET: {},
}


def trained(variant: str, data: TrainingData, settings: TrainingSettings, folder: Path) -> Predictor:
    if variant == UNET:
        return train_unet(data.real, settings, lambda steps: steps)
    deque(Trainer(data, folder, settings).train(), maxlen=0)
    return live_predictor(Model.load(folder))


def scores(options: argparse.Namespace, variant: str, seed: int) -> list[float]:
    """One run's NLL with reflectance and without."""
    name = f"{variant.lower().replace(' ', '_')}_{options.steps}_{seed}"
    result = options.output / f"{name}.json"
    if not result.exists():
        data = TrainingData.read([options.kitti / "train"])
        settings = TrainingSettings(
            steps=options.steps, check_every=options.steps, hold_out=HOLD_OUT, seed=seed, **VARIANTS[variant]
        )
        predictor = trained(variant, data, settings, options.output / name)
        (images,) = read_range_images(options.kitti / "val")
        test = ScoredScans(images)
        maps = (test.predict(predictor, with_reflectance=known) for known in (True, False))
        result.parent.mkdir(parents=True, exist_ok=True)
        result.write_text(json.dumps([test.nll(probability) for probability in maps]))
    return json.loads(result.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kitti", type=Path, help="the folder with train/ and val/")
    parser.add_argument("--steps", type=int, default=1500, help="of each run")
    parser.add_argument("--jobs", type=int, default=1, help="the number of runs at a time")
    parser.add_argument("--output", type=Path, default=Path("runs/ablation"), help="the folder for the runs")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        runs = {name: [pool.submit(scores, options, name, seed) for seed in SEEDS] for name in VARIANTS}
    header = ["Variant", *(f"{kind}, seed {seed}" for seed in SEEDS for kind in ("NLL", "Shape only"))]
    rows = [[name, *(f"{x:.4f}" for run in seeds for x in run.result())] for name, seeds in runs.items()]
    print(markdown_table(header, rows))


if __name__ == "__main__":
    main()
