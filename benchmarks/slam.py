"""KISS-ICP's drift over a 500 m drive, against visibility: `python -m benchmarks.slam`."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from kiss_icp.config import load_config
from kiss_icp.datasets import dataset_factory
from kiss_icp.kiss_icp import KissICP
from kiss_icp.metrics import sequence_error
from matplotlib.figure import Figure
from rosbags.highlevel import AnyReader

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.poses import pose_from_quaternion

PICTURE = Path(__file__).parents[1] / "docs/images/drift.png"
DRIVE = "--frames", "626"  # 500 m at the default speed
VISIBILITIES = np.inf, 200, 100, 50, 25


class Drift(NamedTuple):
    metres: float  # driven
    final: float  # the error at the end, as a share of that
    worst: float  # and the largest on the way, since a lap may cancel some
    segments: float  # KITTI's: the mean over stretches of 100 m and more


def true_poses(bag: Path) -> Array:
    """The sensor's at the end of each sweep, which is when KISS-ICP's poses hold."""
    with AnyReader([bag]) as reader:

        def messages(topic: str) -> list:
            return [
                (t, reader.deserialize(raw, c.msgtype))
                for c, t, raw in reader.messages(reader.topics[topic].connections)
            ]

        def matrix(p: object, q: object) -> Array:
            return pose_from_quaternion([getattr(p, k) for k in "xyz"], [getattr(q, k) for k in "xyzw"])

        (mount,) = (
            e.transform for e in messages("/tf_static")[0][1].transforms if e.child_frame_id == "lidar"
        )
        poses = [m.pose.pose for t, m in messages("/ground_truth/odom") if t % 10**8 == 0]
        base = np.array([matrix(pose.position, pose.orientation) for pose in poses])
        return base[1 : 1 + reader.topics["/points"].msgcount] @ matrix(mount.translation, mount.rotation)


def drift(bag: Path) -> Drift:
    """With KISS-ICP's own bag reader and default settings."""
    dataset = dataset_factory("rosbag", bag, topic=None)
    odometry = KissICP(load_config(None))
    estimate = []
    for index in range(len(dataset)):
        odometry.register_frame(*dataset[index])
        estimate.append(odometry.last_pose.copy())
    truth = true_poses(bag)
    truth = np.linalg.inv(truth[0]) @ truth
    ours = np.array(estimate)
    metres = np.linalg.norm(np.diff(truth[:, :3, 3], axis=0), axis=1).sum()
    error = np.linalg.norm((ours - truth)[:, :3, 3], axis=1) / metres
    return Drift(metres, error[-1], error.max(), sequence_error(truth, ours)[0] / 100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sensor", default="hdl64e")
    sensor = parser.parse_args().sensor
    rows = []
    print(
        "| Visibility, m | Driven, m | At the end | At worst | By KITTI's segments |\n" + "| --- " * 5 + "|"
    )
    for visibility in VISIBILITIES:
        with tempfile.TemporaryDirectory() as folder:
            command = (
                "run",
                "--sensor",
                sensor,
                *DRIVE,
                "--visibility",
                str(visibility),
                "-o",
                f"{folder}/drive",
            )
            subprocess.run([sys.executable, "-m", "lidar_sim_ros", *command], check=True, capture_output=True)
            rows.append(row := drift(Path(folder, "drive")))
        print(
            f"| {visibility} | {row.metres:.0f} | {row.final:.2%} | {row.worst:.2%} | {row.segments:.2%} |",
            flush=True,
        )
    figure = Figure((6.5, 3.4), layout="constrained")
    axes = figure.subplots()
    names = ["clear", *map(str, VISIBILITIES[1:])]
    axes.plot(names, [100 * row.worst for row in rows], "o-", label="Largest error, of the distance")
    axes.plot(names, [100 * row.segments for row in rows], "s-", label="KITTI's segment error")
    axes.axhline(1, color="grey", linestyle=":")
    axes.set(xlabel="Visibility, m", ylabel="Drift, %", yscale="log", title=f"KISS-ICP, {sensor}, 500 m")
    axes.legend()
    figure.savefig(PICTURE, dpi=110)


if __name__ == "__main__":
    main()
