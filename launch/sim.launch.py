"""The whole simulator: a scene, the three stages, and if wanted rviz2 and a recorder."""

import os
from pathlib import Path

from ament_index_python.packages import get_packages_with_prefixes
from launch import Action, LaunchDescription

from lidar_sim_ros.nodes.launching import BOOLEANS, CONFIG, Launch, describe
from lidar_sim_ros.nodes.recording import recorder
from lidar_sim_ros.nodes.rviz_view import own_view

STAGES = "raycaster", "attenuation_noise", "ray_drop"
FRAMES = {"sensor_frame": "lidar", "base_frame": "base_link", "odom_frame": "odom", "imu_frame": "imu"}
SETTINGS = (  # noqa: SIM905
    "config scene street_seed left_out traffic pose trajectory speed ramp height mount robot_description "
    "materials sensor field_of_view seed threads device beam_rays glass weather visibility rain snow "
    "wetness visibility_spread patchiness wind law rain_law snow_law return_mode clutter reflectances "
    "detection range_noise ray_drop model shadow point_type organized os_lidar laser_scan images packets "
    "udp_address world_frame odom_frame base_frame sensor_frame imu_frame odometry_topic scene_topic "
    "ignore_namespaces publish_tf tracked publish_map_tf publish_odom_tf publish_mount_tf own_clock "
    "wait_for_recorder real_time_factor paused"
).split()


def generate_launch_description() -> LaunchDescription:
    arguments = [
        ("rviz", "auto", "Open rviz2; auto does when there is a display.", ["auto", *BOOLEANS]),
        ("rviz_config", "", "The view to open and save to; empty for one in ~/.rviz2.", None),
        ("record", "", "A new folder to record the clouds, TF and ground truth in.", None),
        ("composed", "true", "Run the nodes in one process.", BOOLEANS),
        (
            "publish_scene",
            "true",
            "Start scene_publisher; false if your nodes give markers and pose.",
            BOOLEANS,
        ),
    ]
    return describe(arguments, SETTINGS, _processes)


def _processes(launch: Launch) -> list[Action]:
    for name, frame in FRAMES.items():
        if launch.namespace and not launch.setting(name):  # TF is shared, so frames must differ
            launch.settings[name] = f"{launch.namespace}/{frame}"
    with_scene = launch.is_set("publish_scene")
    if with_scene and launch.flag("publish_tf", default=True) and not launch.setting("odometry_topic"):
        launch.settings["odometry_topic"] = "ground_truth/odom"  # so that no estimate on TF moves the sensor
    if launch.given["record"]:
        launch.settings.setdefault("wait_for_recorder", "true")
    if launch.is_set("composed"):
        executables = ["simulator" if with_scene else "stages"]
    else:
        executables = [*STAGES, *["scene_publisher"] * with_scene]
    actions = [launch.own_node(name) for name in executables]
    if launch.is_set("rviz") or (launch.given["rviz"] == "auto" and _can_show_rviz()):
        actions.append(_rviz(launch))
    if launch.given["record"]:
        actions += recorder(launch)
    return actions


def _can_show_rviz() -> bool:
    has_display = bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    return has_display and "rviz2" in get_packages_with_prefixes()


def _rviz(launch: Launch) -> Action:
    view = launch.given["rviz_config"] or own_view(
        CONFIG / "sim.rviz", launch.setting("sensor_frame") or "lidar"
    )
    arguments = ["-d", str(Path(view).expanduser()), "-f", launch.setting("world_frame") or "map"]
    return launch.node("rviz2", "rviz2", {}, arguments=arguments)
