"""Times a CUDA GPU on the 1M-triangle street: `python -m benchmarks.gpu DATA`."""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.scenes import load_case
from benchmarks.tables import table
from benchmarks.timing import ANGULAR_VELOCITY, MOTION, SENSORS, VELOCITY, milliseconds
from lidar_sim_ros import Simulator, Weather, choose_device

SWEEPS = 32  # in one call


def main() -> None:
    gpu = choose_device("cuda")
    case = load_case("1M", Path(sys.argv[1], "scenes"))
    poses = np.resize(case.poses, (SWEEPS, 4, 4))
    rows = []
    for name, make in SENSORS.items():
        simulator = Simulator(case.scene, make(), weather=Weather(visibility=200), device=gpu)

        def cast(simulator: Simulator = simulator) -> None:
            scans = [simulator.raycaster.cast(pose, **MOTION) for pose in poses]
            gpu.fetch([scans[-1].loss[:1]])  # waits for the GPU

        casting, many, single = milliseconds(
            [cast],
            [partial(simulator.clouds, poses, velocities=VELOCITY, angular_velocities=ANGULAR_VELOCITY)],
            [partial(simulator.scan, pose, **MOTION) for pose in case.poses],
        )
        rays = len(simulator.raycaster.sensor.rays) * SWEEPS
        rows.append([name, f"{rays / casting / 1e6:.2f}", f"{many / SWEEPS:.2f}", f"{single:.2f}"])
    table("In fog, with ray-drop", ["Rays", "Cast, Grays/s", "`clouds`, ms a scan", "`scan`, ms"], rows)


if __name__ == "__main__":
    main()
