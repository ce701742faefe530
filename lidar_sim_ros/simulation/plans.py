"""What a run's settings say of each robot and each sensor."""

from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import model_validator

from lidar_sim_ros.core.frames import FrameSettings
from lidar_sim_ros.core.poses import check_radians
from lidar_sim_ros.core.settings import Pose, Settings, Six, numbers, setting
from lidar_sim_ros.scene.robot_model import LidarTag, RobotModel
from lidar_sim_ros.simulation.options import PoseSourceSettings, PublisherSettings, RobotSettings

S = TypeVar("S", bound=Settings)
TRUE_ODOMETRY = "ground_truth/odom"


class RobotEntry(Settings):
    base_pose: Pose | None = setting(
        None, "Where its base starts: x y z roll pitch yaw, in metres and radians. Unset, at the origin."
    )
    pose: Pose | None = setting(None, "The same as `base_pose`, here.")
    velocity: Annotated[Six, numbers("x", "y", "z", "roll", "pitch", "yaw")] | None = setting(
        None, "Its steady velocity from that pose: along and about its own x, y and z, in m/s and rad/s."
    )
    path: dict[str, Any] | None = setting(
        None, "In place of a pose, waypoints or a trajectory file for its base, with the keys of a path."
    )
    route_start: float | None = setting(
        None, "In place of a pose, drive round the street at `speed`, from this many metres along it.", ge=0
    )
    sensors: dict[str, dict[str, Any] | None] = setting(
        {}, "Its sensors, each under its name. If there are none, it has those of its description."
    )

    @model_validator(mode="after")
    def _one_motion(self) -> "RobotEntry":
        if self.pose and self.base_pose:
            raise ValueError("pose and base_pose are the same here: give only one")
        pose = self.base_pose or self.pose
        ways = pose or self.velocity, self.path, self.route_start
        if sum(way is not None for way in ways) > 1:
            raise ValueError("give only one of a pose with its velocity, a path, and route_start")
        check_radians(pose[3:] if pose else ())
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
    name: str  # with its robot's, such as rover/top; empty for the only sensor of a run without a scenario
    frames: FrameSettings
    entry: SensorEntry
    own: dict[str, Any]  # the settings in which it differs from the other sensors
    tag: LidarTag | None = None  # in the robot's description, if that gives its beams
    topic: str = ""  # the tag's, with its robot's namespace

    @property
    def has_default_frame(self) -> bool:
        return self.frames.sensor_frame == self.frames.prefix + FrameSettings().sensor_frame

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
    model: RobotModel | None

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
