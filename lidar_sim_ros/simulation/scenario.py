"""A run's settings, sorted by robot and by sensor. No mesh is loaded here."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.frames import EdgeSettings, FrameSettings
from lidar_sim_ros.core.motion_sensors import ImuSettings, OdometrySettings
from lidar_sim_ros.core.settings import Settings, setting
from lidar_sim_ros.core.text_files import read_yaml
from lidar_sim_ros.io.clouds.point_types import ExtraSettings, OutputSettings
from lidar_sim_ros.io.clouds.sweep import SensorOutput
from lidar_sim_ros.io.messages.timetable import Timetable
from lidar_sim_ros.io.packets.udp import PacketSettings
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.raydrop.options import RayDropSettings
from lidar_sim_ros.raydrop.stage import RayDrop
from lidar_sim_ros.scene.robot_model import RobotModel
from lidar_sim_ros.sensor.sensor import Sensor
from lidar_sim_ros.simulation.config import SCENARIO_KEYS, check_settings, with_files_beside
from lidar_sim_ros.simulation.driving.options import Drive
from lidar_sim_ros.simulation.mounting import declared_sensors, has_place, lidar_links
from lidar_sim_ros.simulation.names import check_name, robot_frames, sensor_frames
from lidar_sim_ros.simulation.options import (
    ALL_SETTINGS,
    RobotSettings,
    ScenarioSettings,
    SensorSettings,
    xacro_arguments,
)
from lidar_sim_ros.simulation.plans import RobotEntry, RobotPlan, SensorEntry, SensorPlan

S = TypeVar("S", bound=Settings)
MOST_SENSORS = 256
# The general settings that one robot, or one sensor, may give its own value.
ROBOT_KEYS = (
    *("robot_description", "robot_arguments", "speed", "ramp", "base_frame", "odometry_topic", "publish_tf"),
    *(key for kind in (EdgeSettings, Drive, OdometrySettings, ImuSettings) for key in kind.model_fields),
)
_SENSOR_KINDS = Optics, Physics, RayDropSettings, OutputSettings, ExtraSettings, PacketSettings
SENSOR_KEYS = (
    "sensor",
    "rate",
    "field_of_view",
    *(key for kind in _SENSOR_KINDS for key in kind.model_fields),
)
ReadModel = Callable[[RobotSettings], RobotModel | None]
_OWN_TOPICS = (
    "odom",
    "imu",
    "joint_states",
    "contacts",
    "cmd_vel",
    "scene",
    "points_ideal",
    "points_attenuated",
)
_OF_ONE_ROBOT = "pose", "base_pose", "trajectory", "mount"


class ScenarioFile(Settings):
    format: Literal[1] = setting(1, "The version of the scenario file's format.")
    robots: dict[str, dict[str, Any] | None] = setting(..., "The robots, each under its name.")


def read_from_file(settings: RobotSettings) -> RobotModel | None:
    """The robot's description. None if it has none, or if that is on a topic."""
    if not settings.robot_description or settings.is_topic:
        return None
    from lidar_sim_ros.scene.loaders.robot.description import read_robot  # trimesh is slow to import

    return read_robot(settings.robot_description, xacro_arguments(settings.robot_arguments))


class Scenario:
    """The robots of the file that `scenario` names; without one, a nameless robot.

    Args:
        values: The general settings, as `with_config` gives them.
        read_model: Gives a robot's description.
    """

    def __init__(self, values: dict[str, Any], read_model: ReadModel = read_from_file) -> None:
        check_settings(values, ALL_SETTINGS)
        self.values = values
        self.frames = FrameSettings.pick(values)
        self.file = ScenarioSettings.pick(values).scenario
        self.duration_ns = round(ScenarioSettings.pick(values).duration * 1e9)
        # Sensors that are alike share their rays and their model.
        self._sensors: dict[tuple, Sensor] = {}
        self._ray_drops: dict[RayDropSettings, RayDrop | None] = {}
        self._read_model = cache(read_model)
        self.robots = self._read_robots() if self.file else [self._only_robot()]
        self.sensors = [sensor for robot in self.robots for sensor in robot.sensors]
        if not 1 <= len(self.sensors) <= MOST_SENSORS:
            raise InputError(f"{self.file}: a scenario needs 1 to {MOST_SENSORS} sensors")

    def settings(self, plan: SensorPlan, kind: type[S]) -> S:
        return plan.settings(kind.pick(self.values))

    def sensor(self, plan: SensorPlan) -> Sensor:
        settings = self.settings(plan, SensorSettings)
        key = settings, plan.tag and plan.tag.load
        if key not in self._sensors:
            self._sensors[key] = settings.adjusted(plan.tag.load()) if plan.tag else settings.load()
        return self._sensors[key]

    def ray_drop(self, plan: SensorPlan) -> RayDrop | bool:
        settings = self.settings(plan, RayDropSettings)
        if settings not in self._ray_drops:
            self._ray_drops[settings] = RayDrop.from_settings(settings)
        return self._ray_drops[settings] or False

    def output(self, plan: SensorPlan) -> SensorOutput:
        layout = self.settings(plan, OutputSettings)
        extras = self.settings(plan, ExtraSettings)
        output = SensorOutput(plan.name, self.sensor(plan), layout, extras, plan.frames, bool(plan.tag))
        if plan.tag and plan.tag.is_laser_scan:
            return output._replace(scan_topic=plan.topic)
        return output._replace(cloud_topic=plan.topic)

    def timetable(self) -> Timetable:
        return Timetable([self.sensor(plan).datasheet.period_ns for plan in self.sensors])

    def _only_robot(self) -> RobotPlan:
        model = self._read_model(RobotSettings.pick(self.values))
        plain = SensorPlan("", self.frames, SensorEntry(), {})
        sensors = [plain]
        if model and model.lidars and "sensor" not in self.values:
            sensors = self._chosen_tags(model, plain)
        elif model and not model.lidars and plain.has_default_frame and not has_place(model, self.frames):
            links = lidar_links(model)
            if len(links) == 1 and not self.values.keys() & {"mount", "height"}:
                sensors = [replace(plain, frames=sensor_frames(self.frames, links[0]))]
        if len(sensors) == 1:
            sensors = [replace(sensors[0], name="")]
        elif self.values.get("mount"):
            raise InputError("the robot has several LiDARs, so `mount` needs `sensor_frame` to choose one")
        return RobotPlan("", self.frames, None, self.values, tuple(sensors), model)

    def _chosen_tags(self, model: RobotModel, plain: SensorPlan) -> list[SensorPlan]:
        """All of a description's LiDARs, or the one that `sensor_frame` chooses."""
        declared = _declared("", model, self.frames)
        if plain.has_default_frame:
            return declared
        frame = self.frames.sensor_frame
        if chosen := [
            plan for plan in declared if frame in (plan.frames.sensor_frame, self._link_frame(plan))
        ]:
            return [replace(chosen[0], frames=self.frames)]
        if len(declared) > 1:
            return [plain]
        (only,) = declared
        assert only.tag
        link = frame.removeprefix(self.frames.prefix)
        tag = only.tag._replace(link=link, pose=np.eye(4)) if model.has_link(link) else only.tag
        return [replace(only, frames=self.frames, tag=tag)]

    def _link_frame(self, plan: SensorPlan) -> str:
        return self.frames.of_link(plan.tag.link) if plan.tag else ""

    def _read_robots(self) -> list[RobotPlan]:
        if misplaced := [key for key in _OF_ONE_ROBOT if self.values.get(key)]:
            raise InputError(
                f"{misplaced[0]} cannot be set for a whole scenario: "
                f"in {self.file}, each robot or sensor has its own"
            )
        content = read_yaml(Path(self.file).expanduser())
        robots = []
        where = ""
        try:
            file = ScenarioFile(**{key: content[key] for key in SCENARIO_KEYS if key in content})
            for name, keys in file.robots.items():
                where = f"robot {name}: "
                robots.append(self._robot(name, keys or {}))
        except InputError as error:
            raise InputError(f"{self.file}: {where}{error}") from None
        return robots

    def _robot(self, name: str, keys: dict[str, Any]) -> RobotPlan:
        check_name("robot", name)
        entry, own = self._split(keys, RobotEntry, ROBOT_KEYS)
        if entry.route_start is None and (unused := own.keys() & {"speed", "ramp"}):
            raise InputError(f"{min(unused)} would have no effect without route_start")
        values = self.values | own
        check_settings(values, ALL_SETTINGS)
        frames = robot_frames(FrameSettings.pick(values), name)
        model = self._read_model(RobotSettings.pick(values))
        declared = _declared(name, model, frames) if model else []
        sensors = []
        for sensor_name, sensor_keys in entry.sensors.items():
            try:
                sensors.append(
                    self._listed_sensor(f"{name}/{sensor_name}", sensor_keys or {}, frames, declared)
                )
            except InputError as error:
                raise InputError(f"sensor {sensor_name}: {error}") from None
        return RobotPlan(name, frames, entry, values, tuple(sensors or declared), model)

    def _listed_sensor(
        self, name: str, keys: dict[str, Any], frames: FrameSettings, declared: list[SensorPlan]
    ) -> SensorPlan:
        """An entry that has the name of one of the `declared` sensors and names no `sensor` is that one."""
        entry, own = self._split(keys, SensorEntry, SENSOR_KEYS)
        own_name = name.partition("/")[2]
        plan = SensorPlan(name, sensor_frames(frames, entry.sensor_frame or own_name), entry, own)
        same = next((other for other in declared if other.name == name), None)
        if same and "sensor" not in own and "sensor" not in self.values:
            plan = replace(
                same, entry=entry, own=own, frames=plan.frames if entry.sensor_frame else same.frames
            )
        else:
            check_name("sensor", own_name)
        for kind in _SENSOR_KINDS:
            self.settings(plan, kind)
        self.sensor(plan)
        return plan

    def _split(
        self, keys: dict[str, Any], kind: type[S], general: tuple[str, ...]
    ) -> tuple[S, dict[str, Any]]:
        """An entry's own keys, and the general settings that it overrides."""
        known = [*kind.model_fields, *general]
        for key in keys:
            if key not in known:
                raise unknown("key", key, known)
        overrides = {key: value for key, value in keys.items() if key in general}
        return kind.pick(keys), with_files_beside(self.file, overrides)


def _declared(robot: str, model: RobotModel, frames: FrameSettings) -> list[SensorPlan]:
    """The LiDARs of a robot's description."""
    prefix = f"{robot}/" if robot else ""
    for tag in model.lidars:
        if tag.topic in _OWN_TOPICS:
            raise InputError(
                f"the robot's sensor {tag.name!r} has the topic {tag.topic!r}, which the simulator uses"
            )
    return [
        SensorPlan(prefix + tag.name, own, SensorEntry(), {}, tag, tag.topic and prefix + tag.topic)
        for tag, own in declared_sensors(model, frames)
    ]
