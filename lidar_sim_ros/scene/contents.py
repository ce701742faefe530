"""What a loader or a generator hands to `Scene`."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.paths import MotionPath


class SceneContents(NamedTuple):
    """A scene as plain values."""

    objects: Sequence[SceneObject]
    paths: Mapping[str, MotionPath] = MappingProxyType({})  # of the objects that move, by name
    route: Array | None = None  # (n, 3) points on the ground along a closed loop that a car can drive
    sensor_path: MotionPath | None = None
