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
LEVEL_RAYS = 32
CLEARANCE = 0.5  # metres that must be free all round
FLOOR_TOLERANCE = 0.2  # metres by which the floor may be higher or lower than under the default viewpoint
OPEN_VIEW = 3.0  # metres that must be free in some direction, which rules out the inside of an object


class Viewpoints:
    """Draws level poses on the floor that lies under the scene's default viewpoint.

    Args:
        scene: The scene to stand in.
        height: The sensor's height above that floor, in metres.
    """

    def __init__(self, scene: Scene, height: float) -> None:
        azimuths = np.linspace(0, 2 * np.pi, LEVEL_RAYS, endpoint=False)
        level = unit_vectors(azimuths, np.zeros(LEVEL_RAYS))
        probe = Sensor.from_rays([(0, 0, -1), *level], housing_radius=0.001)
        self._raycaster = Raycaster(scene, probe, threads=1)
        self._height = height
        self._extent = extent(scene)
        self._default = viewpoint(scene)
        self._floor_z = self._default[2, 3] - self._ranges(self._default)[0]

    def draw(self, rng: np.random.Generator) -> Array:
        """The sensor's 4x4 pose in the world. With no floor or no free place, it is the default viewpoint."""
        if not np.isfinite(self._floor_z):
            return self._default
        for _ in range(TRIES):
            x, y = rng.uniform(self._extent[0, :2], self._extent[1, :2])
            pose = pose_from_rpy(x, y, self._floor_z + self._height, yaw=rng.uniform(-np.pi, np.pi))
            if self._is_free(pose):
                return pose
        return self._default

    def _is_free(self, pose: Array) -> bool:
        down, *around = self._ranges(pose)
        is_on_floor = abs(down - self._height) < FLOOR_TOLERANCE
        return is_on_floor and CLEARANCE < min(around) < np.inf and max(around) > OPEN_VIEW

    def _ranges(self, pose: Array) -> Array:
        """Metres to the nearest surface: straight down, and then along each level ray."""
        return self._raycaster.cast(pose).hits.range[0].astype(float)
