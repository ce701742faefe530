"""Launches the simulator and counts the scans that reach a subscriber: `python -m benchmarks.delivery`."""

import argparse
import os
import signal
import struct
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np
import psutil
import rclpy
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2

START_SECONDS = 120


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("launch_arguments", nargs="*", help="such as composed:=false")
    options = parser.parse_args()
    watch(options.launch_arguments, options.seconds)


def watch(
    arguments: list[str], duration: float, prepare: Callable[[Node], None] = lambda _: None
) -> list[float]:
    """Prints what arrived, and returns the launch's megabytes second by second."""
    rclpy.init(args=[])
    node = rclpy.create_node("delivery")
    stamps = []
    arrivals = []

    def count(raw: bytes) -> None:
        seconds, nanoseconds = struct.unpack_from("<iI", raw, 4)
        stamps.append(seconds + nanoseconds / 1e9)
        arrivals.append(time.time())

    node.create_subscription(PointCloud2, "points", count, 50, raw=True)
    prepare(node)
    sizes: list[float] = []
    started = time.time()
    command = ["ros2", "launch", "lidar_sim_ros", "sim.launch.py", *arguments]
    launch = psutil.Popen(command, start_new_session=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    try:
        while launch.poll() is None and time.time() < (
            arrivals[0] + duration if arrivals else started + START_SECONDS
        ):
            rclpy.spin_once(node, timeout_sec=0.1)
            if arrivals and len(sizes) < arrivals[-1] - arrivals[0]:
                sizes.append(
                    sum(p.memory_info().rss for p in (launch, *launch.children(recursive=True))) / 1e6
                )
        if len(stamps) < 2:
            raise SystemExit("no scans arrived")
        processes = [launch, *launch.children(recursive=True)]
        peak = sum(map(_peak_bytes, processes))
        cpu = sum(sum(p.cpu_times()[:2]) for p in processes)
    finally:
        if launch.poll() is None:
            os.killpg(launch.pid, signal.SIGINT)
        launch.wait()
    period = np.median(np.diff(stamps))
    lost = round((stamps[-1] - stamps[0]) / period) + 1 - len(stamps)
    delay = np.median(np.subtract(arrivals, stamps)) - period
    cores = cpu / (arrivals[-1] - started)
    print(
        f"{len(stamps)} scans at {1 / period:.1f} Hz, {lost} lost; "
        f"first after {arrivals[0] - started:.1f} s; "
        f"{1e3 * delay:.0f} ms from a sweep's end to the subscriber; {cores:.2f} cores; "
        f"{peak / 1e6:.0f} MB, summing each process's peak"
    )
    return sizes


def _peak_bytes(process: psutil.Process) -> int:
    with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
        return next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))


if __name__ == "__main__":
    main()
