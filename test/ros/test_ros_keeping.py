"""A launch keeps what is the user's, and hands each DDS and recorder what its release understands."""

import os
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import psutil
import pytest
from support import bags
from support.ros_harness import Observer, launched, seconds

from lidar_sim_ros.nodes.dds_profiles import dds_profiles

CONFIG = Path(__file__).parents[2] / "config"


@pytest.mark.parametrize("composed", ["true", "false"])
def test_a_recording_at_full_speed_has_every_message_from_the_first(composed, tmp_path):
    pace = "own_clock:=true", "real_time_factor:=0", f"composed:={composed}", "namespace:=a"
    with Observer() as observer, launched("sensor:=8x128", f"record:={tmp_path}/bag", *pace):
        clouds = observer.collect("a/points")
        observer.until(lambda: clouds and seconds(clouds[-1]) > 40)
    topics = bags.read_bag(tmp_path / "bag")
    for topic, step in (("/a/imu", 0.005), ("/a/ground_truth/odom", 0.025), ("/a/points", 0.1)):
        stamps = np.array([bags.seconds(message) for message in topics[topic]])
        assert (stamps[0], stamps[-1] > 20) == (1, True)
        np.testing.assert_allclose(np.diff(stamps), step, atol=1e-6)


@pytest.mark.parametrize("discovery", ["SUBNET", "LOCALHOST"])
def test_each_fast_dds_gets_a_profile_in_its_own_spelling(discovery, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("FAST", "ROS_LOCALHOST"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", discovery)
    for variable, heartbeat in (("FASTRTPS", "heartbeatPeriod"), ("FASTDDS", "heartbeat_period")):
        profile = ElementTree.parse(dds_profiles(CONFIG)[f"{variable}_DEFAULT_PROFILES_FILE"])
        assert [tag.tag.rpartition("}")[2] for tag in profile.find(".//{*}times")] == [heartbeat]
        assert ("UDPv4" in [tag.text for tag in profile.findall(".//{*}type")]) == (discovery == "SUBNET")


def test_its_own_clock_runs_on_after_a_stage_is_killed_with_scans_in_flight():
    pace = "own_clock:=true", "real_time_factor:=0", "composed:=false"
    with Observer() as observer, launched("sensor:=8x128", *pace) as launch:
        clouds = observer.collect()
        observer.more(clouds, 10)
        (stage,) = (p for p in psutil.Process(launch.pid).children() if "ray_drop" in p.name())
        stage.kill()
        observer.wait(1)
        last = seconds(clouds[-1])
        assert seconds(observer.more(clouds, 20)[-1]) > last + 1.9
