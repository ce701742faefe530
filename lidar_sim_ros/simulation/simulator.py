"""The three stages in a row."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.stage import attenuate
from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.device import HOST, Device
from lidar_sim_ros.core.checks import finite_array
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.io.clouds.points import pack_many
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.raycast.raycaster import Raycaster
from lidar_sim_ros.raydrop.stage import RayDrop
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.sensor.sensor import Sensor
from lidar_sim_ros.simulation.stages import LaterStages


def _of_raycaster(name: str) -> Any:
    return property(
        lambda self: getattr(self.raycaster, name), lambda self, value: setattr(self.raycaster, name, value)
    )


class Simulator(LaterStages):
    """A sensor in a scene. Each argument is an attribute too, and may be replaced between scans.

    `ray_drop` is True for the shipped model, False for none, or a `RayDrop`. `threads` of 0 means all
    cores; it never changes a result. `device` comes from `choose_device`.

    It can be copied, pickled, and shared among threads.
    """

    scene = _of_raycaster("scene")
    sensor = _of_raycaster("sensor")
    optics = _of_raycaster("optics")
    ignore = _of_raycaster("ignore")
    threads = _of_raycaster("threads")
    device = _of_raycaster("device")

    def __init__(
        self,
        scene: Scene,
        sensor: Sensor,
        *,
        weather: Weather | None = None,
        physics: Physics | None = None,
        optics: Optics | None = None,
        ray_drop: RayDrop | bool = True,
        seed: int = 0,
        threads: int = 0,
        device: Device = HOST,
    ) -> None:
        self.raycaster = Raycaster(scene, sensor, optics=optics, threads=threads, device=device)
        self.weather = weather
        self.physics = physics
        self.ray_drop = ray_drop
        self.seed = seed
        self.next_frame = 0

    def scan(
        self,
        pose: ArrayLike,
        *,
        velocity: ArrayLike = (0, 0, 0),
        angular_velocity: ArrayLike = (0, 0, 0),
        frame: int | None = None,
    ) -> Scan:
        """One sweep, with pose and velocities as for `Raycaster.cast`.

        The seed and the frame number fix every random draw. Frames count up unless one is given.
        """
        with self._frames(1, frame) as (number,):
            return self._run(pose, velocity, angular_velocity, number).on_host()

    def clouds(
        self,
        poses: ArrayLike,
        *,
        velocities: ArrayLike = (0, 0, 0),
        angular_velocities: ArrayLike = (0, 0, 0),
    ) -> list[Array]:
        """The next sweeps, from n poses, as PointCloud2 records. Give one velocity for all, or n."""
        poses = finite_array("poses", poses, -1, 4, 4)
        motions = (
            finite_array("velocities", np.tile(v, (len(poses), 1)) if np.ndim(v) == 1 else v, len(poses), 3)
            for v in (velocities, angular_velocities)
        )
        with self._frames(len(poses)) as frames:
            return pack_many(self._run(*sweep) for sweep in zip(poses, *motions, frames, strict=True))

    def _run(self, pose: ArrayLike, velocity: ArrayLike, angular_velocity: ArrayLike, frame: int) -> Scan:
        caster, seed = self.raycaster, self.seed
        sheet, table = caster.sensor.datasheet, caster.scene.material_table
        scan = caster.cast(pose, velocity=velocity, angular_velocity=angular_velocity, frame=frame)
        scan = attenuate(
            scan, sheet, self.weather, self.physics, materials=table, seed=seed, threads=caster.threads
        )
        if self.ray_drop:
            scan = self.ray_drop.apply(
                scan, caster.sensor, materials=table, seed=seed, threads=caster.threads
            )
        return scan
