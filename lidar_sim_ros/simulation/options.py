"""The settings that the command line and the nodes share, and the things that they describe."""

import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, model_validator

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.weather import AMOUNTS, Weather
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.device_settings import DeviceSettings
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.frames import EdgeSettings, FrameSettings
from lidar_sim_ros.core.poses import check_radians, pose_from_rpy
from lidar_sim_ros.core.settings import Settings, setting
from lidar_sim_ros.core.text_files import read_yaml
from lidar_sim_ros.io.clouds.external import ExternalSettings
from lidar_sim_ros.io.clouds.point_types import ExtraSettings, OutputSettings
from lidar_sim_ros.io.packets.udp import PacketSettings
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.raydrop.options import MODEL, RayDropSettings
from lidar_sim_ros.scene.body import Body
from lidar_sim_ros.scene.loaders.trajectories import read_trajectory
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.motion import Ride, drive, still
from lidar_sim_ros.scene.paths import MotionPath
from lidar_sim_ros.scene.scene import STREET, Scene
from lidar_sim_ros.scene.viewpoint import viewpoint
from lidar_sim_ros.sensor.sensor import Sensor

_log = logging.getLogger(__name__)
HEIGHT = 1.73  # metres, as on KITTI's car
PRESETS: dict[str, dict[str, Any]] = {
    "huang2023": {
        "law": "huang",
        "reflectances": "huang",
        "detection": "threshold",
        "clutter": False,
        "patchiness": 0,
    }
}


def _numbers(*names: str) -> BeforeValidator:
    """At launch, several numbers come as one text."""

    def split(value: Any) -> Any:
        numbers = value.strip("[]() ").replace(",", " ").split() if isinstance(value, str) else value
        if not hasattr(numbers, "__len__") or len(numbers) != len(names):
            raise ValueError(f"give {len(names)} numbers: {' '.join(names)}")
        return tuple(numbers)

    return BeforeValidator(split)


Pose = Annotated[
    tuple[float, float, float, float, float, float], _numbers("x", "y", "z", "roll", "pitch", "yaw")
]


def _names(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def named_objects(text: str, scene: Scene) -> list[str]:
    names = _names(text)
    scene.check_names(names)
    return names


class SceneSettings(Settings):
    scene: str = setting(
        STREET, "A scene YAML, a mesh file, an SDF world or model, or the built-in `street`."
    )
    street_seed: int = setting(0, "Chooses the built-in street's buildings, cars and people.", ge=0)
    left_out: str = setting(
        "", "Comma-separated objects to go without, such as your robot's copy or a missing model."
    )
    traffic: bool = setting(True, "Move the objects that have paths; false leaves them where they start.")
    pose: Pose | None = setting(
        None, "Start the sensor at rest at x y z roll pitch yaw, in metres and radians, instead of on a path."
    )
    trajectory: str = setting(
        "", "Poses for the sensor to follow: a TUM, EuRoC or KITTI file, or a table with titles."
    )
    speed: float = setting(8.0, "Of the drive round the street, in m/s.", ge=0, le=100)
    ramp: float = setting(0.0, "Seconds in which that drive gathers speed from rest.", ge=0, le=1000)
    height: float = setting(HEIGHT, "Of the sensor above the street, in metres.", gt=0, le=1000)
    mount: Pose | None = setting(
        None, "The sensor on the base, as a `pose`; unset, by the robot's URDF or by `height`."
    )

    @model_validator(mode="after")
    def _one_path(self) -> "SceneSettings":
        if self.pose and self.trajectory:
            raise ValueError("give a pose or a trajectory, not both")
        check_radians([pose[3:] for pose in (self.pose, self.mount) if pose])
        return self

    def load(self, materials: MaterialTable, body: Body | None = None) -> tuple[Scene, Ride]:
        """The scene, and the sensor's way through it. `body` is the robot that carries the sensor."""
        is_placed = self.mount or self.height != HEIGHT
        mount = body.mount(required=not is_placed) if body else None
        scene = self.load_scene(materials)
        return scene, self.ride(scene, mount, body.clearance() if body else 0)

    def load_scene(self, materials: MaterialTable) -> Scene:
        if self.scene == STREET:
            return self.edited(Scene.street(self.street_seed, materials=materials))
        return self._with_traffic(Scene.load(self.scene, materials=materials, left_out=_names(self.left_out)))

    def edited(self, scene: Scene) -> Scene:
        scene.leave_out(_names(self.left_out))
        return self._with_traffic(scene)

    def _with_traffic(self, scene: Scene) -> Scene:
        if not self.traffic:
            scene.follow(dict.fromkeys(scene.paths))
        return scene

    def path(self, scene: Scene) -> MotionPath | None:
        return read_trajectory(Path(self.trajectory).expanduser()) if self.trajectory else scene.sensor_path

    def ride(self, scene: Scene, mount: Array | None = None, clearance: float = 0) -> Ride:
        """`mount` is the robot's own, and `clearance` the height of its base above the ground, in metres."""
        mount, path = pose_from_rpy(*self.mount) if self.mount else mount, self.path(scene)
        if self.pose:  # the base stays level, so that cmd_vel does not drive it into the ground
            tilt = pose_from_rpy(0, 0, 0, *self.pose[3:5])
            return Ride.of_sensor(still(pose_from_rpy(*self.pose)), tilt if mount is None else mount)
        if not path and scene.route is not None:
            above = pose_from_rpy(z=self.height) if mount is None else mount
            return Ride(drive(np.add(scene.route, (0, 0, clearance)), self.speed, self.ramp), above)
        on_base = np.eye(4) if mount is None else mount
        if path:
            return Ride.of_sensor(path, on_base)
        pose = viewpoint(scene)
        _log.info("the sensor stands at %.2f %.2f %.2f; set `pose` to move it", *pose[:3, 3])
        return Ride.of_sensor(still(pose), on_base)


class SensorSettings(Settings):
    sensor: str = setting(
        "hdl64e", "A preset, a grid such as 64x2048, a sensor file or a vendor's calibration."
    )
    field_of_view: Annotated[tuple[float, float], _numbers("from", "to")] | None = setting(
        None, "Keep the azimuths from the first, counter-clockwise, to the second, in degrees; 0 is ahead."
    )
    seed: int = setting(0, "Fixes every random draw.", ge=0)
    threads: int = setting(0, "0 for all cores. It never changes a result.", ge=0, le=1024)

    def load(self) -> Sensor:
        sensor = Sensor.named(self.sensor)
        return sensor.cropped(*self.field_of_view) if self.field_of_view else sensor


class RobotSettings(Settings):
    robot_description: str = setting(
        "", "The body that blocks rays: a URDF file, its XML, or robot_state_publisher's topic."
    )

    @property
    def is_topic(self) -> bool:
        return (
            bool(re.fullmatch(r"[\w/~]+", self.robot_description))
            and not Path(self.robot_description).is_file()
        )

    def load(self, materials: MaterialTable, frames: FrameSettings) -> Body | None:
        """None unless it is a file or XML."""
        if not self.robot_description or self.is_topic:
            return None
        from lidar_sim_ros.scene.loaders.urdf import read_urdf  # trimesh is slow to import

        return Body(read_urdf(self.robot_description, materials), frames)


class MaterialSettings(Settings):
    materials: str = setting("", "A YAML file that changes or adds materials.")

    def load(self) -> MaterialTable:
        return MaterialTable.load(self.materials)


class PoseSourceSettings(Settings):
    odometry_topic: str = setting("", "An Odometry topic with the true pose; empty to take it from TF.")
    scene_topic: str = setting("scene", "Of the markers; several sensors can share one.", min_length=1)
    ignore_namespaces: str = setting("", "Comma-separated marker namespaces that rays pass through.")


class PublisherSettings(Settings):
    publish_tf: bool = setting(
        True, "Move the sensor, and publish its TF, odometry and IMU; false when your robot does."
    )
    tracked: str = setting("", "Comma-separated objects that follow the TF frames of their own names.")


class ClockSettings(Settings):
    own_clock: bool = setting(False, "Publish /clock, which then waits for the simulator and skips no scan.")
    wait_for_recorder: bool = setting(
        False,
        "Start its own clock only once `ros2 bag record` listens to `points` and `/tf`; `record` sets this.",
    )


class PaceSettings(Settings):
    real_time_factor: float = setting(1.0, "The most that its own clock runs at; 0 for no limit.", ge=0)
    paused: bool = setting(
        False, "Stop its own clock. The service `scene_publisher/step` then runs one sweep."
    )


ALL_SETTINGS: tuple[type[Settings], ...] = (
    SceneSettings,
    RobotSettings,
    MaterialSettings,
    SensorSettings,
    DeviceSettings,
    Optics,
    Weather,
    Physics,
    RayDropSettings,
    OutputSettings,
    ExtraSettings,
    PacketSettings,
    ExternalSettings,
    FrameSettings,
    PoseSourceSettings,
    PublisherSettings,
    EdgeSettings,
    ClockSettings,
    PaceSettings,
)
FILES = "scene", "trajectory", "robot_description", "sensor", "model", "shadow", "materials"
CONFIG_HELP = f"A YAML file of settings, or a preset: {', '.join(PRESETS)}. Settings given one by one win."


def with_config(name: str, given: dict[str, Any]) -> dict[str, Any]:
    """The settings that were given one by one, over those of a config, which is checked."""
    values, known = read_config(name), [key for kind in ALL_SETTINGS for key in kind.model_fields]
    try:
        for key in values:
            if key not in known:
                raise unknown("setting", key, known)
        for kind in ALL_SETTINGS:
            kind.pick(values)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return over(values | {key: beside(name, str(values[key])) for key in values.keys() & FILES}, given)


def read_config(name: str) -> dict[str, Any]:
    """What a preset or a file holds. An empty name gives nothing."""
    return dict(PRESETS.get(name, {})) if not name or name in PRESETS else read_yaml(Path(name).expanduser())


def beside(config: str, text: str) -> str:
    """Files beside the config are found from anywhere."""
    path = Path(config).expanduser().parent / text
    found = os.path.isfile(path) or os.path.isfile(path / MODEL)  # noqa: PTH113 (XML is too long a name)
    return str(path) if text and found else text


def over(stored: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A given weather preset wins as a whole."""
    beaten = AMOUNTS if "weather" in given else ()
    return {key: value for key, value in stored.items() if key not in beaten} | given


def refuse_unused(given: dict[str, Any], kinds: Iterable[type[Settings]], reason: str) -> None:
    if unused := [name for kind in kinds for name in kind.model_fields if name in given]:
        raise InputError(f"{', '.join(unused)} would have no effect: {reason}")
