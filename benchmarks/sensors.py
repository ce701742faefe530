"""Four sensors in one Simulation against each alone: `python -m benchmarks.sensors DATA`."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml

from benchmarks.tables import table
from lidar_sim_ros import Simulation

SECONDS = 5
ROUNDS = 3
URDF = str(Path(__file__).parents[1] / "examples/rover.urdf")
ROBOTS = {
    "a": {
        "top": {"sensor": "hdl64e"},
        "rear": {"sensor": "vlp16", "rate": 20, "mount": [-1.3, 0, 1, 0, 0, 0]},
    },
    "b": {"top": {"sensor": "os1", "rate": 15}, "front": {"sensor": "mid360", "mount": [1.3, 0, 1, 0, 0, 0]}},
}


def scenario(mesh: Path, chosen: list[str]) -> dict:
    """Both robots are always there, so that a sensor alone sees what it does among the others."""
    robots = {
        robot: {
            "robot_description": URDF,
            "pose": [10 * number - 20, 0, 0, 0, 0, 0],
            "velocity": [5, 0, 0, 0, 0, 0],
            "sensors": {name: keys for name, keys in sensors.items() if f"{robot}/{name}" in chosen},
        }
        for number, (robot, sensors) in enumerate(ROBOTS.items())
    }
    return {"scene": str(mesh), "visibility": 200, "threads": 1, "robots": robots}


def measure(file: Path) -> list[float]:
    """CPU seconds in all and for the sweeps alone, and the megabytes at the peak and at the end."""
    simulation = Simulation.load(file)
    simulation.run(0.1)
    start = time.process_time()
    for sweep in simulation.advance(SECONDS):
        simulation.sensors[sweep.name].cloud(sweep.scan)
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    megabytes = [int(status[name].split()[0]) * 1024 / 1e6 for name in ("VmHWM", "VmRSS")]
    return [time.process_time(), time.process_time() - start, *megabytes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds scenes/; or a scenario to measure")
    data = parser.parse_args().data
    if data.is_file():
        print(json.dumps(measure(data)))
        return
    from benchmarks.scenes import large_street, save  # not in the processes that are measured

    names = [f"{robot}/{name}" for robot, sensors in ROBOTS.items() for name in sensors]
    cases = {ROBOTS[name[0]][name[2:]]["sensor"]: [name] for name in names} | {"All four": names}
    results: dict[str, list] = {case: [] for case in cases}
    with tempfile.TemporaryDirectory() as folder:
        mesh = Path(folder, "street.stl")
        file = Path(folder, "scenario.yaml")
        save(large_street(data / "scenes"), mesh)
        for _ in range(ROUNDS):
            for case, chosen in cases.items():
                file.write_text(yaml.safe_dump(scenario(mesh, chosen)))
                printed = subprocess.check_output([sys.executable, "-m", "benchmarks.sensors", file])
                results[case].append(json.loads(printed))
    rows = {case: np.median(runs, axis=0) for case, runs in results.items()}
    titles = "Sensors", "CPU s in all", "CPU s for the sweeps", "MB at the peak", "MB at the end"
    table(
        f"{SECONDS} simulated seconds in the 1M street, on one thread",
        titles,
        [(case, f"{a:.2f}", f"{b:.2f}", f"{c:.0f}", f"{d:.0f}") for case, (a, b, c, d) in rows.items()],
    )


if __name__ == "__main__":
    main()
