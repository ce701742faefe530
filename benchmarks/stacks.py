"""FAST-LIO2 and the stock Velodyne driver on a live launch: `python -m benchmarks.stacks`.

Each has the settings that docs/slam.md gives. They and this package must be built and sourced.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
import trimesh
from ament_index_python.packages import get_package_share_directory
from nav_msgs.msg import Odometry
from scipy.spatial import KDTree
from sensor_msgs.msg import PointCloud2
from sensor_msgs_py.point_cloud2 import read_points

from benchmarks.launches import running
from benchmarks.tables import table
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.nodes.conversions import stamp_of

LAUNCH = "ros2", "launch", "lidar_sim_ros", "sim.launch.py", "rviz:=false"
SECONDS = 22  # of a drive for FAST-LIO2: 160 m
FAST_LIO = {
    "common.lid_topic": "points",
    "common.imu_topic": "imu",
    "mapping.extrinsic_T": [0.0, 0.0, 0.0],
    "pcd_save.pcd_save_en": False,
}
# By sensor: further arguments of the launch, FAST-LIO2's own configuration, and further changes to that.
FAST_LIO_CASES: dict[str, tuple[list[str], str, dict[str, Any]]] = {
    "vlp16": ([], "velodyne.yaml", {"preprocess.timestamp_unit": 0, "preprocess.scan_line": 16}),
    "hdl64e": ([], "velodyne.yaml", {"preprocess.timestamp_unit": 0, "preprocess.scan_line": 64}),
    "os1": (["point_type:=ouster_ring8", "os_lidar:=false"], "ouster64.yaml", {"preprocess.scan_line": 128}),
    "mid360": ([], "mid360.yaml", {"common.lid_topic": "livox/lidar"}),
}
DRIVER_MODELS = {"vlp16": "VLP16", "hdl32e": "32E", "vlp32c": "32C", "hdl64e": "64E_S2", "vls128": "VLS128"}


@contextlib.contextmanager
def listening(kind: type, *topics: str) -> Iterator[tuple[Any, list[list]]]:
    """A node, and the list of each topic's messages that spinning it fills."""
    node = rclpy.create_node("listener")
    received: list[list] = [[] for _ in topics]
    for topic, messages in zip(topics, received, strict=True):
        node.create_subscription(kind, topic, messages.append, 1000)
    yield node, received
    node.destroy_node()


def node_command(package: str, executable: str, parameters: dict[str, Any], *first: str) -> list[str]:
    options = [word for name, value in parameters.items() for word in ("-p", f"{name}:={value}")]
    return ["ros2", "run", package, executable, "--ros-args", *first, *options]


def seconds(message: Any) -> float:
    return stamp_of(message.header) / 1e9


def track(messages: list[Odometry]) -> Array:
    """Rows of seconds, x, y and z."""
    return np.array(
        [[seconds(m), *(getattr(m.pose.pose.position, axis) for axis in "xyz")] for m in messages]
    )


def fast_lio(sensor: str, pace: float) -> list[str]:
    arguments, config, changes = FAST_LIO_CASES[sensor]
    stock = Path(get_package_share_directory("fast_lio"), "config", config)
    clock = "own_clock:=true", f"real_time_factor:={pace}", f"duration:={SECONDS}"
    with (
        listening(Odometry, "Odometry", "ground_truth/odom") as (node, (estimates, truths)),
        running(
            *node_command("fast_lio", "fastlio_mapping", FAST_LIO | changes, "--params-file", str(stock))
        ),
        running(*LAUNCH, f"sensor:={sensor}", "ramp:=3", *clock, *arguments) as launch,
    ):
        while launch.poll() is None:
            rclpy.spin_once(node, timeout_sec=0.1)
    estimate = track(estimates)
    truth = track(truths)
    true_places = np.column_stack([np.interp(estimate[:, 0], truth[:, 0], axis) for axis in truth[:, 1:].T])
    _, aligned, _ = trimesh.registration.procrustes(
        estimate[:, 1:], true_places, reflection=False, scale=False
    )
    errors = np.linalg.norm(aligned - true_places, axis=1)
    driven = np.linalg.norm(np.diff(true_places, axis=0), axis=1).sum()
    return [f"`{sensor}`", str(len(estimate)), f"{driven:.0f}", f"{100 * np.sqrt(np.mean(errors**2)):.1f}"]


def timed_points(clouds: list[PointCloud2], origin: float) -> Array:
    """Rows of x, y, z and seconds since `origin`."""
    parts = []
    for cloud in clouds:
        points = read_points(cloud).ravel()
        parts.append(
            np.column_stack([*(points[axis] for axis in "xyz"), points["time"] + (seconds(cloud) - origin)])
        )
    rows = np.concatenate(parts)
    return rows[np.isfinite(rows).all(axis=1)]


def velodyne_driver(sensor: str) -> list[str]:
    model = DRIVER_MODELS[sensor]
    driver = {
        "model": f"'{model}'",
        "device_ip": "127.0.0.1",
        "gps_time": True,
        "timestamp_first_packet": True,
    }
    with tempfile.TemporaryDirectory() as folder:
        calibration = Path(folder, "unit.yaml")
        write = sys.executable, "-m", "lidar_sim_ros", "calibration", sensor, "-o", str(calibration)
        subprocess.run(write, check=True, stdout=sys.stderr)
        transform = {"model": f"'{model}'", "calibration": calibration, "organize_cloud": sensor != "hdl64e"}
        with (
            listening(PointCloud2, "velodyne_points", "points") as (node, (decoded, own)),
            running(*node_command("velodyne_driver", "velodyne_driver_node", driver)),
            running(*node_command("velodyne_pointcloud", "velodyne_transform_node", transform)),
            running(*LAUNCH, f"sensor:={sensor}", "packets:=true"),
        ):
            while len(decoded) < 30:
                rclpy.spin_once(node, timeout_sec=0.1)
    origin = seconds(decoded[20])
    theirs = timed_points(decoded[20:21], origin)
    ours = timed_points([cloud for cloud in own if abs(seconds(cloud) - origin) < 0.35], origin)
    ours = ours[(ours[:, 3] > -0.002) & (ours[:, 3] < 0.102)]  # the sensor moves, so a wrong stamp shows
    distances, nearest = KDTree(ours[:, :3]).query(theirs[:, :3])
    delays = np.abs(theirs[:, 3] - ours[nearest, 3])
    delay = f"{1e3 * np.median(delays):.2f}" if theirs[:, 3].any() else "It gives no times"
    return [f"`{sensor}`", f"`{model}`", f"{1e3 * np.median(distances):.1f}", delay]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["fast_lio", "velodyne"], help="one of the two")
    parser.add_argument(
        "--pace", type=float, default=1, help="FAST-LIO2's drives, as a multiple of real time"
    )
    options = parser.parse_args()
    rclpy.init(args=[])
    if options.only != "velodyne":
        header = ["Sensor", f"Poses, of {10 * SECONDS} scans", "Driven, m", "Aligned error, cm"]
        table("FAST-LIO2", header, (fast_lio(sensor, options.pace) for sensor in FAST_LIO_CASES))
    if options.only != "fast_lio":
        header = ["Sensor", "`model`", "Median distance, mm", "Median time difference, ms"]
        table("The Velodyne driver's points against our own", header, map(velodyne_driver, DRIVER_MODELS))


if __name__ == "__main__":
    main()
