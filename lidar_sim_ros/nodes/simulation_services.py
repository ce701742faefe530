"""`simulation_interfaces` for the run as a whole: features, state, reset, steps and worlds."""

from pathlib import Path
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from simulation_interfaces import srv
from simulation_interfaces.action import SimulateSteps
from simulation_interfaces.msg import Result, SimulationState, SimulatorFeatures

from lidar_sim_ros.nodes.controls import NEEDS_OWN_CLOCK, Controls
from lidar_sim_ros.nodes.own_clock import StepFailed
from lidar_sim_ros.nodes.requests import SUFFIXES, Refused, refusing, serve, source_of
from lidar_sim_ros.nodes.settings_node import SettingsNode
from lidar_sim_ros.scene.loaders.meshes.xml_tree import is_xml
from lidar_sim_ros.scene.scene import STREET, Scene
from lidar_sim_ros.simulation.options import SceneSettings
from lidar_sim_ros.simulation.resources import read_scene

FEATURES = (
    *("SPAWNING", "SPAWNING_RESOURCE_STRING", "DELETING", "ENTITY_STATE_GETTING", "ENTITY_STATE_SETTING"),
    *("SIMULATION_RESET", "SIMULATION_RESET_SPAWNED", "SIMULATION_STATE_GETTING", "SIMULATION_STATE_SETTING"),
    *("WORLD_LOADING", "WORLD_RESOURCE_STRING"),
)
WITH_OWN_CLOCK = (
    "SIMULATION_STATE_PAUSE",
    "STEP_SIMULATION_SINGLE",
    "STEP_SIMULATION_MULTIPLE",
    "STEP_SIMULATION_ACTION",
)
Scope = srv.ResetSimulation.Request
EVERY_SCOPE = Scope.SCOPE_TIME | Scope.SCOPE_STATE | Scope.SCOPE_SPAWNED


class SimulationServices:
    def __init__(self, node: SettingsNode, controls: Controls) -> None:
        self._node = node
        self._controls = controls
        self._was_stopped = False
        node.create_service(srv.GetSimulatorFeatures, "get_simulator_features", self._features)
        serve(node, srv.GetSimulationState, "get_simulation_state", self._get_state)
        serve(node, srv.SetSimulationState, "set_simulation_state", self._set_state)
        serve(node, srv.ResetSimulation, "reset_simulation", self._reset)
        serve(node, srv.StepSimulation, "step_simulation", self._step)
        if hasattr(srv, "LoadWorld"):  # since the package's release 1.1
            serve(node, srv.LoadWorld, "load_world", self._load_world)
        self._action = ActionServer(
            node,
            SimulateSteps,
            "simulate_steps",
            self._simulate_steps,
            callback_group=ReentrantCallbackGroup(),
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )

    def _features(self, _: Any, response: Any) -> Any:
        names = FEATURES + WITH_OWN_CLOCK if self._controls.clock else FEATURES
        known = [getattr(SimulatorFeatures, name) for name in names if hasattr(SimulatorFeatures, name)]
        response.features = SimulatorFeatures(
            features=sorted(known),
            spawn_formats=[suffix.removeprefix(".") for suffix in SUFFIXES],
            custom_info="lidar_sim_ros. One step is one sweep of the fastest sensor.",
        )
        return response

    def _state(self) -> int:
        if not self._controls.is_paused:
            return SimulationState.STATE_PLAYING
        is_stopped = self._was_stopped and not self._controls.world.time_ns
        return SimulationState.STATE_STOPPED if is_stopped else SimulationState.STATE_PAUSED

    def _get_state(self, _: Any, response: Any) -> None:
        response.state.state = self._state()

    async def _set_state(self, request: Any, response: Any) -> None:
        wanted = request.state.state
        if wanted == self._state():
            raise Refused(response.ALREADY_IN_TARGET_STATE, "the simulation is in that state already")
        if wanted == SimulationState.STATE_QUITTING:
            self._node.is_finished = True
        elif wanted > SimulationState.STATE_QUITTING:
            raise Refused(
                response.INCORRECT_TRANSITION, "the states to set are stopped, playing, paused and quitting"
            )
        elif not self._controls.clock:
            raise Refused(Result.RESULT_FEATURE_UNSUPPORTED, NEEDS_OWN_CLOCK)
        else:
            self._controls.pause(wanted != SimulationState.STATE_PLAYING)
            self._was_stopped = wanted == SimulationState.STATE_STOPPED
            if self._was_stopped:
                await self._controls.restart()

    async def _reset(self, request: Any, _: Any) -> None:
        if request.scope == Scope.SCOPE_SPAWNED:
            self._controls.world.simulation.delete_spawned()
            self._controls.world.edited()
        elif request.scope == Scope.SCOPE_DEFAULT or request.scope & EVERY_SCOPE == EVERY_SCOPE:
            await self._controls.restart()
        else:
            raise Refused(Result.RESULT_FEATURE_UNSUPPORTED, "reset everything, or only what was spawned")

    async def _step(self, request: Any, _: Any) -> None:
        if not self._controls.clock:
            raise Refused(Result.RESULT_FEATURE_UNSUPPORTED, NEEDS_OWN_CLOCK)
        await self._controls.step(request.steps)

    async def _simulate_steps(self, goal: Any) -> Any:
        steps = goal.request.steps
        result = Result(result=Result.RESULT_OK)
        try:
            for done in range(1, steps + 1):
                if goal.is_cancel_requested:
                    goal.canceled()
                    result = Result(
                        result=Result.RESULT_OPERATION_FAILED, error_message="the goal was cancelled"
                    )
                    break
                await self._controls.step(1)
                goal.publish_feedback(
                    SimulateSteps.Feedback(completed_steps=done, remaining_steps=steps - done)
                )
            else:
                goal.succeed()
        except StepFailed as error:
            goal.abort()
            result = Result(result=Result.RESULT_OPERATION_FAILED, error_message=str(error))
        return SimulateSteps.Result(result=result)

    async def _load_world(self, request: Any, response: Any) -> None:
        """The old world stays if the new one cannot be read."""
        world = self._controls.world
        resource = getattr(request, "world_resource", request)  # the package's release 2 nests it
        settings = self._node.settings(SceneSettings)
        materials = world.simulation.scene.material_table
        source = STREET if resource.uri == STREET else source_of(resource, response)
        with refusing(response.RESOURCE_PARSE_ERROR):
            is_street = source == STREET
            scene = (
                Scene.street(settings.street_seed, materials=materials)
                if is_street
                else read_scene(source, materials)
            )
        other = world.in_world(settings.with_traffic(scene))
        if self._controls.clock:
            self._controls.pause(True)
            self._was_stopped = True
        await self._controls.restart(other)
        response.world.name = "" if is_xml(source) else Path(source).stem
        response.world.world_resource.uri = resource.uri
