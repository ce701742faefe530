"""Simulated and real scans in one form: KITTI's 64 x 512 range images, with four classes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from lidar_sim_ros import Label, Sensor
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.dataset.generate import generate
from lidar_sim_ros.dataset.recipe import Recipe

CLASSES = "other", "car", "pedestrian", "cyclist"
IGNORE = 255
NEAREST, FARTHEST, UNIT = 1.45, 80.0, 0.002  # metres, of the real images
_CLASS_OF = np.zeros(256, np.uint8)
_CLASS_OF[[Label.CAR, Label.PERSON, Label.BICYCLIST]] = 1, 2, 3
_CLASS_OF[[Label.BUS, Label.TRUCK]] = IGNORE  # as in the real labels


class Simulated(NamedTuple):
    """Each is scans x 64 x 512. A range of 0 is no return."""

    clean: Array  # the geometry alone
    measured: Array  # after the physical stage
    keep: Array  # the chance that ray-drop then keeps it
    label: Array


def write_sensor(kitti: Path, file: Path) -> Sensor:
    """The HDL-64E with the beams of KITTI's own, as its training scans give them."""
    with np.load(kitti / "angles.npz") as angles:
        heights, elevations = angles["laser_height"].tolist(), np.degrees(angles["laser_elevation"]).tolist()
    origins = [[0, 0.026 * (-1) ** k, height] for k, height in enumerate(heights)]
    keys = {"preset": "hdl64e", "columns": 512, "elevations_deg": elevations, "origins": origins}
    file.write_text(yaml.safe_dump(keys | {"time_offsets_us": [0], "velodyne_model": ""}))
    return Sensor.load(file)


def simulate(folder: Path, sensor_file: Path, frames: int, seed: int, workers: int) -> Path:
    """With `lidar-sim dataset`, which skips what the folder has."""
    given = {"sensor": str(sensor_file), "seed": seed}
    generate(
        Recipe.read(str(Path(__file__).with_name("streets.yaml")), given), frames, folder, workers=workers
    )
    return folder


def read_simulated(folder: Path) -> Simulated:
    files = sorted(folder.glob("sequences/*/range_images/*.npz"))
    scans = Simulated(*(np.empty((len(files), 64, 512), kind) for kind in ("f4", "f4", "f2", "u1")))
    with np.load(folder / "sequences/00/rays.npz") as rays:
        origins, directions = rays["origins"], rays["directions"]
    ahead, aside = (origins * directions).sum(axis=2), (origins**2).sum(axis=2)

    def from_origin(metres: Array) -> Array:
        """KITTI's ranges count from the frame's origin, and ours from the laser."""
        metres = np.sqrt(np.minimum(metres, 1e3) * (np.minimum(metres, 1e3) + 2 * ahead) + aside)
        return metres * ((metres >= NEAREST) & (metres <= FARTHEST))

    for k, file in enumerate(files):
        with np.load(file) as images:
            scans.clean[k], scans.measured[k] = (
                from_origin(images["true_range"]),
                from_origin(images["range"]),
            )
            scans.keep[k], scans.label[k] = images["keep_probability"], _CLASS_OF[images["label"]]
    return scans


def read_real(file: Path) -> tuple[Array, Array]:
    """Ranges and labels."""
    with np.load(file) as arrays:
        return arrays["range"] * np.float32(UNIT), arrays["label"]
