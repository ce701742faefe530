"""A scan with its place in time and in the world, as the writers take it."""

from typing import NamedTuple

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.scan import Scan


class Sweep(NamedTuple):
    scan: Scan
    start_ns: int
    end_ns: int
    start_pose: Array
    end_pose: Array
