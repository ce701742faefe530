"""The host's walks, and the choice of which takes which of a sensor's rays."""

from functools import lru_cache

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import in_parallel
from lidar_sim_ros.core.scan import Hits, Rays
from lidar_sim_ros.raycast.findings import Findings, Outcome, finish
from lidar_sim_ros.raycast.ray_walk import cast_rays
from lidar_sim_ros.raycast.sector_rays import MAX_TURN, SectorRays, sector_rays
from lidar_sim_ros.raycast.sector_walk import cast_sectors
from lidar_sim_ros.raycast.single_ray import Limits
from lidar_sim_ros.raycast.world import Layer, Motion, World
from lidar_sim_ros.sensor.head import Head
from lidar_sim_ros.sensor.sensor import Sensor


class HostWalks:
    def __init__(self, threads: int) -> None:
        self._threads, self._layout = threads, lru_cache(16)(_layout)

    def cast(self, world: World, sensor: Sensor, motion: Motion, limits: Limits, out: Layer) -> None:
        sectors, rest = self._layout(sensor.head)
        if sectors and np.linalg.norm(motion.spin) * sectors.longest <= MAX_TURN:
            cast_sectors(world, sectors, motion, limits.near, limits.far, out, self._threads)
        else:
            rest = np.arange(len(sensor.rays))
        self.cast_chosen(world, sensor.rays, rest, motion, limits, out)

    def cast_chosen(
        self, world: World, rays: Rays, chosen: Array, motion: Motion, limits: Limits, out: Layer
    ) -> None:
        cast_rays(world, rays, chosen, motion, limits, out, self._threads)

    def finish(self, findings: Findings, hits: Hits, out: Outcome) -> None:
        in_parallel(lambda *share: finish(findings, *share, hits, out), self._threads)


def _layout(head: Head | None) -> tuple[SectorRays | None, Array]:
    """What the sector walk can take, and the rays that it leaves."""
    if not (head and (sectors := sector_rays(head))):
        return None, np.arange(0)
    every = np.arange(len(head.elevation) * head.columns).reshape(-1, head.columns)
    return sectors, np.delete(every, sectors.beam, axis=0).ravel()
