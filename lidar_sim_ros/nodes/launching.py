"""What the launch files share.

They run in ROS's own Python, which may lack this package's dependencies, so this module imports none.
"""

import contextlib
import difflib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml
from ament_index_python.packages import get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.logging import get_logger
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

PACKAGE = "lidar_sim_ros"
CONFIG = Path(get_package_share_directory(PACKAGE)) / "config"
BOOLEANS = ["true", "false", "True", "False"]
Argument = tuple[str, str, str, list[str] | None]  # name, default, help and choices
_COMMON: list[Argument] = [
    ("namespace", "", "Of all nodes and topics.", None),
    ("use_sim_time", "false", "Follow /clock.", BOOLEANS),
]


class Launch:
    """The arguments of one launch. Settings go to the nodes as text: they own the defaults and checks."""

    def __init__(self, context: LaunchContext, settings: Sequence[str]) -> None:
        self.given = given = context.launch_configurations
        parts = (given.get(key, "").strip("/") for key in ("ros_namespace", "namespace"))
        self.namespace, self.environment = "/".join(filter(None, parts)), _dds_profiles()
        for name in given.keys() - set(settings):  # launch itself lets any name pass
            if close := difflib.get_close_matches(name, settings, 1, 0.8):
                get_logger(PACKAGE).warning(f"{name} is no argument: did you mean {close[0]}?")
        self.settings = {name: given[name] for name in settings if given[name]}

    def setting(self, name: str) -> str:
        """As given, or as the config file has it. The nodes say what is wrong with a file."""
        with contextlib.suppress(OSError, yaml.YAMLError, AttributeError):
            config = yaml.safe_load(Path(self.settings.get("config", "")).expanduser().read_bytes())
            return self.settings.get(name) or str(config.get(name, ""))
        return self.settings.get(name, "")

    def is_set(self, name: str) -> bool:
        return self.given[name].lower() == "true"

    def flag(self, name: str, *, default: bool = False) -> bool:
        """A setting, read as the nodes read a boolean."""
        text = self.setting(name).lower()
        return text in ("true", "t", "yes", "y", "on", "1") if text else default

    @property
    def simulated_time(self) -> bool:
        return self.is_set("use_sim_time") or self.flag("own_clock")

    def node(self, package: str, executable: str, parameters: dict[str, str], **more: Any) -> Node:
        texts = {name: ParameterValue(value, value_type=str) for name, value in parameters.items()}
        return Node(
            package=package,
            executable=executable,
            namespace=f"/{self.namespace}",
            parameters=[{"use_sim_time": self.simulated_time, **texts}],
            additional_env=self.environment,
            **more,
        )

    def own_node(self, executable: str, **more: Any) -> Node:
        return self.node(
            PACKAGE,
            executable,
            self.settings,
            output="screen",
            on_exit=_after_exit,
            respawn=True,
            respawn_delay=1.0,
            **more,
        )


def describe(
    arguments: list[Argument], settings: Sequence[str], processes: Callable[[Launch], list[Action]]
) -> LaunchDescription:
    passed: list[Argument] = [
        (name, "", "See docs/parameters.md; empty for the default.", None) for name in settings
    ]
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text, choices=choices)
        for name, default, text, choices in (*arguments, *_COMMON, *passed)
    ]
    return LaunchDescription(
        [*declared, OpaqueFunction(function=lambda context: processes(Launch(context, settings)))]
    )


def _after_exit(event: Any, context: LaunchContext) -> list[Action]:
    """A node that was killed starts again. One that ended by itself would only do so again."""
    return [] if event.returncode < 0 else stop_all(event, context)


def stop_all(event: Any, context: LaunchContext) -> list[Action]:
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
        # Each major release reads only its own variable, and refuses the other's spelling.
        for variable, name in (("FASTRTPS", "fastdds"), ("FASTDDS", "fastdds3")):
            profiles[f"{variable}_DEFAULT_PROFILES_FILE"] = str(
                CONFIG / f"{name}{'_localhost' * confined}.xml"
            )
    return profiles
