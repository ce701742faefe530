"""Where the one robot of a run without a scenario goes, and where its sensor sits on it."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.poses import pose_from_rpy
from lidar_sim_ros.scene.loaders.trajectories import read_trajectory
from lidar_sim_ros.scene.motion import Trajectory, drive, still
from lidar_sim_ros.scene.paths import MotionPath
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.scene.viewpoint import viewpoint
from lidar_sim_ros.simulation.options import SceneSettings

_log = logging.getLogger(__name__)


class Placement(NamedTuple):
    base: Trajectory
    mount: Array  # 4x4, the sensor on the base

    @staticmethod
    def of_sensor(path: Trajectory, mount: Array) -> "Placement":
        inverse = np.linalg.inv(mount)
        return Placement(lambda seconds: path(seconds) @ inverse, mount)


def sensor_path(settings: SceneSettings, scene: Scene) -> MotionPath | None:
    """The trajectory that was given, or else the scene file's."""
    return (
        read_trajectory(Path(settings.trajectory).expanduser()) if settings.trajectory else scene.sensor_path
    )


def on_route(scene: Scene, settings: SceneSettings, clearance: float, start: float = 0) -> Trajectory:
    """The drive round a street from `start` metres along it, for a base `clearance` metres up."""
    assert scene.route is not None
    return drive(np.add(scene.route, (0, 0, clearance)), settings.speed, settings.ramp, start)


def placement(
    settings: SceneSettings, scene: Scene, mount: Array | None = None, clearance: float = 0
) -> Placement:
    """By the first that there is of a pose, a path and a street's route; else at the scene's viewpoint.

    `mount` is the sensor's 4x4 pose on the base, if that is known. `clearance` is as for `on_route`.
    """
    if settings.mount:
        mount = pose_from_rpy(*settings.mount)
    if settings.pose:
        tilt = pose_from_rpy(0, 0, 0, *settings.pose[3:5])  # a level base, or cmd_vel would drive it downward
        return Placement.of_sensor(still(pose_from_rpy(*settings.pose)), tilt if mount is None else mount)
    path: Trajectory | None = sensor_path(settings, scene)
    if not path and scene.route is not None:
        above = pose_from_rpy(z=settings.height) if mount is None else mount
        return Placement(on_route(scene, settings, clearance), above)
    if not path:
        pose = viewpoint(scene)
        _log.info("the sensor stands at %.2f %.2f %.2f; set `pose` to move it", *pose[:3, 3])
        path = still(pose)
    return Placement.of_sensor(path, np.eye(4) if mount is None else mount)
