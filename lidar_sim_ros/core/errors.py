"""The one exception that means the input is at fault."""

import difflib
import os
import sys
from collections.abc import Iterable

MOST_LISTED = 80
ROS_PACKAGES = "rclpy", "rosidl_runtime_py", "sensor_msgs_py", "tf_transformations"
EXTRAS = {"torch": "train", "ray": "ray", "DracoPy": "draco", "mujoco": "mujoco", "rasterio": "elevation"}


class InputError(ValueError):
    """A bad file, name or value. The message is one line that names the cause."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not one of `known`."""
    names = list(known)
    close = difflib.get_close_matches(name.lower()[:100], names, n=1)
    hint = f"did you mean {close[0]!r}? " if close else ""
    listed = ", ".join(names if len(names) <= MOST_LISTED else [*names[:MOST_LISTED], "..."])
    return InputError(f"unknown {kind} {name!r}: {hint}choose from {listed}")


def install_command(ros_packages: Iterable[str]) -> str:
    distribution = os.environ.get("ROS_DISTRO", "$ROS_DISTRO")
    return "sudo apt install " + " ".join(
        f"ros-{distribution}-{name.replace('_', '-')}" for name in ros_packages
    )


def missing_package(error: ModuleNotFoundError) -> str:
    """Say which Python lacks what: under ROS it is often not the one that the user installed into."""
    name = (error.name or "").partition(".")[0]
    if name in ROS_PACKAGES or name.endswith(("_msgs", "_srvs")):
        return f"the ROS package {name} is missing: source ROS 2, or run `{install_command([name])}`"
    target = f'".[{EXTRAS[name]}]"' if name in EXTRAS else "."
    return (
        f"{sys.executable} cannot import {error.name}: in the lidar_sim_ros folder, "
        f"run `{sys.executable} -m pip install {target}`"
    )
