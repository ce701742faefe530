"""The whole simulator: a scene, the three stages, and if wanted rviz2 and a recorder.

This file runs in ROS's own Python, which may lack the package's dependencies, so it imports none of them.
"""

import os
import tempfile
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory, get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

PACKAGE = "lidar_sim_ros"
CONFIG = Path(get_package_share_directory(PACKAGE)) / "config"
STAGES = "raycaster", "attenuation_noise", "ray_drop"
BOOLEANS = ["true", "false", "True", "False"]
# Handed to the nodes, which own the defaults and the checks.
SETTINGS = (  # noqa: SIM905
    "config scene street_seed pose speed height sensor seed threads visibility visibility_spread rain snow "
    "law reflectances detection range_noise ray_drop model shadow world_frame sensor_frame odometry_topic "
    "ignore_namespaces publish_tf"
).split()


def generate_launch_description() -> LaunchDescription:
    arguments = [
        ("rviz", "auto", "Open rviz2; auto does when there is a display.", ["auto", *BOOLEANS]),
        ("record", "", "A new folder to record the clouds and TF in.", None),
        ("composed", "true", "Run the nodes in one process.", BOOLEANS),
        (
            "publish_scene",
            "true",
            "Start scene_publisher; false if your nodes give markers and the pose.",
            BOOLEANS,
        ),
        ("namespace", "", "Of all nodes and topics, and the prefix of the sensor's frame.", None),
        ("use_sim_time", "false", "Follow /clock.", BOOLEANS),
        *((name, "", "See docs/parameters.md; empty for the default.", None) for name in SETTINGS),
    ]
    declared = [
        DeclareLaunchArgument(n, default_value=d, description=text, choices=c) for n, d, text, c in arguments
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_processes)])


def _processes(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    namespace = "/".join(
        part for key in ("ros_namespace", "namespace") if (part := given.get(key, "").strip("/"))
    )
    settings = {name: given[name] for name in SETTINGS if given[name]}
    if namespace:  # TF is shared, so two simulators need two frames
        settings.setdefault("sensor_frame", f"{namespace}/lidar")
    sim_time, environment = given["use_sim_time"].lower() == "true", _dds_profiles()

    def node(package: str, executable: str, parameters: dict[str, str], **more: Any) -> Node:
        texts = {name: ParameterValue(value, value_type=str) for name, value in parameters.items()}
        return Node(
            package=package,
            executable=executable,
            namespace=f"/{namespace}",
            parameters=[{"use_sim_time": sim_time, **texts}],
            additional_env=environment,
            **more,
        )

    with_scene = given["publish_scene"].lower() == "true"
    if given["composed"].lower() == "true":
        executables = ["simulator" if with_scene else "stages"]
    else:
        executables = [*STAGES, *["scene_publisher"] * with_scene]
    actions = [node(PACKAGE, name, settings, output="screen", on_exit=_stop_all) for name in executables]
    if _wants_rviz(given["rviz"].lower()):
        actions.append(node("rviz2", "rviz2", {}, arguments=_rviz_arguments(settings)))
    if given["record"]:
        actions.append(_recorder(Path(given["record"]).expanduser(), namespace, sim_time, environment))
    return actions


def _stop_all(event: Any, context: LaunchContext) -> list[Action]:
    if event.returncode > 0 and not context.is_shutdown:
        raise RuntimeError(f"{event.process_name} stopped: its own message is above")
    return [] if context.is_shutdown else [Shutdown(reason=f"{event.process_name} ended")]


def _dds_profiles() -> dict[str, str]:
    """Buffers that deliver large clouds, unless the user has a profile already."""
    profiles = (
        {} if os.environ.get("CYCLONEDDS_URI") else {"CYCLONEDDS_URI": f"file://{CONFIG / 'cyclonedds.xml'}"}
    )
    own = any(os.environ.get(f"{name}_DEFAULT_PROFILES_FILE") for name in ("FASTRTPS", "FASTDDS"))
    own |= any(Path(f"DEFAULT_{name}_PROFILES.xml").exists() for name in ("FASTRTPS", "FASTDDS"))
    if not own and not os.environ.get("FASTDDS_BUILTIN_TRANSPORTS"):
        # When ROS is confined to this machine it adds a loopback transport; ours would reach the network.
        confined = os.environ.get("ROS_LOCALHOST_ONLY") == "1"
        confined |= os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
        profiles["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(CONFIG / f"fastdds{'_localhost' * confined}.xml")
    return profiles


def _wants_rviz(choice: str) -> bool:
    has_display = bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    return choice == "true" or (choice == "auto" and has_display and "rviz2" in get_packages_with_prefixes())


def _rviz_arguments(settings: dict[str, str]) -> list[str]:
    view = CONFIG / "sim.rviz"
    if frame := settings.get("sensor_frame"):  # rviz has no option for the frame that the camera follows
        with tempfile.NamedTemporaryFile("w", suffix=".rviz", delete=False) as copy:
            copy.write(view.read_text().replace("Target Frame: lidar", f"Target Frame: {frame}"))
        view = Path(copy.name)
    return ["-d", str(view), "-f", settings.get("world_frame", "map")]


def _recorder(folder: Path, namespace: str, sim_time: bool, environment: dict[str, str]) -> ExecuteProcess:
    if folder.exists():
        raise RuntimeError(f"record: {folder} exists; choose a new folder")
    topics = f"/{namespace}/points".replace("//", "/"), "/tf", "/tf_static"
    command = ["ros2", "bag", "record", "-o", str(folder), *["--use-sim-time"] * sim_time, *topics]
    return ExecuteProcess(
        cmd=command, name="recorder", additional_env=environment, output="screen", on_exit=_stop_all
    )
