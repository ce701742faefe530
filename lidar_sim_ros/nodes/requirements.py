"""Names the ROS packages that are missing: `python -m lidar_sim_ros.nodes.requirements package.xml`."""

import os
import sys
from pathlib import Path
from xml.etree import ElementTree

from lidar_sim_ros.core.errors import install_command

# What is lost without each of the packages that the rest runs without.
OPTIONAL = {
    "rviz2": "the viewer",
    "ros2bag": "record:=",
    "rosbag2_storage_default_plugins": "record:=",
    "simulation_interfaces": "the services that spawn, step and reset",
    "vision_msgs": "ground_truth/boxes",
}


def missing(manifest: Path) -> list[str]:
    """The packages that `package.xml` needs at run time and that no sourced prefix has."""
    prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    indexes = [Path(prefix, "share/ament_index/resource_index/packages") for prefix in prefixes if prefix]
    needed = [tag.text or "" for tag in ElementTree.parse(manifest).iter("exec_depend")]
    return [name for name in needed if not any((index / name).exists() for index in indexes)]


def main(manifest: Path) -> None:
    if not os.environ.get("AMENT_PREFIX_PATH"):
        sys.exit(
            "error: no ROS 2 is sourced: run `source /opt/ros/jazzy/setup.bash`, or that of your release"
        )
    absent = missing(manifest)
    for name in absent:
        if name in OPTIONAL:
            print(f"note: {name} is missing, and with it {OPTIONAL[name]}:\n    {install_command([name])}")
    if required := [name for name in absent if name not in OPTIONAL]:
        sys.exit(
            f"error: these ROS packages are missing: {', '.join(required)}\n    {install_command(required)}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
