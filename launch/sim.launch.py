"""The whole simulator: a scene, the three stages, and if wanted rviz2 and a recorder."""

import os
import zlib
from typing import Any

from ament_index_python.packages import get_packages_with_prefixes
from launch import Action, LaunchDescription

from lidar_sim_ros.nodes.launching import BOOLEANS, RVIZ_CONFIG, SETTINGS, Argument, Launch, describe
from lidar_sim_ros.nodes.recording import recorder
from lidar_sim_ros.nodes.rviz_view import ShownSensor

STAGES = "raycaster", "attenuation_noise", "ray_drop"
ROBOT_FRAMES = "sensor_frame", "base_frame", "odom_frame", "imu_frame"
OF_EXTERNAL_CLOUDS = "source", "intensity_scale"
ARGUMENTS = (
    Argument("rviz", "auto", "Open rviz2; auto does when there is a display.", ("auto", *BOOLEANS)),
    RVIZ_CONFIG,
    Argument("record", "", "A new folder to record the clouds, TF and the ground truth in."),
    Argument("composed", "true", "Run the nodes in one process, and not in one each.", BOOLEANS),
    Argument(
        "publish_scene", "true", "Start scene_publisher; false if your nodes give markers and pose.", BOOLEANS
    ),
)


def generate_launch_description() -> LaunchDescription:
    return describe(ARGUMENTS, [name for name in SETTINGS if name not in OF_EXTERNAL_CLOUDS], _processes)


def _processes(launch: Launch) -> list[Action]:
    _add_implied_settings(launch)
    with_scene = launch.is_set("publish_scene")
    if launch.is_set("composed"):
        executables = ["simulator" if with_scene else "stages"]
    else:
        executables = [*STAGES, "scene_publisher"] if with_scene else [*STAGES]
    actions = [launch.own_node(name) for name in executables]
    if launch.is_set("rviz") or (launch.given["rviz"] == "auto" and _can_show_rviz()):
        actions.append(launch.once_sensors_are_known(lambda found: [_rviz(launch, found)]))
    if launch.given["record"]:
        actions.append(recorder(launch))
    return actions


def _add_implied_settings(launch: Launch) -> None:
    implied = {}
    if launch.namespace:  # TF is shared, so frames must differ
        implied |= {name: f"{launch.namespace}/{SETTINGS[name]['default']}" for name in ROBOT_FRAMES}
    if launch.namespace and not launch.is_set("publish_scene"):  # a further sensor needs its own noise
        implied["seed"] = str(zlib.crc32(launch.namespace.encode()))
    if launch.is_set("publish_scene") and launch.flag("publish_tf", default=True):
        implied["odometry_topic"] = "ground_truth/odom"  # so that no estimate on TF moves the sensor
    if launch.given["record"]:
        implied["wait_for_recorder"] = "true"
    launch.settings |= {name: value for name, value in implied.items() if not launch.setting(name)}


def _can_show_rviz() -> bool:
    has_display = bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    return has_display and "rviz2" in get_packages_with_prefixes()


def _rviz(launch: Launch, found: dict[str, Any]) -> Action:
    sensors = [ShownSensor(**sensor) for sensor in found["sensors"]]
    return launch.rviz(sensors, found["robots"], launch.setting("world_frame") or "map")
