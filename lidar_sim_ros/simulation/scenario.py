"""A run's settings, sorted by robot and by sensor. Nothing large is loaded here."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import model_validator

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.frames import EdgeSettings, FrameSettings
from lidar_sim_ros.core.poses import check_radians
from lidar_sim_ros.core.settings import Settings, setting
from lidar_sim_ros.core.text_files import read_yaml
from lidar_sim_ros.io.clouds.point_types import ExtraSettings, OutputSettings
from lidar_sim_ros.io.clouds.sweep import SensorOutput
from lidar_sim_ros.io.messages.timetable import Timetable
from lidar_sim_ros.io.packets.udp import PacketSettings
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.raydrop.options import RayDropSettings
from lidar_sim_ros.raydrop.stage import RayDrop
from lidar_sim_ros.sensor.sensor import Sensor
from lidar_sim_ros.simulation.config import SCENARIO_KEYS, check_settings, with_files_beside
from lidar_sim_ros.simulation.names import check_name, robot_frames, sensor_frames
from lidar_sim_ros.simulation.options import (
    ALL_SETTINGS,
    Pose,
    PoseSourceSettings,
    PublisherSettings,
    RobotSettings,
    ScenarioSettings,
    SensorSettings,
    Six,
    numbers,
)

S = TypeVar("S", bound=Settings)
TRUE_ODOMETRY = "ground_truth/odom"
MOST_SENSORS = 256
# The general settings that one robot, or one sensor, may give its own value.
ROBOT_KEYS = (
    *("robot_description", "speed", "ramp", "base_frame", "odometry_topic", "publish_tf"),
    *EdgeSettings.model_fields,
)
_SENSOR_KINDS = Optics, Physics, RayDropSettings, OutputSettings, ExtraSettings, PacketSettings
SENSOR_KEYS = (
    "sensor",
    "rate",
    "field_of_view",
    *(key for kind in _SENSOR_KINDS for key in kind.model_fields),
)
_OF_ONE_ROBOT = "pose", "trajectory", "mount"


class ScenarioFile(Settings):
    format: Literal[1] = setting(1, "The version of the scenario file's format.")
    robots: dict[str, dict[str, Any] | None] = setting(..., "The robots, each under its name.")


class RobotEntry(Settings):
    pose: Pose | None = setting(
        None, "Where its base starts: x y z roll pitch yaw, in metres and radians. Unset, at the origin."
    )
    velocity: Annotated[Six, numbers("x", "y", "z", "roll", "pitch", "yaw")] | None = setting(
        None, "Its steady velocity from that pose: along and about its own x, y and z, in m/s and rad/s."
    )
    path: dict[str, Any] | None = setting(
        None, "In place of a pose, waypoints or a trajectory file for its base, with the keys of a path."
    )
    route_start: float | None = setting(
        None, "In place of a pose, drive round the street at `speed`, from this many metres along it.", ge=0
    )
    sensors: dict[str, dict[str, Any] | None] = setting({}, "Its sensors, each under its name.")

    @model_validator(mode="after")
    def _one_motion(self) -> "RobotEntry":
        ways = self.pose or self.velocity, self.path, self.route_start
        if sum(way is not None for way in ways) > 1:
            raise ValueError("give only one of a pose with its velocity, a path, and route_start")
        check_radians(self.pose[3:] if self.pose else ())
        return self


class SensorEntry(Settings):
    mount: Pose | None = setting(
        None,
        "Its pose on the base: x y z roll pitch yaw, in metres and radians. Unset, at its URDF link.",
    )
    sensor_frame: str = setting(
        "",
        "Its URDF link, and its TF frame after the robot's name. Unset, the sensor's own name.",
        pattern="^[^/]*$",
    )

    @model_validator(mode="after")
    def _in_radians(self) -> "SensorEntry":
        check_radians(self.mount[3:] if self.mount else ())
        return self


@dataclass(frozen=True, eq=False)
class SensorPlan:
    name: str  # with its robot's, such as rover/top; empty if there is no scenario file
    frames: FrameSettings
    entry: SensorEntry
    own: dict[str, Any]  # the settings in which it differs from the other sensors

    def settings(self, general: S) -> S:
        """This sensor's, from those that hold for all."""
        if self.own.get("ray_drop") == "none":
            return general.changed({"model": "", "shadow": ""} | self.own)
        return general.changed(self.own) if self.own else general


@dataclass(frozen=True, eq=False)
class RobotPlan:
    name: str  # empty if there is no scenario file
    frames: FrameSettings
    entry: RobotEntry | None  # None if there is no scenario file: `SceneSettings` then places it
    values: dict[str, Any]  # all settings, as they hold for this robot
    sensors: tuple[SensorPlan, ...]

    @property
    def description(self) -> RobotSettings:
        return RobotSettings.pick(self.values)

    @property
    def odometry_topic(self) -> str:
        """Where the raycaster finds the true pose, within the robot's namespace; empty for TF."""
        topic = PoseSourceSettings.pick(self.values).odometry_topic
        is_published = PublisherSettings.pick(self.values).publish_tf
        return "" if self.entry and topic == TRUE_ODOMETRY and not is_published else topic

    @property
    def is_driven(self) -> bool:
        """Whether the simulator moves it, and not another node."""
        return PublisherSettings.pick(self.values).publish_tf and self.odometry_topic in ("", TRUE_ODOMETRY)


class Scenario:
    """The robots of the file that `scenario` names; without one, a nameless robot with a nameless sensor.

    Args:
        values: The general settings, as `with_config` gives them.
    """

    def __init__(self, values: dict[str, Any]) -> None:
        check_settings(values, ALL_SETTINGS)
        self.values = values
        self.frames = FrameSettings.pick(values)
        self.file = ScenarioSettings.pick(values).scenario
        self.duration_ns = round(ScenarioSettings.pick(values).duration * 1e9)
        # Sensors that are alike share their rays and their model.
        self._sensors: dict[SensorSettings, Sensor] = {}
        self._ray_drops: dict[RayDropSettings, RayDrop | None] = {}
        if self.file:
            self.robots = self._read_robots()
        else:
            sensor = SensorPlan("", self.frames, SensorEntry(), {})
            self.robots = [RobotPlan("", self.frames, None, values, (sensor,))]
        self.sensors = [sensor for robot in self.robots for sensor in robot.sensors]
        if not 1 <= len(self.sensors) <= MOST_SENSORS:
            raise InputError(f"{self.file}: a scenario needs 1 to {MOST_SENSORS} sensors")

    def settings(self, plan: SensorPlan, kind: type[S]) -> S:
        return plan.settings(kind.pick(self.values))

    def sensor(self, plan: SensorPlan) -> Sensor:
        settings = self.settings(plan, SensorSettings)
        if settings not in self._sensors:
            self._sensors[settings] = settings.load()
        return self._sensors[settings]

    def ray_drop(self, plan: SensorPlan) -> RayDrop | bool:
        settings = self.settings(plan, RayDropSettings)
        if settings not in self._ray_drops:
            self._ray_drops[settings] = RayDrop.from_settings(settings)
        return self._ray_drops[settings] or False

    def output(self, plan: SensorPlan) -> SensorOutput:
        layout = self.settings(plan, OutputSettings)
        return SensorOutput(
            plan.name, self.sensor(plan), layout, self.settings(plan, ExtraSettings), plan.frames
        )

    def timetable(self) -> Timetable:
        return Timetable([self.sensor(plan).datasheet.period_ns for plan in self.sensors])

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
        sensors = []
        for sensor_name, sensor_keys in entry.sensors.items():
            try:
                check_name("sensor", sensor_name)
                sensor, own = self._split(sensor_keys or {}, SensorEntry, SENSOR_KEYS)
                on_robot = sensor_frames(frames, sensor.sensor_frame or sensor_name)
                sensors.append(SensorPlan(f"{name}/{sensor_name}", on_robot, sensor, own))
                for kind in _SENSOR_KINDS:
                    self.settings(sensors[-1], kind)
                self.sensor(sensors[-1])
            except InputError as error:
                raise InputError(f"sensor {sensor_name}: {error}") from None
        return RobotPlan(name, frames, entry, values, tuple(sensors))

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
