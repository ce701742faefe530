"""What driving costs: `python -m benchmarks.driving DATA ROBOT`, with the package built and sourced."""

import argparse
import time
from pathlib import Path

import rclpy
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from sensor_msgs.msg import LaserScan

from benchmarks.launches import running
from benchmarks.scenes import WAREHOUSE, load_case
from lidar_sim_ros import Simulation, pose_from_rpy

SECONDS = 40  # simulated, of driving
COMMAND_PERIOD = 0.05  # seconds, as Nav2's controller has it
SCANS = 1500
WARM_UP = 100  # scans


def driving_cost(data: Path, description: str, scene: str, turn_rate: float) -> None:
    simulation = Simulation(load_case(scene, data / "scenes").scene)
    robot = simulation.add_robot("robot", description, pose=pose_from_rpy(z=0.5))
    robot.command()
    list(simulation.advance(0.1, sensors=[]))  # compiles
    start = time.process_time()
    for _ in range(round(SECONDS / COMMAND_PERIOD)):
        robot.command((2, 0, 0), (0, 0, turn_rate))
        list(simulation.advance(COMMAND_PERIOD, sensors=[]))
    cores = (time.process_time() - start) / SECONDS
    print(f"{scene}, turning at {turn_rate} rad/s: {cores:.3f} of a core, {len(robot.contacts)} contacts")


def launch_pace(data: Path, description: str) -> None:
    rclpy.init(args=[])
    node = rclpy.create_node("pace")
    arrivals: list[tuple[float, float]] = []
    commands = node.create_publisher(Twist, "cmd_vel", 1)
    circle = Twist()
    circle.linear.x = circle.angular.z = 0.5

    def count(scan: LaserScan) -> None:
        arrivals.append((scan.header.stamp.sec + scan.header.stamp.nanosec / 1e9, time.monotonic()))
        commands.publish(circle)

    node.create_subscription(LaserScan, "scan", count, 200)
    node.create_subscription(Odometry, "odom", lambda _: None, 1, raw=True)
    arguments = [f"robot_description:={description}", f"scene:={data / 'scenes' / WAREHOUSE}"]
    arguments += ["own_clock:=true", "real_time_factor:=0", "rviz:=false"]
    with running("ros2", "launch", "lidar_sim_ros", "sim.launch.py", *arguments) as launch:
        while len(arrivals) < SCANS:
            if launch.poll() is not None:
                raise SystemExit("the launch has ended")
            rclpy.spin_once(node, timeout_sec=0.1)
    (first_stamp, first_arrival), (last_stamp, last_arrival) = arrivals[WARM_UP], arrivals[-1]
    print(f"the launch: {(last_stamp - first_stamp) / (last_arrival - first_arrival):.1f} times real time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with scenes/")
    parser.add_argument("robot", help="a description whose planar LiDAR has the topic `scan`")
    options = parser.parse_args()
    for scene, turn_rate in (("1M", 0.0), ("1M", 0.2), ("built-in", 0.0)):
        driving_cost(options.data, options.robot, scene, turn_rate)
    launch_pace(options.data.absolute(), options.robot)


if __name__ == "__main__":
    main()
