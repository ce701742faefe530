"""Sets the weather model beside measurements: `python -m benchmarks.validation SENSOR_FILES`."""

import sys
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from lidar_sim_ros import Augmenter, Scene, Sensor, Simulator, Weather, pose_from_rpy
from lidar_sim_ros.attenuation.weather import PRESETS
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.io.clouds.reading import read_stored
from lidar_sim_ros.scene.primitives import ellipsoid

NEAR = 15.0  # metres; beyond this a tree's twigs look like flakes too


def fog_reach() -> None:
    print("| Visibility, m | 11% target | 70% target |\n| --- | --- | --- |")
    sensor = Sensor.grid(np.linspace(2, -24, 8), 512, backscatter_gain=0.01)
    for visibility in (15, 25, 40):
        reaches = []
        for material in ("asphalt", "car_paint_white"):
            for radius in np.arange(3, 60, 0.5):
                dome = Scene.from_triangles(
                    ellipsoid([2 * radius] * 3, segments=32).triangles, material=material
                )
                scan = Simulator(dome, sensor, weather=Weather(visibility=visibility), ray_drop=False).scan(
                    np.eye(4)
                )
                if (scan.loss == 0).mean() < 0.5:
                    break
            reaches.append(f"{radius:.1f}")
        print(f"| {visibility} | {' | '.join(reaches)} |")


def stray_ranges(xyz: Array, intensity: Array) -> Array:
    """The ranges of points that are near, faint and alone."""
    metres = np.linalg.norm(xyz, axis=1)
    third_neighbour = KDTree(xyz).query(xyz, 4)[0][:, 3]
    return metres[(metres < NEAR) & (intensity <= 5) & (third_neighbour > 0.04 * metres)]


def snow_clutter(files: Path) -> None:
    def row(name: str, clouds: list[tuple[Array, Array]]) -> None:
        stray = np.concatenate([stray_ranges(*cloud) for cloud in clouds])
        spread = " | ".join(f"{x:.1f}" for x in np.percentile(stray, [10, 50, 90]))
        print(f"| {name} | {len(stray) / sum(len(xyz) for xyz, _ in clouds):.2%} | {spread} |")

    print("\n| Scan | Stray points | 10th percentile, m | Median, m | 90th, m |\n" + "| --- " * 5 + "|")
    real = np.fromfile(files / "weather/wads_snow_041570.bin", "<f4").reshape(-1, 4)
    row("WADS, real", [(real[:, :3], real[:, 3])])
    angles = np.loadtxt(files / "hesai/Pandar64_Angle Correction File.csv", delimiter=",", skiprows=1)
    simulator = Simulator(Scene.street(), Sensor.grid(angles[:, 1], 1800, 200))
    for rate in (0, 0.5, 1.5, 6):
        simulator.weather = Weather(snow=rate)
        scans = [simulator.scan(pose_from_rpy(x, 0, 2.2)) for x in (-40, -20, 0, 20, 40)]
        row(f"Simulated, {rate} mm/h", [(s.points(), s.intensity[np.isfinite(s.range)]) for s in scans])


def preset_shares(files: Path) -> None:
    sensors = ["vlp16", "vlp32c", "hdl64e", "vls128"]
    street = Scene.street()
    kitti = read_stored(files / "kitti/object_000008.bin").records
    print(f"\n| Preset | {' | '.join(sensors)} | Lost from a KITTI scan |\n" + "| --- " * 6 + "|")
    for weather in map(Weather.preset, PRESETS):
        scans = (
            Simulator(street, Sensor.preset(s), weather=weather).scan(pose_from_rpy(z=1.73)) for s in sensors
        )
        shares = " | ".join(f"{(scan.echoes.source < 0).mean():.2%}" for scan in scans)
        lost = 1 - Augmenter(Sensor.preset("hdl64e"), weather).augment(kitti).size / kitti.size
        print(f"| `{weather.weather}` | {shares} | {lost:.1%} |")


if __name__ == "__main__":
    fog_reach()
    snow_clutter(Path(sys.argv[1]))
    preset_shares(Path(sys.argv[1]))
