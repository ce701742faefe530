"""Redraws figure 2 and table 2 of Huang et al. 2023 for the built-in street: `python -m benchmarks.huang`."""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lidar_sim_ros import Physics, Scene, Sensor, Simulator, Weather, pose_from_rpy
from lidar_sim_ros.attenuation.link_budget import LinkBudget
from lidar_sim_ros.attenuation.visibility import visibility_factors
from lidar_sim_ros.scene.motion import drive
from lidar_sim_ros.simulation.config import PRESETS

PAPER_MODEL = PRESETS["huang2023"]
# Beams: frames a second on a CPU without and with noise, mean error, and percent lost.
PAPER_TABLE = {
    16: (102, 95, 2.16, 5.12),
    32: (92, 86, 2.85, 4.95),
    64: (74, 69, 4.02, 5.44),
    128: (33, 24, 5.51, 5.03),
}
FRAMES = 50


def simulator(scene: Scene, sensor: str, visibility: float) -> Simulator:
    weather = Weather.pick(PAPER_MODEL | {"visibility": visibility})
    physics = Physics.pick(PAPER_MODEL)
    return Simulator(scene, Sensor.named(sensor), weather=weather, physics=physics, ray_drop=False, threads=1)


def table(scene: Scene, poses: list, visibility: float) -> None:
    print("| Beams | Ideal scans/s | Noisy scans/s | Mean error, cm | Lost, % |\n" + "| --- " * 5 + "|")
    for beams, paper in PAPER_TABLE.items():
        sim = simulator(scene, f"{beams}x1800", visibility)
        rates = []
        errors = []
        lost = []
        for step in (sim.raycaster.cast, sim.scan):
            step(poses[0])
            start = time.process_time()
            for pose in poses:
                step(pose)
            rates.append(len(poses) / (time.process_time() - start))
        for scan in map(sim.scan, poses):
            hit = np.isfinite(scan.hits.range[0])
            kept = np.isfinite(scan.echoes.range[0])
            errors.append(100 * np.abs(scan.echoes.range[0, kept] - scan.hits.range[0, kept]).mean())
            lost.append(100 * (1 - kept[hit].mean()))
        ours = f"{rates[0]:.0f}", f"{rates[1]:.0f}", f"{np.mean(errors):.2f}", f"{np.mean(lost):.2f}"
        print(f"| {beams} | " + " | ".join(f"{a} ({b})" for a, b in zip(ours, paper, strict=True)) + " |")
    print(f"\nIn brackets, the paper's on a CPU. Ours: one core, 1800 columns, visibility {visibility:g} m.")
    print("Not comparable: the paper names no hardware, scene, visibility, column count or unit of error.")


def figure(scene: Scene, poses: list, visibility: float, path: Path) -> None:
    drawn = Figure((12, 3.4), layout="constrained")
    rays, extinction, reach = drawn.subplots(1, 3)
    rays.hist(visibility * visibility_factors(100_000, Weather().visibility_spread), 60, density=True)
    rays.set(title="Each ray's visibility", xlabel="Visibility, m", yticks=[])
    visibilities = np.geomspace(20, 20_000, 60)
    link = LinkBudget.calibrate(50, 120)
    laws = {
        law: [Weather(visibility=v, law=law).fog_extinction() for v in visibilities]
        for law in ("huang", "kim")
    }
    for law, label in (("huang", "The paper's 3.316 / V"), ("kim", "Our default")):
        extinction.loglog(visibilities, 1000 * np.array(laws[law]), label=label)
    extinction.set(title="Extinction at 905 nm", xlabel="Visibility, m", ylabel="Per km")
    for reflectance in (1, 0.8, 0.1):
        reach.semilogx(
            visibilities,
            [link.max_range(reflectance, x) for x in laws["huang"]],
            label=f"{reflectance:.0%} target",
        )
    some = visibilities[::8]
    farthest = [
        max(np.linalg.norm(simulator(scene, "hdl64e", v).scan(p).points(), axis=1).max() for p in poses[::10])
        for v in some
    ]
    reach.plot(some, farthest, "k.", label="Farthest point in the street")
    reach.set(title="An HDL-64E's maximum range", xlabel="Visibility, m", ylabel="m")
    extinction.legend()
    reach.legend(fontsize=8, loc="upper left")
    drawn.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visibility", type=float, default=200)
    parser.add_argument(
        "-o", "--output", type=Path, default=Path(__file__).parents[1] / "docs/images/huang.png"
    )
    options = parser.parse_args()
    scene = Scene.street()
    poses = list(drive(scene.route, 10)(range(FRAMES)) @ pose_from_rpy(z=1.73))  # once round the block
    table(scene, poses, options.visibility)
    figure(scene, poses, options.visibility, options.output)


if __name__ == "__main__":
    main()
