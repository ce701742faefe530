"""Plays a bag in rviz2, with a view that fits its clouds and scans."""

import re
from pathlib import Path

from launch import Action, LaunchDescription
from launch.actions import ExecuteProcess, Shutdown

from lidar_sim_ros.nodes.bag_contents import read_contents
from lidar_sim_ros.nodes.launching import BOOLEANS, RVIZ_CONFIG, Argument, Launch, describe

START_SECONDS = 3  # for rviz2 to open
ARGUMENTS = (
    Argument("bag", "", "The folder of a ROS 2 bag."),
    Argument("loop", "false", "Play it again and again.", BOOLEANS),
    Argument("rate", "1", "The speed of playing, as a multiple of the recorded one."),
    RVIZ_CONFIG,
)


def generate_launch_description() -> LaunchDescription:
    return describe(ARGUMENTS, [], _processes)


def _processes(launch: Launch) -> list[Action]:
    if not launch.given["bag"]:
        raise RuntimeError("name the bag to view: bag:=FOLDER")
    if not re.fullmatch(r"\d*\.?\d+", rate := launch.given["rate"]) or not float(rate):
        raise RuntimeError(f"rate must be a number over 0, not {rate!r}")
    bag = Path(launch.given["bag"]).expanduser()
    contents = read_contents(bag)
    launch.namespace = contents.namespace
    launch.given["use_sim_time"] = "true"  # a clock that jumps back makes rviz forget the last round's TF
    command = ["ros2", "bag", "play", str(bag), "--rate", rate]
    command += ["--delay", str(START_SECONDS), "--wait-for-all-acked", "5000", "--disable-keyboard-controls"]
    if launch.is_set("loop"):
        command.append("--loop")
    if not contents.has_clock:
        command += ["--clock", "40"]
    player = ExecuteProcess(cmd=command, name="player", additional_env=launch.environment, output="screen")
    return [player, launch.rviz(contents.sensors, contents.robots, contents.fixed_frame, on_exit=Shutdown())]
