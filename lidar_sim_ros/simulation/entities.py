"""The edits that a test makes to a running scene, and the way back from them."""

from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.mesh import MAX_COORDINATE, Mesh
from lidar_sim_ros.scene.motion import Trajectory, drift, velocities_at
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.scene import Scene


class EntityState(NamedTuple):
    """Where a robot or an object is, and how it moves.

    Attributes:
        pose: 4x4, in the world.
        velocity: Three numbers in m/s, in the world's axes.
        angular_velocity: Three numbers in rad/s, in the world's axes.
    """

    pose: Array
    velocity: Array
    angular_velocity: Array


def state_on(path: Trajectory, seconds: float) -> EntityState:
    return EntityState(np.array(path(seconds)), *velocities_at(path, seconds))


def check_within_world(pose: Array) -> None:
    if np.abs(pose).max() > MAX_COORDINATE:
        raise InputError(f"a position must be within {MAX_COORDINATE:g} m of the origin")


class SceneEdits:
    """Edits a scene, and keeps what it held at the start."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._start: tuple[dict[str, SceneObject], dict[str, Trajectory]] | None = None

    def begin(self) -> None:
        """What the scene holds at the first call is its start. Until then the user may still furnish it."""
        self._start = self._start or (dict(self._scene.objects), dict(self._scene.paths))

    def spawn(self, name: str, mesh: Mesh, pose: Array) -> SceneObject:
        self.begin()
        assert self._start
        ids = [item.id for item in (*self._scene.members, *self._start[0].values())]
        item = SceneObject(name, max(ids, default=-1) + 1, mesh, pose)
        self._scene.put(item)
        return item

    def delete(self, name: str) -> None:
        self.begin()
        self._scene.remove(name)

    def state(self, name: str, seconds: float) -> EntityState:
        if path := self._scene.paths.get(name):
            return state_on(path, seconds)
        item = self._scene.objects[name]
        return EntityState(item.pose, item.velocity, item.angular_velocity)

    def set_state(self, name: str, state: EntityState, seconds: float) -> None:
        self.begin()
        self._scene.move(name, state.pose)
        is_moving = state.velocity.any() or state.angular_velocity.any()
        path = drift(state.pose, seconds, state.velocity, state.angular_velocity) if is_moving else None
        self._scene.follow({name: path})

    def delete_spawned(self) -> None:
        if self._start:
            self._scene.leave_out([name for name in self._scene.objects if name not in self._start[0]])

    def restore(self) -> None:
        if not self._start:
            return
        scene = self._scene
        objects, paths = self._start
        self._start = None
        if list(scene.objects) != list(objects):
            scene.leave_out(list(scene.objects))  # all, so that their order comes back too
        for name, item in objects.items():
            if scene.objects.get(name) is not item:
                scene.put(item)
        scene.follow(dict.fromkeys(scene.paths))
        scene.follow(paths)
