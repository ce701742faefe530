"""Free places to stand, in a scene that gives the sensor no path."""

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.poses import pose_from_rpy
from lidar_sim_ros.raycast.raycaster import Raycaster
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.scene.viewpoint import extent, viewpoint
from lidar_sim_ros.sensor.head import unit_vectors
from lidar_sim_ros.sensor.sensor import Sensor

TRIES = 200
CLEARANCE, STEP, VIEW = 0.5, 0.2, 3.0  # metres: all round; of the floor's level; of the longest free line


class Viewpoints:
    """Level poses on the floor that lies under the scene's default viewpoint."""

    def __init__(self, scene: Scene, height: float) -> None:
        around = unit_vectors(np.linspace(0, 2 * np.pi, 32, endpoint=False), np.zeros(32))
        probe = Sensor.from_rays([(0, 0, -1), *around], housing_radius=0.001)
        self._probe, self._height = Raycaster(scene, probe, threads=1), height
        self._default, self._extent = viewpoint(scene), extent(scene)
        self._floor = self._default[2, 3] - self._ranges(self._default)[0]

    def _ranges(self, pose: Array) -> Array:
        return self._probe.cast(pose).hits.range[0].astype(float)

    def draw(self, rng: np.random.Generator) -> Array:
        """The sensor's pose: with no floor or no room, at the default viewpoint."""
        for _ in range(TRIES if np.isfinite(self._floor) else 0):
            x, y = rng.uniform(self._extent[0, :2], self._extent[1, :2])
            pose = pose_from_rpy(x, y, self._floor + self._height, yaw=rng.uniform(-np.pi, np.pi))
            down, *around = self._ranges(pose)
            nearest = min(around)
            if abs(down - self._height) < STEP and CLEARANCE < nearest < np.inf and max(around) > VIEW:
                return pose
        return self._default
