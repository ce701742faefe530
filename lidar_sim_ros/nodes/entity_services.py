"""`simulation_interfaces` for robots and objects: list, spawn, delete, and get and set their states."""

import itertools
import re
from typing import Any

import numpy as np
from geometry_msgs.msg import Pose
from simulation_interfaces import srv
from simulation_interfaces.msg import Bounds, EntityState, Result

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.nodes.conversions import is_pose, to_header, to_matrix, to_pose, to_vector, xyz
from lidar_sim_ros.nodes.live_world import LiveWorld
from lidar_sim_ros.nodes.requests import Refused, refusing, serve, source_of
from lidar_sim_ros.nodes.settings_node import SettingsNode
from lidar_sim_ros.simulation.entities import check_within_world
from lidar_sim_ros.simulation.resources import read_model


class EntityServices:
    def __init__(self, node: SettingsNode, world: LiveWorld) -> None:
        self._world = world
        self._frames = node.scenario.frames
        serve(node, srv.GetEntities, "get_entities", self._list)
        serve(node, srv.GetEntitiesStates, "get_entities_states", self._list_states)
        serve(node, srv.SpawnEntity, "spawn_entity", self._spawn)
        serve(node, srv.DeleteEntity, "delete_entity", self._delete)
        serve(node, srv.GetEntityState, "get_entity_state", self._get_state)
        serve(node, srv.SetEntityState, "set_entity_state", self._set_state)

    def _entities(self) -> dict[str, str]:
        """The Simulation's name for each entity. The nameless robot of a plain launch goes by its base frame.

        What other nodes move is left out, since its state is not known here.
        """
        theirs = {*self._world.external, *self._world.feed.tracked}
        names = self._world.simulation.entities
        return {name or self._frames.base_frame: name for name in names if name not in theirs}

    def _find(self, entity: str) -> str:
        if (name := self._entities().get(entity)) is None:
            raise Refused(Result.RESULT_NOT_FOUND, f"there is no entity {entity!r}: get_entities lists them")
        return name

    def _list(self, request: Any, response: Any) -> None:
        filters = request.filters
        if (
            filters.categories
            or filters.tags.tags
            or filters.bounds.type not in (Bounds.TYPE_EMPTY, Bounds.TYPE_SPHERE)
        ):
            raise Refused(
                Result.RESULT_FEATURE_UNSUPPORTED, "entities are filtered by name and by a sphere only"
            )
        try:
            pattern = re.compile(filters.filter)
        except re.error as error:
            raise Refused(
                Result.RESULT_OPERATION_FAILED, f"the filter is no regular expression: {error}"
            ) from None
        found = {entity: name for entity, name in self._entities().items() if pattern.search(entity)}
        response.entities = [entity for entity, name in found.items() if self._overlaps(name, filters.bounds)]

    def _overlaps(self, name: str, bounds: Bounds) -> bool:
        """Whether an object's own box, or a robot's origin, reaches into a sphere."""
        if bounds.type == Bounds.TYPE_EMPTY:
            return True
        if len(bounds.points) != 2:
            raise Refused(
                Result.RESULT_OPERATION_FAILED, "a sphere has two points: its centre and its radius"
            )
        simulation = self._world.simulation
        centre = (np.linalg.inv(simulation.get_state(name).pose) @ (*xyz(bounds.points[0]), 1))[:3]
        item = simulation.scene.objects.get(name)
        low, high = item.mesh.bounds if item and len(item.mesh) else np.zeros((2, 3))
        return bool(np.linalg.norm(centre - centre.clip(low, high)) <= bounds.points[1].x)

    def _list_states(self, request: Any, response: Any) -> None:
        self._list(request, response)
        names = self._entities()
        response.states = [self._state(names[entity]) for entity in response.entities]

    def _spawn(self, request: Any, response: Any) -> None:
        simulation = self._world.simulation
        resource = getattr(request, "entity_resource", request)  # the package's release 2 nests it
        source = source_of(resource, response)
        frame = self._frame(request.initial_pose.header.frame_id)
        pose = self._pose(frame, request.initial_pose.pose, response.INVALID_POSE)
        with refusing(response.RESOURCE_PARSE_ERROR):
            own_name, mesh = read_model(source, simulation.scene.material_table)
        name = request.name or own_name
        if not (name or request.allow_renaming):
            raise Refused(response.NAME_INVALID, "give a name, or allow renaming")
        name = name or "entity"
        if namespace := request.entity_namespace.strip("/"):
            name = f"{namespace}/{name}"
        taken = {*simulation.entities, *self._entities()}
        if name in taken and not request.allow_renaming:
            raise Refused(response.NAME_NOT_UNIQUE, f"the name {name!r} is taken")
        numbered = (f"{name}_{number}" for number in itertools.count(1))
        response.entity_name = next(free for free in itertools.chain([name], numbered) if free not in taken)
        simulation.spawn(response.entity_name, mesh, pose)
        self._world.edited()

    def _delete(self, request: Any, _: Any) -> None:
        self._world.simulation.delete(self._find(request.entity))
        self._world.edited()

    def _get_state(self, request: Any, response: Any) -> None:
        response.state = self._state(self._find(request.entity))

    def _state(self, name: str) -> EntityState:
        pose, velocity, angular_velocity = self._world.simulation.get_state(name)
        state = EntityState(
            header=to_header(self._world.stamp_ns, self._frames.world_frame), pose=to_pose(pose)
        )
        state.twist.linear = to_vector(velocity)
        state.twist.angular = to_vector(angular_velocity)
        return state

    def _set_state(self, request: Any, response: Any) -> None:
        name = self._find(request.entity)
        simulation = self._world.simulation
        frame = self._frame(request.state.header.frame_id)
        pose, velocity, angular_velocity = simulation.get_state(name)
        # The package's release 2 has a flag for each part.
        if getattr(request, "set_pose", True):
            pose = self._pose(frame, request.state.pose, response.INVALID_POSE)
        if getattr(request, "set_twist", True):
            velocity = frame[:3, :3] @ xyz(request.state.twist.linear)
            angular_velocity = frame[:3, :3] @ xyz(request.state.twist.angular)
        simulation.set_state(name, pose, velocity=velocity, angular_velocity=angular_velocity)
        self._world.edited(name)

    def _frame(self, frame: str) -> Array:
        """The 4x4 pose of a request's frame: the world, an entity, or a robot's base or sensor."""
        simulation = self._world.simulation
        if frame in ("", "world", self._frames.world_frame):
            return np.eye(4)
        for name, robot in simulation.robots.items():
            on_base = robot.mounts | {robot.frames.base_frame: np.eye(4)}
            if name in self._world.external:
                continue
            if frame == robot.frames.odom_frame:
                return self._world.truth.odom_pose(name)
            if frame in on_base:
                return robot.pose @ on_base[frame]
        if frame not in self._entities():
            raise Refused(
                Result.RESULT_NOT_FOUND, f"the frame {frame!r} is not the world's, a robot's or an entity's"
            )
        return simulation.get_state(self._find(frame)).pose

    @staticmethod
    def _pose(frame: Array, message: Pose, invalid: int) -> Array:
        if not is_pose(message.position, message.orientation):
            raise Refused(invalid, "a pose needs a finite position and a quaternion of length 1")
        pose = frame @ to_matrix(message.position, message.orientation)
        with refusing(invalid):
            check_within_world(pose)
        return pose
