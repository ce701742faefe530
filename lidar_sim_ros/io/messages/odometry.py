"""What a robot's wheels tell it of its motion."""

from collections.abc import Sequence

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.motion_sensors import OdometrySettings
from lidar_sim_ros.core.poses import pose_from_rpy
from lidar_sim_ros.scene.body import Wheel


class Odometer:
    """Follows the base's true poses, which it must get in the order of time.

    Args:
        settings: Its errors.
        wheels: The robot's.
        rng: For its random drift.

    Attributes:
        error: The 4x4 pose of the world in the odometry's frame.
        last_pose: The 4x4 true pose that it got last, if any.
        wheel_angles: In radians, by joint.
        wheel_speeds: In rad/s, by joint.
    """

    def __init__(self, settings: OdometrySettings, wheels: Sequence[Wheel], rng: np.random.Generator) -> None:
        self.error = np.eye(4)
        self.wheel_angles = {wheel.joint: 0.0 for wheel in wheels}
        self.wheel_speeds = dict(self.wheel_angles)
        self._settings = settings
        self._wheels = wheels
        self._rng = rng
        self.last_pose: Array | None = None

    def jump(self, pose: Array, *, is_felt: bool) -> None:
        """The robot is put at another 4x4 pose. Unless that `is_felt`, the odometry goes on as it was."""
        if self.last_pose is not None and not is_felt:
            self.error = self.error @ self.last_pose @ np.linalg.inv(pose)
        self.last_pose = pose

    def follow(self, pose: Array, speed: float, turn_rate: float) -> None:
        """The base is at a 4x4 pose, with that forward speed in m/s and that rate in rad/s."""
        last = pose if self.last_pose is None else self.last_pose
        self.last_pose = pose
        if not (self._wheels or self._settings.drifts):
            return
        step = np.linalg.solve(last, pose)
        turn = float(np.arctan2(step[1, 0], step[0, 0]))
        for joint, left, radius in self._wheels:
            self.wheel_angles[joint] += (float(step[0, 3]) - turn * left) / radius
            self.wheel_speeds[joint] = (speed - turn_rate * left) / radius
        if self._settings.drifts:
            self.error = self.error @ last @ self._as_measured(step, turn) @ np.linalg.inv(pose)

    def _as_measured(self, step: Array, turn: float) -> Array:
        settings = self._settings
        distance = np.linalg.norm(step[:3, 3])
        deviations = settings.odometry_noise * np.sqrt([distance, distance, distance + abs(turn)])
        x, y, yaw = deviations * self._rng.standard_normal(3)
        measured = step @ pose_from_rpy(x, y, yaw=yaw + settings.odometry_turn_error * turn)
        measured[:3, 3] += settings.odometry_distance_error * step[:3, 3]
        return measured
