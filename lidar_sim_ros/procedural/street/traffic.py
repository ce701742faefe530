"""Sets the street's oncoming cars and its walkers moving, from where they were placed."""

from dataclasses import replace

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.poses import transform
from lidar_sim_ros.procedural.street.roads import Frontage, oncoming_route, walk
from lidar_sim_ros.scene.paths import MotionPath

CAR_SPEED, WALKING_SPEED = 9.0, 1.35  # m/s; all on one loop keep the same, and so their distance
WALKS = 1.5, 2.5  # metres from the kerb, each way


class Loop:
    def __init__(self, points: Array, speed: float) -> None:
        self._points, self._path = points, MotionPath.through(points, speed=speed, loop=True)

    def from_near(self, position: Array) -> MotionPath:
        """The loop, begun at its point nearest to `position`."""
        nearest = np.linalg.norm(self._points - position, axis=1).argmin()
        return replace(self._path, start=self._path.curve.x[-1] / 2 * nearest / len(self._points))


def oncoming_lane() -> Loop:
    return Loop(oncoming_route(), CAR_SPEED)


def pavement(frontage: Frontage) -> Loop:
    return Loop(transform(frontage.pose, walk(frontage.length, *WALKS)), WALKING_SPEED)
