"""How like real scans ours are, before and after `lidar-sim fit`: `python -m benchmarks.realism DATA`."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.tables import table
from lidar_sim_ros import RayDrop, Sensor
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.dataset.generate import generate
from lidar_sim_ros.dataset.recipe import Recipe
from lidar_sim_ros.io.recording.range_images import read_range_images
from lidar_sim_ros.raydrop.holes import Filled
from lidar_sim_ros.raydrop.learning.mask_scores import ScoredScans
from lidar_sim_ros.raydrop.range_image import COLUMNS
from lidar_sim_ros.recordings.compare.pairing import read_pair
from lidar_sim_ros.recordings.compare.report import compare
from lidar_sim_ros.recordings.fit.fitting import fit_sensor
from lidar_sim_ros.recordings.fit.options import FitSettings
from lidar_sim_ros.recordings.fit.output import write_sensor_file
from lidar_sim_ros.recordings.ground import find_ground

Rows = Iterator[list[str]]
SECTORS = 8
STREETS = 60


def fitted(recording: Path, folder: Path, *, match_streets: bool) -> Path:
    file = folder / f"{recording.stem}.yaml"
    write_sensor_file(fit_sensor(recording, FitSettings(match_streets=match_streets)), file)
    return file


def write_part(source: Path, target: Path, scans: Array, columns: Array | None = None) -> Path:
    """Some scans of a file of range images, and of those perhaps some columns. Both are bool."""
    with np.load(source) as stored:
        arrays = dict(stored)
    for name in ("range", "intensity", "covered", "scene", "id"):
        arrays[name] = arrays[name][scans]
    if columns is not None:
        for name in ("range", "intensity", "covered"):
            arrays[name] = arrays[name] * columns
    np.savez(target, **arrays)
    return target


def drop_maps(
    scored: ScoredScans, ray_drop: RayDrop, sensor: Sensor, *, with_reflectance: bool = True
) -> Array:
    def predict(scan: Filled) -> Array:
        return ray_drop.drop_probability(1 / scan.inverse.clip(1e-3), sensor, scan.reflectance)

    return scored.predict(predict, with_reflectance=with_reflectance)


def drop_rows(data: Path, ray_drop: RayDrop, folder: Path) -> Rows:
    """Each file is fitted twice, on every other place or sector, and scored on the rest."""
    ratios = []
    for file in sorted((data / "scans/val").glob("*.npz")):
        (images,) = read_range_images(file)
        scored = ScoredScans(images)
        sensor = Sensor.grid(np.degrees(images.elevation), COLUMNS)
        maps = [drop_maps(scored, ray_drop, sensor, with_reflectance=known) for known in (False, True)]
        _, place = np.unique(images.place, return_inverse=True)
        after = np.zeros_like(maps[0])
        for parity in (0, 1):
            if place.max():
                part = write_part(file, folder / "part.npz", place % 2 == parity)
                is_unseen = (place % 2 != parity)[:, None, None]
            else:
                width = images.range.shape[2]
                part = write_part(
                    file, folder / "part.npz", place == 0, np.arange(width) * SECTORS // width % 2 == parity
                )
                is_unseen = np.arange(COLUMNS) * SECTORS // COLUMNS % 2 != parity
            unit = Sensor.load(fitted(part, folder, match_streets=False))
            after += drop_maps(scored, ray_drop, unit) * is_unseen
        ratios.append([scored.nll(x) / scored.constant_nll() for x in (*maps, after)])
        yield [f"`{file.stem}`", *(f"{ratio:.2f}" for ratio in ratios[-1])]
    yield ["Mean", *(f"{ratio:.3f}" for ratio in np.mean(ratios, axis=0))]


def response_rows(data: Path, folder: Path) -> Rows:
    """For each statistic and sensor: how well it tells our streets from real ones, and real from real."""
    hesai = data / "scans/train/opencalib_pandar64.npz"
    (images,) = read_range_images(hesai)
    _, place, sizes = np.unique(images.place, return_inverse=True, return_counts=True)
    streets = np.flatnonzero(sizes == 1)  # the other places are garages and an open lot
    recordings = [
        (data / "kitti/train", data / "kitti/val"),
        (data / "scans/train/ouster_os0_128_b.npz", data / "scans/val/ouster_os0_128_d.npz"),
        tuple(write_part(hesai, folder / f"hesai_{k}.npz", np.isin(place, streets[k::2])) for k in (0, 1)),
    ]
    cells: dict[str, list[str]] = {}
    for number, (for_fitting, real) in enumerate(recordings):
        heights = find_ground(read_range_images(for_fitting)[0].evenly_spaced(20)).heights
        sensor = fitted(for_fitting, folder, match_streets=True)
        settings = {"sensor": str(sensor), "height": float(np.nanmedian(heights)), "outputs": "range_images"}
        generate(Recipe.read("", settings | {"sequence_length": 1}), STREETS, folder / f"streets_{number}")
        for row in compare(read_pair(real, folder / f"streets_{number}")):
            percents = (f"{x:.0%}" if np.isfinite(x) else "-" for x in (row.accuracy, row.floor))
            cells.setdefault(row.name, []).append("{} ({})".format(*percents))
    yield from ([name, *row] for name, row in cells.items())


def main() -> None:
    parts = "drops", "response"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with kitti/ and scans/")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if "drops" in options.only:
            header = ["Recording", "Shape only", "With reflectance", "After `fit`"]
            rows = drop_rows(options.data, RayDrop.load(), Path(name))
            table("The default model's NLL over that of the best constant", header, rows)
        if "response" in options.only:
            header = ["Statistic", "KITTI's HDL-64E", "Ouster OS0-128", "Hesai Pandar64"]
            table(
                "Told apart after `fit` (real against real)", header, response_rows(options.data, Path(name))
            )


if __name__ == "__main__":
    main()
