"""What the writers take: scans with their place in time and in the world, and the run that they belong to."""

from typing import NamedTuple

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.frames import EdgeSettings, FrameSettings
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.io.clouds.point_types import ExtraSettings, OutputSettings
from lidar_sim_ros.scene.motion import Ride
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.sensor.sensor import Sensor


class Sweep(NamedTuple):
    scan: Scan
    start_ns: int
    end_ns: int
    start_pose: Array
    end_pose: Array


class Run(NamedTuple):
    scene: Scene  # as it is for the latest sweep
    sensor: Sensor
    ride: Ride
    layout: OutputSettings
    extras: ExtraSettings
    frames: FrameSettings
    edges: EdgeSettings

    def records(self, sweep: Sweep) -> Array:
        return self.layout.pack(sweep.scan, self.sensor.head, sweep.start_ns)
