"""One sequence's frames, simulated. Each depends on the recipe and its own number alone."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.poses import pose_from_rpy, velocities
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.dataset.recipe import RANDOM_STREET, Recipe
from lidar_sim_ros.dataset.viewpoints import Viewpoints
from lidar_sim_ros.procedural.random_street.build import random_street
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.raydrop.options import RayDropSettings
from lidar_sim_ros.raydrop.stage import RayDrop
from lidar_sim_ros.scene.motion import Ride
from lidar_sim_ros.scene.scene import STREET, Scene
from lidar_sim_ros.simulation.options import MaterialSettings, SceneSettings, SensorSettings
from lidar_sim_ros.simulation.simulator import Simulator

MOVING = 0.1  # m/s
# Sequences mostly share these, and with them the BVHs and all that the stages prepare for a sensor.
_sensor, _materials = lru_cache(4)(SensorSettings.load), lru_cache(2)(MaterialSettings.load)
_ray_drop, _scene = lru_cache(2)(RayDrop.from_settings), lru_cache(2)(SceneSettings.load_scene)


def shared_scene(values: dict[str, Any]) -> Scene:
    settings, materials = SceneSettings.pick(values), _materials(MaterialSettings.pick(values))
    same = "scene", "left_out", "traffic", *["street_seed"] * (settings.scene == STREET)
    return _scene(SceneSettings(**{name: getattr(settings, name) for name in same}), materials)


class Frame(NamedTuple):
    scan: Scan
    before: Scan  # the same before ray-drop
    keep: Array  # each ray's chance of surviving ray-drop
    moving: Array  # for each of the scene's objects


class Sequence:
    def __init__(self, recipe: Recipe, number: int) -> None:
        self.recipe, self.values = recipe, recipe.of_sequence(number)
        self._first, values = number * recipe.layout.sequence_length, self.values
        self.sensor = _sensor(SensorSettings.pick(values | {"seed": 0}))
        self.interval = recipe.layout.stride * self.sensor.datasheet.period
        self._settings = SceneSettings.pick(values)
        self._viewpoints: Viewpoints | None = None
        self._start, self._lap = self._first * self.interval, np.inf
        self.scene, self._ride = self._stage()
        self._ray_drop = _ray_drop(RayDropSettings.pick(values))
        self._simulator = Simulator(
            self.scene,
            self.sensor,
            weather=Weather.pick(values),
            physics=Physics.pick(values),
            optics=Optics.pick(values),
            ray_drop=False,
            seed=values["seed"],
            threads=recipe.threads,
        )

    def _stage(self) -> tuple[Scene, Ride | None]:
        settings = self._settings
        if settings.scene == RANDOM_STREET:
            length = settings.speed * self.interval * self.recipe.layout.sequence_length
            scene, drive = random_street(
                settings.street_seed,
                length,
                settings.speed,
                stock=self.recipe.seed,
                alone=settings.ramp > 0 or not settings.traffic,  # it would not keep the traffic's pace
                materials=_materials(MaterialSettings.pick(self.values)),
            )
            scene, self._start = settings.edited(scene), 0
            if not settings.trajectory:
                mount = pose_from_rpy(*settings.mount or (0, 0, settings.height))
                return scene, Ride(replace(drive, ramp=settings.ramp), mount)
        else:
            scene = shared_scene(self.values)
        if (path := settings.path(scene)) and not path.loop:
            self._lap = path.curve.x[-1] + path.ramp  # more frames of its end would all be alike
        if path or settings.pose or scene.route is not None:
            return scene, settings.ride(scene)
        scene.set_time(0)
        self._viewpoints = Viewpoints(scene, settings.mount[2] if settings.mount else settings.height)
        return scene, None

    def frame(self, index: int) -> Frame:
        """`index` counts within the sequence. The scene stays as this frame saw it until the next call."""
        scene, period = self.scene, self.sensor.datasheet.period
        seconds = (self._start + index * self.interval) % self._lap
        scene.set_time(seconds, period)
        moving = np.linalg.norm(scene.transforms.velocity, axis=1) > MOVING
        start, end = self._poses(index, np.array([seconds, seconds + period]))
        if not self.recipe.layout.skew:
            end = start
            scene.halt()
        velocity, spin = velocities(start, end, period)
        simulator = self._simulator
        before = simulator.scan(
            start, velocity=velocity, angular_velocity=spin, frame=index * self.recipe.layout.stride
        )
        if not self._ray_drop:
            return Frame(before, before, np.ones(len(before.rays), np.float32), moving)
        scan, keep = self._ray_drop.apply_with_map(
            before, self.sensor, scene.material_table, simulator.seed, self.recipe.threads
        )
        return Frame(scan, before, keep, moving)

    def _poses(self, index: int, seconds: Array) -> Array:
        """The sensor at the start and the end of the sweep."""
        if self._settings.pose:
            pose = pose_from_rpy(*map(float, self.recipe.draw("pose", self._first + index)))
        elif self._viewpoints:
            tilt = pose_from_rpy(0, 0, 0, *(self._settings.mount or (0,) * 6)[3:])
            pose = self._viewpoints.draw(self.recipe.rng("viewpoint", self._first + index)) @ tilt
        else:
            assert self._ride
            return self._ride.sensor(seconds)
        return np.array([pose, pose])
