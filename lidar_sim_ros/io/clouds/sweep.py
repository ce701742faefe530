"""What the writers take: scans with their place in time and in the world, and the sensor that made them."""

from typing import NamedTuple

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.frames import FrameSettings
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.io.clouds.point_types import ExtraSettings, OutputSettings
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.sensor.sensor import Sensor


class Sweep(NamedTuple):
    name: str  # of its sensor
    scan: Scan
    start_ns: int  # stamps
    end_ns: int
    start_pose: Array  # 4x4, sensor to world
    end_pose: Array
    scene: Scene  # all that the rays could hit; it is as they found it until the next sweep is cast
    own_id: int  # the object id of the robot that carries the sensor


class SensorOutput(NamedTuple):
    """How one sensor's scans are published or written."""

    name: str  # such as rover/top, its topics' namespace; empty if there is no scenario
    sensor: Sensor
    layout: OutputSettings
    extras: ExtraSettings
    frames: FrameSettings
    is_declared: bool = False  # whether it comes from the robot's description
    # Topics that the robot's description gives it, in place of `points` and `scan` in its namespace.
    cloud_topic: str = ""
    scan_topic: str = ""

    def records(self, sweep: Sweep) -> Array:
        return self.layout.pack(sweep.scan, self.sensor.head, sweep.start_ns)
