"""SemanticKITTI's labels, and the poses and calibration that it shares with KITTI's odometry set."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.labels import Label
from lidar_sim_ros.core.poses import TO_CAMERA
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.dataset.camera import PROJECTION, matrix_text
from lidar_sim_ros.io.messages.boxes import THINGS
from lidar_sim_ros.scene.scene import Scene

_WHEN_MOVING = {Label.CAR: 252, Label.BICYCLIST: 253, Label.PERSON: 254, Label.BUS: 257, Label.TRUCK: 258}


class Instances:
    """Numbers a scene's vehicles and people from 1. All else is 0."""

    def __init__(self, scene: Scene) -> None:
        members = scene.members
        self._ids = np.array([item.id for item in members], np.int64)
        things = self._ids[[item.label in THINGS for item in members]]
        if len(things) >= 2**16:
            raise InputError(f"the scene has {len(things):,} vehicles and people; labels can number 65,535")
        self._moving_class = np.array([_WHEN_MOVING.get(item.label, 0) for item in members], np.uint16)  # type: ignore[arg-type]
        self.of_object = np.zeros(self._ids.max(initial=0) + 2, np.uint16)  # the last is for id -1
        self.of_object[things] = 1 + np.arange(len(things))

    def labels(self, scan: Scan, moving: Array) -> Array:
        """For each point, its instance in the upper 16 bits and its class in the lower."""
        returned, (_, label, item) = np.isfinite(scan.echoes.range), scan.truth()
        label, item, when_moving = label[returned], item[returned], np.zeros_like(self.of_object)
        when_moving[self._ids] = self._moving_class * moving
        ghost = (label >= Label.SNOW) | (label == Label.GHOST)  # it has no class for weather but outlier
        item[ghost], label[ghost] = -1, Label.GHOST
        label = np.maximum(label, when_moving.take(item))
        return (self.of_object.take(item).astype("<u4") << 16) | label


def write_trajectory(folder: Path, poses: Sequence[Array], interval: float) -> None:
    """As in KITTI, the poses are the camera's, from its first."""
    cameras = TO_CAMERA @ np.linalg.inv(poses[0]) @ np.array(poses) @ TO_CAMERA.T
    (folder / "poses.txt").write_text("".join(f"{matrix_text(pose)}\n" for pose in cameras))
    (folder / "times.txt").write_text("".join(f"{k * interval:.6f}\n" for k in range(len(poses))))
    entries = {**{f"P{k}": PROJECTION for k in range(4)}, "Tr": TO_CAMERA}
    (folder / "calib.txt").write_text("".join(f"{name}: {matrix_text(x)}\n" for name, x in entries.items()))
