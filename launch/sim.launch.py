"""The whole simulator: a scene, the three stages, and if wanted rviz2 and a recorder."""

import os
import tempfile
from pathlib import Path

from ament_index_python.packages import get_packages_with_prefixes
from launch import Action, LaunchDescription
from launch.actions import ExecuteProcess

from lidar_sim_ros.nodes.launching import BOOLEANS, CONFIG, Launch, describe, stop_all

STAGES = "raycaster", "attenuation_noise", "ray_drop"
SETTINGS = (  # noqa: SIM905
    "config scene street_seed pose speed height materials sensor seed threads beam_rays glass weather "
    "visibility rain snow wetness visibility_spread patchiness wind law rain_law snow_law return_mode "
    "clutter reflectances detection range_noise ray_drop model shadow point_type world_frame sensor_frame "
    "odometry_topic ignore_namespaces publish_tf"
).split()


def generate_launch_description() -> LaunchDescription:
    arguments = [
        ("rviz", "auto", "Open rviz2; auto does when there is a display.", ["auto", *BOOLEANS]),
        ("record", "", "A new folder to record the clouds and TF in.", None),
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
    if launch.namespace and not launch.setting("sensor_frame"):  # TF is shared, so frames must differ
        launch.settings["sensor_frame"] = f"{launch.namespace}/lidar"
    with_scene = launch.is_set("publish_scene")
    if launch.is_set("composed"):
        executables = ["simulator" if with_scene else "stages"]
    else:
        executables = [*STAGES, *["scene_publisher"] * with_scene]
    actions = [launch.own_node(name) for name in executables]
    if launch.is_set("rviz") or (launch.given["rviz"] == "auto" and _can_show_rviz()):
        actions.append(launch.node("rviz2", "rviz2", {}, arguments=_rviz_arguments(launch)))
    if launch.given["record"]:
        actions.append(_recorder(launch))
    return actions


def _can_show_rviz() -> bool:
    has_display = bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    return has_display and "rviz2" in get_packages_with_prefixes()


def _rviz_arguments(launch: Launch) -> list[str]:
    view = CONFIG / "sim.rviz"
    if frame := launch.setting("sensor_frame"):  # rviz has no option for the frame that the camera follows
        with tempfile.NamedTemporaryFile("w", suffix=".rviz", delete=False) as copy:
            copy.write(view.read_text().replace("Target Frame: lidar", f"Target Frame: {frame}"))
        view = Path(copy.name)
    return ["-d", str(view), "-f", launch.setting("world_frame") or "map"]


def _recorder(launch: Launch) -> ExecuteProcess:
    folder = Path(launch.given["record"]).expanduser()
    if folder.exists():
        raise RuntimeError(f"record: {folder} exists; choose a new folder")
    topics = f"/{launch.namespace}/points".replace("//", "/"), "/tf", "/tf_static"
    command = [
        "ros2",
        "bag",
        "record",
        "-o",
        str(folder),
        *["--use-sim-time"] * launch.is_set("use_sim_time"),
        *topics,
    ]
    return ExecuteProcess(
        cmd=command, name="recorder", additional_env=launch.environment, output="screen", on_exit=stop_all
    )
