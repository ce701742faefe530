"""Spawns a crate, steps the simulator, and finds the crate in the cloud. Copy it to test your own robot.

launch_test examples/test_obstacle.py
"""

import time
import unittest

import launch_testing
import rclpy
from ament_index_python import get_package_share_directory
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from sensor_msgs.msg import PointCloud2
from sensor_msgs_py.point_cloud2 import read_points
from simulation_interfaces.msg import Result
from simulation_interfaces.srv import DeleteEntity, SpawnEntity, StepSimulation

PATIENCE = 180  # seconds; the very first launch compiles its kernels
CRATE = """<sdf version="1.9"><model name="crate"><link name="link"><visual name="wood">
  <geometry><box><size>1 1 1</size></box></geometry>
</visual></link></model></sdf>"""


def generate_test_description() -> LaunchDescription:
    launch_file = f"{get_package_share_directory('lidar_sim_ros')}/launch/sim.launch.py"
    arguments = {
        "own_clock": "true",  # the simulator publishes /clock,
        "paused": "true",  # which moves only when the test steps it
        "sensor": "vlp16",
        "pose": "0 0 1 0 0 0",  # in a lane of the built-in street, looking along it
        "rviz": "false",
    }
    simulator = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(launch_file), launch_arguments=arguments.items()
    )
    return LaunchDescription([simulator, launch_testing.actions.ReadyToTest()])


class TestObstacle(unittest.TestCase):
    def setUp(self) -> None:
        rclpy.init()
        self.node = rclpy.create_node("obstacle_test")
        self.clouds: list[PointCloud2] = []
        self.node.create_subscription(PointCloud2, "points", self.clouds.append, 10)

    def tearDown(self) -> None:
        self.node.destroy_node()
        rclpy.shutdown()

    def test_a_spawned_crate_is_in_the_next_cloud(self) -> None:
        assert self.points_on_crate() == 0

        request = SpawnEntity.Request(name="crate")
        getattr(request, "entity_resource", request).resource_string = CRATE  # nested after Kilted
        request.initial_pose.pose.position.x = 4.0
        request.initial_pose.pose.position.z = 0.5
        self.call(SpawnEntity, "spawn_entity", request)
        assert self.points_on_crate() > 200

        self.call(DeleteEntity, "delete_entity", DeleteEntity.Request(entity="crate"))
        assert self.points_on_crate() == 0

    def points_on_crate(self) -> int:
        """Run one sweep, and count its points on the crate's near face, 3.5 m ahead."""
        self.clouds.clear()
        self.call(StepSimulation, "step_simulation", StepSimulation.Request(steps=1))
        deadline = time.monotonic() + 10
        while not self.clouds and time.monotonic() < deadline:  # it was sent before the reply
            rclpy.spin_once(self.node, timeout_sec=0.1)
        points = read_points(self.clouds[0])
        on_face = (abs(points["x"] - 3.5) < 0.1) & (abs(points["y"]) < 0.5) & (points["z"] > -0.8)
        return int(on_face.sum())

    def call(self, service: type, name: str, request: object) -> None:
        client = self.node.create_client(service, name)
        assert client.wait_for_service(PATIENCE), f"{name} is not offered"
        reply = client.call_async(request)
        rclpy.spin_until_future_complete(self.node, reply, timeout_sec=PATIENCE)
        result = reply.result().result
        assert result.result == Result.RESULT_OK, result.error_message
