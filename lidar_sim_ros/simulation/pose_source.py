"""Where the sweep loop gets its poses: from the robots' own motion, or from whoever else moves them."""

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.scene.body import Locate
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.simulation.robot import MountedSensor, Robot


class PosePending(Exception):
    """A pose is probably on its way, so the sweep is to be tried again."""


class NoSweep(Exception):
    """This sweep cannot be cast, nor any that starts before the simulated time `resume_ns`."""

    def __init__(self, resume_ns: int = 0) -> None:
        self.resume_ns = resume_ns


class PoseSource:
    """The robots' own motion. The raycaster node extends it with TF, odometry and markers.

    `start` and `end` are the simulated times of a sweep, in seconds.
    """

    def sensor_poses(self, sensor: MountedSensor, start: float, end: float) -> Array:
        """The sensor in the world at both times, 2 x 4 x 4."""
        return sensor.robot.motion([start, end]) @ sensor.mount

    def body_poses(self, robot: Robot, start: float, end: float) -> tuple[Array, Locate] | None:
        """The poses and the `locate` for `Body.move`, or None if nobody knows where the robot is."""
        return robot.motion([start, end]), {robot.frames.base_frame: np.eye(4)}.get

    def scenery(self, scene: Scene, start: float, period: float) -> list[Scene]:
        """All but the robots, moved for the sweep."""
        scene.set_time(start, period)
        return [scene]

    def known_until(self, sensor: MountedSensor, time_ns: int) -> int:
        """The latest simulated time, up to `time_ns`, for which the sensor's pose is known."""
        return time_ns
