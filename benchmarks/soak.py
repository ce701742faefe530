"""Runs the launch while objects come and go, and watches its memory: `python -m benchmarks.soak`."""

import argparse
import itertools

import numpy as np
from rclpy.node import Node
from visualization_msgs.msg import MarkerArray

from benchmarks.delivery import watch
from benchmarks.tables import table
from lidar_sim_ros.io.messages.markers import DELETE, Marker, write_markers
from lidar_sim_ros.scene.primitives import ellipsoid

STAYING = 50  # objects at a time


def churn(node: Node) -> None:
    """Five new meshes a second. Half are deleted later, and the rest expire."""
    publisher = node.create_publisher(MarkerArray, "scene", 100)
    numbers = itertools.count()
    rng = np.random.default_rng(0)
    ball = ellipsoid((1, 1, 1), segments=24).triangles.reshape(-1, 3)

    def change() -> None:
        number = next(numbers)
        pose = (*rng.uniform((4, -9, 0), (30, 9, 2)), 0, 0, 0, 1)
        points = ball * rng.uniform(0.3, 2, 3)
        lifetime = number % 2 * STAYING / 5
        new = Marker("base_link", "visitor", number, pose=pose, points=points, lifetime=lifetime)
        old = [Marker(ns="visitor", id=number - STAYING, action=DELETE)] * (1 - number % 2)
        publisher.publish(write_markers([new, *old]))

    node.create_timer(0.2, change)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    sizes = watch(["rviz:=false", "visibility:=200"], 60 * parser.parse_args().minutes, churn)
    table(
        "Megabytes in each fifth of the run", "12345", [[f"{x.mean():.0f}" for x in np.array_split(sizes, 5)]]
    )


if __name__ == "__main__":
    main()
