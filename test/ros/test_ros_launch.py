"""The launch file under launch_testing: composed and split, on the street and in the warehouse."""

import os
import tempfile
import unittest
from pathlib import Path

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from support.ros_harness import Observer, read_points, seconds, workspace, xyz

# isort: split
import launch_testing
from ament_index_python import get_package_share_directory
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource

WAREHOUSE = Path(os.environ.get("LIDAR_SIM_DATA", ""), "scenes/small_warehouse/worlds/small_warehouse.world")
SCENES = ["", str(WAREHOUSE.resolve())] if WAREHOUSE.is_file() else [""]


@pytest.mark.launch_test
@launch_testing.parametrize("composed, scene", [(c, s) for c in ("true", "false") for s in SCENES])
def generate_test_description(composed, scene):
    bag = Path(tempfile.mkdtemp(dir=workspace().name), "bag")
    source = PythonLaunchDescriptionSource(
        f"{get_package_share_directory('lidar_sim_ros')}/launch/sim.launch.py"
    )
    arguments = {"composed": composed, "scene": scene, "rviz": "false", "record": str(bag)}
    include = IncludeLaunchDescription(source, launch_arguments=arguments.items())
    return LaunchDescription([include, launch_testing.actions.ReadyToTest()]), {"bag": bag}


class TestRunning(unittest.TestCase):
    def test_ten_scans_a_second_arrive_and_weather_changes_live(self):
        with Observer() as observer:
            clouds = observer.collect()
            observer.more(clouds, 50)
            names = observer.node.get_node_names()
            assert {"raycaster", "attenuation_noise", "ray_drop", "scene_publisher"} <= set(names)
            np.testing.assert_allclose(np.diff([seconds(cloud) for cloud in clouds]), 0.1, atol=1e-5)
            assert abs(observer.node.get_clock().now().nanoseconds / 1e9 - seconds(clouds[-1])) < 3

            clear = clouds[-1]
            assert [field.name for field in clear.fields] == ["x", "y", "z", "intensity", "ring", "time"]
            assert (clear.is_dense, clear.height, clear.header.frame_id) == (True, 1, "lidar")
            assert 90_000 < clear.width < 64 * 2083
            assert np.isfinite(xyz(clear)).all()
            assert (np.diff(read_points(clear)["time"]) >= 0).all()

            refusal = observer.set_parameter("attenuation_noise", "visibility", -1.0)
            assert not refusal.successful
            assert "visibility" in refusal.reason
            assert observer.set_parameter("attenuation_noise", "visibility", 8).successful
            observer.until(lambda: np.linalg.norm(xyz(clouds[-1]), axis=1).max() < 12, 20)


@launch_testing.post_shutdown_test()
class TestAfterCtrlC(unittest.TestCase):
    def test_every_process_exits_cleanly(self, proc_info):
        launch_testing.asserts.assertExitCodes(proc_info)

    def test_the_bag_misses_no_scan(self, bag):
        with AnyReader([bag]) as reader:
            messages = reader.messages(reader.topics["/points"].connections)
            stamps = [seconds(reader.deserialize(raw, connection.msgtype)) for connection, _, raw in messages]
            assert reader.topics["/tf"].msgcount > 0
        assert len(stamps) >= 30
        np.testing.assert_allclose(np.diff(stamps), 0.1, atol=1e-5)
