"""Owns the Simulation: publishes its scene as markers, moves its robots, and tells the truth about both."""

from importlib.util import find_spec

from rclpy.callback_groups import ReentrantCallbackGroup
from std_srvs.srv import Trigger

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.frames import EdgeSettings
from lidar_sim_ros.core.motion_sensors import ImuSettings, OdometrySettings
from lidar_sim_ros.nodes.controls import Controls
from lidar_sim_ros.nodes.live_world import LiveWorld
from lidar_sim_ros.nodes.own_clock import StepFailed
from lidar_sim_ros.nodes.robot_inputs import RobotInputs
from lidar_sim_ros.nodes.robot_shapes import RobotShapes
from lidar_sim_ros.nodes.settings_node import SettingsNode
from lidar_sim_ros.simulation.driving.options import Drive
from lidar_sim_ros.simulation.options import (
    PaceSettings,
    PoseSourceSettings,
    PublisherSettings,
    SceneSettings,
)


class ScenePublisherNode(SettingsNode):
    def __init__(self) -> None:
        super().__init__(
            "scene_publisher",
            fixed=[
                SceneSettings,
                Drive,
                OdometrySettings,
                ImuSettings,
                PoseSourceSettings,
                PublisherSettings,
                EdgeSettings,
            ],
            live=[PaceSettings],
        )
        self.use_settings()
        self.world = LiveWorld(self)

    def use_settings(self) -> None:
        if self.settings(PaceSettings) != PaceSettings() and not self.has_own_clock:
            raise InputError("paused and real_time_factor need own_clock")

    def start(self) -> None:
        self._controls = Controls(self, self.world)
        RobotShapes(self, self.world)
        for name in self.world.simulation.robots.keys() - self.world.external:
            RobotInputs(self, self.world, name)
        if self.has_own_clock:
            self.create_service(Trigger, "~/step", self._step, callback_group=ReentrantCallbackGroup())
        if find_spec("simulation_interfaces"):
            from lidar_sim_ros.nodes.entity_services import EntityServices
            from lidar_sim_ros.nodes.simulation_services import SimulationServices

            self._services_of_tests = (
                SimulationServices(self, self._controls),
                EntityServices(self, self.world),
            )
        else:
            self.get_logger().info(
                "spawning and resetting are off: the package simulation_interfaces is missing"
            )

    async def _step(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            await self._controls.step(1)
        except StepFailed as error:
            return Trigger.Response(success=False, message=str(error))
        return Trigger.Response(success=True, message=f"the clock is at {self.world.stamp_ns / 1e9} s")


NODE = ScenePublisherNode
