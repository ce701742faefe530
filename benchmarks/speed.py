"""Times each stage beside Mitsuba's bare cast of the same rays: `python -m benchmarks.speed DATA`."""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peer import Mitsuba, world_rays
from benchmarks.scenes import Case, cases
from lidar_sim_ros import Augmenter, Physics, Raycaster, RayDrop, Sensor, Simulator, Weather
from lidar_sim_ros.attenuation.stage import attenuate
from lidar_sim_ros.formats.points import pack_points
from lidar_sim_ros.formats.stored_clouds import read_stored

Jobs = Sequence[Callable[[], Any]]  # one for each pose
STILL, AHEAD, TURN = np.zeros(3), np.array([30.0, 0, 0]), np.array([0.2, -0.1, 1])
ROUNDS = 11


def milliseconds(threads: int, *contenders: Jobs) -> list[float]:
    """The median time a job. Contenders take turns, so that a noisy moment hits all alike."""
    clock = time.process_time if threads == 1 else time.perf_counter

    def timed(jobs: Jobs) -> float:
        start = clock()
        for job in jobs:
            job()
        return 1e3 * (clock() - start) / len(jobs)

    return list(np.median([[timed(jobs) for jobs in contenders] for _ in range(ROUNDS)], axis=0))


def peer_jobs(peer: Mitsuba, case: Case, sensor: Sensor, velocity: Any, spin: Any) -> Jobs:
    return [
        peer.prepare(*world_rays(sensor, pose, velocity, spin), sensor.datasheet.max_range)
        for pose in case.poses
    ]


def cast_rows(name: str, case: Case, peer: Mitsuba, threads: int) -> None:
    grid = Sensor.named("64x2048")
    for label, sensor, velocity, spin in (
        ("64x2048, still", grid, STILL, STILL),
        ("64x2048, moving", grid, AHEAD, STILL),
        ("64x2048, turning", grid, AHEAD, TURN),
        ("vlp16, turning", Sensor.preset("vlp16"), AHEAD, TURN),
        ("vls128, turning", Sensor.preset("vls128"), AHEAD, TURN),
        ("64x2048 as loose rays", Sensor(grid.rays, grid.datasheet), AHEAD, TURN),
    ):
        cast = Raycaster(case.scene, sensor, threads=threads).cast
        ours = [partial(cast, pose, velocity=velocity, angular_velocity=spin) for pose in case.poses]
        theirs = peer_jobs(peer, case, sensor, velocity, spin)
        mine = np.concatenate([job().hits.range[0] for job in ours])
        reference = np.concatenate([job()[0].numpy() for job in theirs])
        outside = reference > sensor.datasheet.housing_radius
        agree = np.isclose(mine, reference, rtol=0, atol=1e-3)[outside].mean()
        a, b = milliseconds(threads, ours, theirs)
        print(f"| {name} | {label} | {a:.1f} | {b:.1f} | {b / a:.1f}x | {agree:.4%} |", flush=True)


def stage_rows(case: Case, peer: Mitsuba, kitti: Any, threads: int) -> None:
    sensor, fog, ray_drop = Sensor.named("64x2048"), Weather(visibility=200), RayDrop.load()
    simulator = Simulator(case.scene, sensor, weather=fog, threads=threads)
    casts = [partial(simulator.raycaster.cast, pose, velocity=AHEAD) for pose in case.poses]
    physics = [partial(attenuate, job(), sensor.datasheet, fog, Physics(), threads=threads) for job in casts]
    stages = {
        "Cast": casts,
        "Physics, in fog": physics,
        **{
            f"Physics, in {name}": [
                partial(attenuate, job(), sensor.datasheet, Weather.preset(name), Physics(), threads=threads)
                for job in casts
            ]
            for name in ("rain", "snow")
        },
        "Fog on a KITTI file's points": [partial(Augmenter(sensor, fog, threads=threads).augment, kitti)],
        "Live inversion alone": [partial(ray_drop.drop_probability, job().range, sensor) for job in casts],
        "Ray-drop, with its draws": (drops := [partial(ray_drop.apply, job(), sensor) for job in physics]),
        "Packing": [partial(pack_points, job()) for job in drops],
        "Cast, fog, ray-drop and packing": [
            partial(lambda pose: pack_points(simulator.scan(pose, velocity=AHEAD)), pose)
            for pose in case.poses
        ],
    }
    bare, *times = milliseconds(threads, peer_jobs(peer, case, sensor, AHEAD, STILL), *stages.values())
    for name, spent in zip(stages, times, strict=True):
        print(f"| {name} | {spent:.1f} | {spent / bare:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with scenes/ and sensor-files/")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    print("| Scene | Rays | Ours, ms | Mitsuba, ms | Speed | Within 1 mm |\n" + "| --- " * 6 + "|")
    for name, case in cases(options.data / "scenes").items():
        triangles = case.scene.triangles()
        peer = Mitsuba(triangles, options.threads)
        cast_rows(name, case, peer, options.threads)
    print(f"\n{name}, {len(triangles):,} triangles, 64x2048, moving:\n")
    print("| Stage | ms | Share of Mitsuba's bare cast |\n| --- | --- | --- |")
    stage_rows(
        case,
        peer,
        read_stored(options.data / "sensor-files/kitti/object_000008.bin").records,
        options.threads,
    )


if __name__ == "__main__":
    main()
