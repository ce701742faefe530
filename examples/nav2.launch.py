"""Your robot in your world, under Nav2 with its stock parameters.

    ros2 launch examples/nav2.launch.py robot_description:=turtlebot4.urdf.xacro scene:=depot.sdf

slam_toolbox maps the world as the robot drives. With `map:=FILE`, AMCL finds it in a saved map instead.
"""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, OpaqueFunction

REQUIRED = {
    "robot_description": "The robot's URDF, xacro or SDF file. Its LiDAR must have the topic `scan`.",
    "scene": "The world.",
}
OPTIONAL = {
    "map": "A map that was saved before; empty to make one.",
    "base_pose": "Where the robot starts: x y z roll pitch yaw. If empty, at a free place near the origin.",
    "real_time_factor": "The pace of the clock, as a multiple of real time.",
    "config": "A YAML file with further settings of the simulator.",
    "rviz": "Whether to open rviz2; if empty, it opens when there is a display.",
}


def generate_launch_description() -> LaunchDescription:
    required = [DeclareLaunchArgument(name, description=text) for name, text in REQUIRED.items()]
    optional = [
        DeclareLaunchArgument(name, default_value="", description=text) for name, text in OPTIONAL.items()
    ]
    return LaunchDescription([*required, *optional, OpaqueFunction(function=start)])


def start(context: LaunchContext) -> list[Action]:
    given = {name: context.launch_configurations[name] for name in (*REQUIRED, *OPTIONAL)}
    saved_map = given.pop("map")
    simulator = given | {
        "own_clock": "true",
        "publish_map_tf": "false",  # slam_toolbox or AMCL does
        "laser_scan": "true",
        "rviz_config": str(Path(__file__).with_name("nav2.rviz")),
    }
    nav2 = {"use_sim_time": "true", "slam": str(not saved_map)}
    if saved_map:
        nav2["map"] = str(Path(saved_map).expanduser().absolute())
    return [
        include("lidar_sim_ros", "sim.launch.py", simulator),
        include("nav2_bringup", "bringup_launch.py", nav2),
    ]


def include(package: str, file: str, arguments: dict[str, str]) -> Action:
    path = Path(get_package_share_directory(package), "launch", file)
    return GroupAction([IncludeLaunchDescription(str(path), launch_arguments=arguments.items())])
