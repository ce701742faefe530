"""The settings that the command line and the nodes share, and the things that they describe."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import field_validator

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.weather import AMOUNTS, Weather
from lidar_sim_ros.errors import InputError, unknown
from lidar_sim_ros.formats.foreign import ForeignSettings
from lidar_sim_ros.formats.point_types import OutputSettings
from lidar_sim_ros.poses import pose_from_rpy
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.raydrop.options import RayDropSettings
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.motion import Trajectory, drive, viewpoint
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.settings import Settings, read_yaml, setting

_log = logging.getLogger(__name__)
PRESETS: dict[str, dict[str, Any]] = {
    "huang2023": {
        "law": "huang",
        "reflectances": "huang",
        "detection": "threshold",
        "clutter": False,
        "patchiness": 0,
    }
}


class SceneSettings(Settings):
    scene: str = setting("street", "A mesh file, an SDF world or model, or `street` for the built-in one.")
    street_seed: int = setting(0, "Chooses the built-in street's buildings, cars and people.", ge=0)
    pose: tuple[float, float, float, float, float, float] | None = setting(
        None, "Hold the sensor at x y z roll pitch yaw, in metres and radians. Unset, it drives the street."
    )
    speed: float = setting(8.0, "Of the drive, in m/s.", ge=0, le=100)
    height: float = setting(1.73, "Of the sensor above the road, in metres.", gt=0, le=1000)

    @field_validator("pose", mode="before")
    @classmethod
    def _six_numbers(cls, value: Any) -> Any:
        numbers = value.strip("[]() ").replace(",", " ").split() if isinstance(value, str) else value
        if numbers is not None and (not hasattr(numbers, "__len__") or len(numbers) != 6):
            raise ValueError("give six numbers: x y z roll pitch yaw")
        return numbers and tuple(numbers)

    def load(self, materials: MaterialTable) -> tuple[Scene, Trajectory]:
        """The scene, and the sensor's path through it."""
        scene = (
            Scene.street(self.street_seed, materials=materials)
            if self.scene == "street"
            else Scene.load(self.scene, materials=materials)
        )
        if self.pose is None and scene.route is not None:
            return scene, drive(scene.route, self.speed, self.height)
        pose = pose_from_rpy(*self.pose) if self.pose else viewpoint(scene)
        if not self.pose:
            _log.info("the sensor stands at %.2f %.2f %.2f; set `pose` to move it", *pose[:3, 3])
        return scene, lambda _: pose


class SensorSettings(Settings):
    sensor: str = setting(
        "hdl64e", "vlp16, vlp32c, hdl64e, vls128, a grid such as 64x2048, or a sensor file."
    )
    seed: int = setting(0, "Fixes every random draw.", ge=0)
    threads: int = setting(0, "0 for all cores. It never changes a result.", ge=0, le=1024)


class MaterialSettings(Settings):
    materials: str = setting("", "A YAML file that changes or adds materials.")

    def load(self) -> MaterialTable:
        return MaterialTable.load(self.materials)


class FrameSettings(Settings):
    world_frame: str = setting("map", "The frame that the scene is fixed in.", min_length=1)
    sensor_frame: str = setting("lidar", "The frame of the clouds.", min_length=1)


class PoseSourceSettings(Settings):
    odometry_topic: str = setting("", "An Odometry topic with the true pose; empty to take it from TF.")
    ignore_namespaces: str = setting("", "Comma-separated marker namespaces that rays pass through.")


class PublisherSettings(Settings):
    publish_tf: bool = setting(True, "Publish the sensor's pose on TF; false when your robot does.")


ALL_SETTINGS: tuple[type[Settings], ...] = (
    SceneSettings,
    MaterialSettings,
    SensorSettings,
    Optics,
    Weather,
    Physics,
    RayDropSettings,
    OutputSettings,
    ForeignSettings,
    FrameSettings,
    PoseSourceSettings,
    PublisherSettings,
)
CONFIG_HELP = f"A YAML file of settings, or a preset: {', '.join(PRESETS)}. Settings given one by one win."


def with_config(name: str, given: dict[str, Any]) -> dict[str, Any]:
    """The settings that were given one by one, over those of a config. A given preset wins as a whole."""
    beaten = AMOUNTS if "weather" in given else ()
    return {key: value for key, value in _read_config(name).items() if key not in beaten} | given


def refuse_unused(given: dict[str, Any], kinds: Iterable[type[Settings]], reason: str) -> None:
    if unused := [name for kind in kinds for name in kind.model_fields if name in given]:
        raise InputError(f"{', '.join(unused)} would have no effect: {reason}")


def _read_config(name: str) -> dict[str, Any]:
    """The settings in a preset or a file, checked. An empty name gives none."""
    if not name or name in PRESETS:
        return dict(PRESETS.get(name, {}))
    path = Path(name).expanduser()
    values, known = read_yaml(path), [key for kind in ALL_SETTINGS for key in kind.model_fields]
    try:
        for key in values:
            if key not in known:
                raise unknown("setting", key, known)
        for kind in ALL_SETTINGS:
            kind.pick(values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    for key in (
        "scene",
        "sensor",
        "model",
        "shadow",
        "materials",
    ):  # files beside the config are found from anywhere
        if values.get(key) and (beside := path.parent / str(values[key])).is_file():
            values[key] = str(beside)
    return values
