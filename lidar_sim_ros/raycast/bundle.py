"""One set of rays, with the choice of which walk takes which."""

import numpy as np

from lidar_sim_ros.raycast.ray_walk import Limits, cast_rays
from lidar_sim_ros.raycast.sector_rays import MAX_TURN, sector_rays
from lidar_sim_ros.raycast.sector_walk import cast_sectors
from lidar_sim_ros.raycast.world import Layer, Motion, World
from lidar_sim_ros.sensor.sensor import Sensor


class Bundle:
    def __init__(self, sensor: Sensor) -> None:
        self.rays, self._sectors = sensor.rays, sector_rays(sensor.head)
        self._all = np.arange(len(self.rays))
        if self._sectors:
            self._others = np.delete(self._all.reshape(self.rays.shape), self._sectors.beam, axis=0).ravel()

    def cast(self, world: World, motion: Motion, limits: Limits, out: Layer, threads: int) -> None:
        rest = self._all
        if self._sectors and np.linalg.norm(motion.spin) * self._sectors.longest <= MAX_TURN:
            cast_sectors(world, self._sectors, motion, limits.near, limits.far, out, threads)
            rest = self._others
        cast_rays(world, self.rays, rest, motion, limits, out, threads)
