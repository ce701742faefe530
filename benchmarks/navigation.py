"""Real Nav2 and slam_toolbox in the warehouse: `python -m benchmarks.navigation DATA ROBOT`.

With the stock parameters and a drifting odometry, the robot maps the warehouse. Launched again with that map
and AMCL, it drives to five goals, and then to one behind a crate that the map lacks.
"""

import argparse
import contextlib
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rclpy
import trimesh
import yaml
from geometry_msgs.msg import PoseStamped
from nav2_simple_commander.robot_navigator import BasicNavigator, TaskResult
from nav_msgs.msg import Odometry
from PIL import Image
from scipy.spatial import KDTree
from simulation_interfaces.srv import SpawnEntity
from visualization_msgs.msg import MarkerArray

from benchmarks.launches import running
from benchmarks.scenes import WAREHOUSE
from benchmarks.tables import table
from lidar_sim_ros import Scene, Simulation
from lidar_sim_ros.nodes.base_node import LATCHED
from lidar_sim_ros.nodes.conversions import stamp_of

EXAMPLE = Path(__file__).parents[1] / "examples" / "nav2.launch.py"
DRIFT = {"odometry_distance_error": 0.01, "odometry_turn_error": 0.01, "odometry_noise": 0.005}
TOUR = (0.8, 6), (-0.5, -0.5), (-3.7, 2), (-3.7, 8), (-3.7, -8.5), (1, -7), (0, 0)  # x and y in metres
GOALS = (4.5, 2), (0.8, 6.5), (-5.8, 1), (1, -7.5), (0.5, -0.5)
CRATE = 0.5, -2.5
BEHIND_THE_CRATE = 0.5, -4.5
CRATE_SDF = """<sdf version="1.9"><model name="crate"><link name="link"><visual name="visual">
<pose>0 0 0.5 0 0 0</pose><geometry><box><size>1 1 1</size></box></geometry></visual></link></model></sdf>"""


class Driver(BasicNavigator):
    """Sends goals, and keeps the truth about the robot."""

    def __init__(self) -> None:
        super().__init__()
        self.contacts: list[MarkerArray] = []
        self.track: list[tuple[float, float, float]] = []  # seconds, x and y
        self.create_subscription(MarkerArray, "contacts", self.contacts.append, LATCHED)
        self.create_subscription(Odometry, "ground_truth/odom", self._on_truth, 1)

    def _on_truth(self, truth: Odometry) -> None:
        position = truth.pose.pose.position
        self.track.append((stamp_of(truth.header) / 1e9, position.x, position.y))

    def drive_to(self, goal: tuple[float, float]) -> list[str]:
        """A row of the table. The error is that of the true position."""
        first = len(self.track) - 1
        self.goToPose(in_map(goal))
        while not self.isTaskComplete():
            pass
        track = np.array(self.track[first:])
        return [
            f"{goal[0]}, {goal[1]}",
            "Yes" if self.getResult() == TaskResult.SUCCEEDED else "No",
            f"{track[-1, 0] - track[0, 0]:.0f}",
            f"{np.linalg.norm(np.diff(track[:, 1:], axis=0), axis=1).sum():.1f}",
            f"{np.linalg.norm(track[-1, 1:] - goal):.2f}",
            str(len(self.contacts)),
        ]

    def spawn_crate(self) -> None:
        client = self.create_client(SpawnEntity, "spawn_entity")
        client.wait_for_service()
        reply = client.call_async(
            SpawnEntity.Request(name="crate", resource_string=CRATE_SDF, initial_pose=in_map(CRATE))
        )
        rclpy.spin_until_future_complete(self, reply)
        if reply.result().entity_name != "crate":
            raise SystemExit(reply.result().result.error_message)


def in_map(position: tuple[float, float]) -> PoseStamped:
    pose = PoseStamped()
    pose.header.frame_id = "map"
    pose.pose.position.x, pose.pose.position.y = map(float, position)
    return pose


@contextlib.contextmanager
def navigating(arguments: list[str], localiser: str) -> Iterator[Driver]:
    with running("ros2", "launch", EXAMPLE, *arguments):
        driver = Driver()
        driver.initial_pose = in_map((0, 0))
        while not driver.track:
            rclpy.spin_once(driver)
        driver.waitUntilNav2Active(localizer=localiser)
        time.sleep(2)  # for the first costmap
        yield driver
        driver.destroy_node()


def wall_errors(saved_map: Path, scene: Scene, height: float) -> np.ndarray:
    """Metres from each occupied cell to the scene's section at that height."""
    description = yaml.safe_load(saved_map.read_text())
    pixels = np.flipud(Image.open(saved_map.with_name(description["image"])))
    cells = (np.argwhere(pixels == 0)[:, ::-1] + 0.5) * description["resolution"] + description["origin"][:2]
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(scene.triangles()))
    segments = trimesh.intersections.mesh_plane(mesh, (0, 0, 1), (0, 0, height))[..., :2]
    points = [np.linspace(a, b, int(np.linalg.norm(b - a) / 0.005) + 2) for a, b in segments]
    return KDTree(np.concatenate(points)).query(cells)[0]


def scan_height(scene: Scene, robot: str) -> float:
    simulation = Simulation(scene)
    simulation.add_robot("robot", robot)
    scans = next(iter(simulation.run(1).values()))
    return float(scans[0].pose[2, 3])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with scenes/")
    parser.add_argument("robot", help="a description whose planar LiDAR has the topic `scan`")
    parser.add_argument(
        "--output", type=Path, default=Path("runs/navigation"), help="a map in it is used again"
    )
    parser.add_argument("--pace", type=float, default=1, help="as a multiple of real time")
    options = parser.parse_args()
    world = options.data.absolute() / "scenes" / WAREHOUSE
    saved_map = options.output / "warehouse.yaml"
    config = options.output / "drift.yaml"
    options.output.mkdir(parents=True, exist_ok=True)
    config.write_text(yaml.safe_dump(DRIFT))
    arguments = [f"robot_description:={options.robot}", f"scene:={world}", f"config:={config}"]
    arguments.append(f"real_time_factor:={options.pace}")
    header = ["Goal", "Reached", "Seconds", "Driven, m", "Error, m", "Contacts so far"]
    rclpy.init(args=[])

    if not saved_map.exists():
        with navigating(arguments, "slam_toolbox") as driver:
            table("Mapping", header, [driver.drive_to(goal) for goal in TOUR])
            saver = ["ros2", "run", "nav2_map_server", "map_saver_cli", "-f", str(saved_map.with_suffix(""))]
            subprocess.run([*saver, "--ros-args", "-p", "save_map_timeout:=20.0"], check=True)
    scene = Scene.load(world)
    errors = wall_errors(saved_map, scene, scan_height(scene, options.robot))
    figures = [
        str(len(errors)),
        *(f"{x:.3f}" for x in np.percentile(errors, [50, 99, 100])),
        f"{np.mean(errors <= 0.1):.1%}",
    ]
    table("The map's walls", ["Cells", "Median, m", "99th percentile", "Worst", "Within 10 cm"], [figures])

    with navigating([*arguments, f"map:={saved_map}"], "amcl") as driver:
        rows = [driver.drive_to(goal) for goal in GOALS]
        driver.spawn_crate()
        table(
            "In the saved map; the last is behind the crate",
            header,
            [*rows, driver.drive_to(BEHIND_THE_CRATE)],
        )


if __name__ == "__main__":
    main()
