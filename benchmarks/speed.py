"""Times every stage and interface beside Mitsuba's bare cast: `python -m benchmarks.speed DATA`."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.peer import OTHERS, Mitsuba
from benchmarks.scenes import SCENES, Case, load_case, save
from benchmarks.tables import table
from benchmarks.timing import MOTION, SENSORS, milliseconds, peer_jobs
from lidar_sim_ros import (
    Augmenter,
    MotionPath,
    Physics,
    Raycaster,
    RayDrop,
    Scene,
    SceneObject,
    Sensor,
    Simulator,
    Weather,
)
from lidar_sim_ros.attenuation.stage import attenuate
from lidar_sim_ros.io.clouds.points import pack_points
from lidar_sim_ros.io.clouds.reading import read_stored

FOG = Weather(visibility=200)
PRESETS = "vlp16", "vlp32c", "hdl64e", "vls128", "os1", "xt32", "mid360"
Rows = Iterator[list[str]]
one_core = partial(milliseconds, clock=time.process_time)


def cast_rows(data: Path, names: list[str]) -> Rows:
    for name in names:
        case = load_case(name, data / "scenes")
        triangles = case.scene.triangles()
        cells = []
        agreeing = []
        peer = Mitsuba(triangles, 1)
        for sensor in (make() for make in SENSORS.values()):
            cast = Raycaster(case.scene, sensor, threads=1).cast
            ours = [partial(cast, pose, **MOTION) for pose in case.poses]
            theirs = peer_jobs(peer, case, sensor)
            mine = np.concatenate([job().hits.range[0] for job in ours])
            reference = np.concatenate([job()[0].numpy() for job in theirs])
            agreeing.append(
                np.isclose(mine, reference, rtol=0, atol=1e-3)[reference > sensor.datasheet.housing_radius]
            )
            a, b = one_core(ours, theirs)
            cells.append(f"{b / a:.1f}x, {a:.1f} ms")
        yield [name, f"{len(triangles):,}", *cells, f"{np.concatenate(agreeing).mean():.3%}"]


def preset_rows(case: Case) -> Rows:
    peer = Mitsuba(case.scene.triangles(), 1)
    for name in PRESETS:
        sensor = Sensor.preset(name)
        cast = Raycaster(case.scene, sensor, threads=1).cast
        casts = [partial(cast, pose, **MOTION) for pose in case.poses]
        bare, *ours = one_core(peer_jobs(peer, case, sensor), casts, whole(case, 1, sensor=name))
        yield [f"`{name}`", *(f"{bare / spent:.1f}x, {spent:.1f} ms" for spent in ours)]


def stage_rows(data: Path, case: Case) -> Rows:
    sensor = SENSORS["64x2048"]()
    ray_drop = RayDrop.load()
    triangles = case.scene.triangles()
    casts = [partial(Raycaster(case.scene, sensor, threads=1).cast, pose, **MOTION) for pose in case.poses]
    physics = {
        name: [
            partial(attenuate, job(), sensor.datasheet, Weather.preset(name), Physics(), threads=1)
            for job in casts
        ]
        for name in ("fog", "rain", "snow")
    }
    drops = [partial(ray_drop.apply, job(), sensor, threads=1) for job in physics["fog"]]
    kitti = read_stored(data / "sensor-files/kitti/object_000008.bin").records
    stages = {
        "Cast": casts,
        **{f"Physics, in {name}": jobs for name, jobs in physics.items()},
        "Fog on a KITTI file's points": [partial(Augmenter(sensor, FOG, threads=1).augment, kitti)] * 4,
        "Live inversion alone, by shape": [
            partial(ray_drop.drop_probability, job().range, sensor) for job in casts
        ],
        "Ray-drop, with its draws": drops,
        "Packing": [partial(pack_points, job()) for job in drops],
        "Cast, fog and packing": whole(case, 1, ray_drop=False),
        "Cast, fog, ray-drop and packing": whole(case, 1),
        **{
            f"{name}'s bare cast": peer_jobs(kind(triangles, 1), case, sensor)
            for name, kind in OTHERS.items()
        },
    }
    bare, *times = one_core(peer_jobs(Mitsuba(triangles, 1), case, sensor), *stages.values())
    for name, spent in zip(["Mitsuba's bare cast", *stages], [bare, *times], strict=True):
        yield [name, f"{spent:.1f}", f"{spent / bare:.2f}", f"{bare / spent:.1f}x"]


def later_stage_rows(case: Case) -> Rows:
    """With each preset's own rays, as fractions of Mitsuba's cast of them."""
    peer = Mitsuba(case.scene.triangles(), 1)
    ray_drop = RayDrop.load()
    for name in PRESETS:
        sensor = Sensor.preset(name)
        cast = Raycaster(case.scene, sensor, threads=1).cast
        scans = [cast(pose, **MOTION) for pose in case.poses]
        physics = [partial(attenuate, scan, sensor.datasheet, FOG, Physics(), threads=1) for scan in scans]
        drops = [partial(ray_drop.apply, job(), sensor, threads=1) for job in physics]
        bare, *ours = one_core(peer_jobs(peer, case, sensor), physics, drops)
        yield [f"`{name}`", *(f"{spent / bare:.2f}, {spent:.1f} ms" for spent in ours)]


def whole(case: Case, threads: int, *, ray_drop: bool = True, sensor: str = "64x2048") -> list:
    simulator = Simulator(case.scene, Sensor.named(sensor), weather=FOG, ray_drop=ray_drop, threads=threads)
    return [partial(lambda pose: pack_points(simulator.scan(pose, **MOTION)), pose) for pose in case.poses]


def scaling_rows(case: Case) -> Rows:
    def casts(scene: Scene, threads: int, moving: bool = False) -> list:
        cast = Raycaster(scene, SENSORS["64x2048"](), threads=threads).cast
        return [
            partial(lambda p: (moving and scene.set_time(1), cast(p, **MOTION)), pose) for pose in case.poses
        ]

    for name, jobs in (
        ("Cast", partial(casts, case.scene)),
        ("Cast, fog and packing", partial(whole, case, ray_drop=False)),
        ("Cast, fog, ray-drop and packing", partial(whole, case)),
    ):
        one, two = milliseconds(jobs(1), jobs(2))
        yield [f"{name}, on two cores against one", f"{one / two:.2f}x"]
    car = next(item.mesh for item in Scene.street().members if item.name.startswith("car"))
    lanes = np.resize([-2.8, 2.8, -50, 50], 100)
    paths = {
        f"car_{k}": MotionPath.through([(2.3 * k - 125, y, 0), (200, y, 0)], speed=10)
        for k, y in enumerate(lanes)
    }
    parked, traffic = (
        Scene(
            [
                *case.scene.members,
                *(SceneObject(n, 1 + k, car, p(1)) for k, (n, p) in enumerate(paths.items())),
            ]
        )
        for _ in range(2)
    )
    traffic.follow(paths)
    still, moving = one_core(casts(parked, 1), casts(traffic, 1, moving=True))
    yield ["Cast with 100 cars moving, against parked", f"{moving / still - 1:+.0%}"]


def interface_rows(data: Path, names: list[str]) -> Rows:
    """On all cores. The time a scan is the difference between a long and a short run."""
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            case = load_case(name, data / "scenes")
            out = Path(folder)
            save(case.scene.triangles(), out / "scene.ply")
            place = (
                ()
                if name == "built-in"
                else ("--scene", out / "scene.ply", "--pose", *case.poses[0][:3, 3], 0, 0, 0)
            )
            run = "run", *place, "--sensor", "64x2048", "--visibility", 200, "--frames"
            (first, _), (long, memory) = (
                measured(*run, count, "-o", out / f"bag{count}") for count in (1, 151)
            )
            (short, _), (again, less) = (
                measured("augment", out / f"bag{count}", "--visibility", 60, "-o", out / f"fog{count}")
                for count in (1, 151)
            )
            yield [
                name,
                f"{first:.1f}",
                f"{(long - first) / 0.15:.1f}",
                f"{memory:.0f}",
                f"{(again - short) / 0.15:.1f}",
                f"{less:.0f}",
            ]


def measured(*words: object) -> tuple[float, float]:
    """Seconds and peak megabytes of one `lidar-sim` command."""
    code = "import atexit; from lidar_sim_ros.cli.main import main; "
    code += "atexit.register(lambda: print(open('/proc/self/status').read())); main()"
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", code, *map(str, words)], check=True, capture_output=True)
    return time.perf_counter() - start, int(done.stdout.split(b"VmHWM:")[1].split()[0]) / 1000


def main() -> None:
    parts = "casts", "presets", "stages", "scaling", "interfaces", "launch"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with scenes/ and sensor-files/")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--scenes", nargs="+", choices=SCENES, default=SCENES)
    options = parser.parse_args()
    data = options.data
    only = options.only
    if "casts" in only:
        table(
            "Casts on one core",
            ["Scene", "Triangles", *SENSORS, "Within 1 mm"],
            cast_rows(data, options.scenes),
        )
    case = load_case("1M", data / "scenes")
    if "presets" in only:
        table("Presets on the 1M street, one core", ["Preset", "Cast", "Whole scan"], preset_rows(case))
        table("Their later stages", ["Preset", "Physics and response", "Ray-drop"], later_stage_rows(case))
    if "stages" in only:
        table("64x2048 on the 1M street, one core", ["Work", "ms", "Share", "Speed"], stage_rows(data, case))
    if "scaling" in only:
        table("Scaling there", ["Work", "Result"], scaling_rows(case))
    if "interfaces" in only:
        header = ["Scene", "To the first scan, s", "`run`, ms a scan", "MB", "`augment`, ms a scan", "MB"]
        table(
            "Bags of 64x2048 in fog", header, interface_rows(data, [n for n in options.scenes if n != "fine"])
        )
    if "launch" in only and find_spec("rclpy") and "lidar_sim_ros" in os.environ.get("AMENT_PREFIX_PATH", ""):
        print("\nLaunched: 128x2048 at 20 Hz in fog, with a recorder\n", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            sensor = Path(folder, "fast.yaml")
            sensor.write_text(
                f"{{rate: 20, columns: 2048, elevations_deg: {np.linspace(2, -24.9, 128).tolist()}}}"
            )
            launch = f"sensor:={sensor}", "visibility:=200", "rviz:=false", f"record:={folder}/bag"
            subprocess.run([sys.executable, "-m", "benchmarks.delivery", *launch], check=True)
    elif "launch" in only:
        print("\nThe launch is not timed: build the package, and source ROS 2 and install/setup.bash.")


if __name__ == "__main__":
    main()
