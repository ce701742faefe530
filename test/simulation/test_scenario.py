"""Scenario files, from Python and from the command line."""

from pathlib import Path

import numpy as np
import pytest
from support.bags import read_bag, seconds, tf_pose

from lidar_sim_ros import InputError, Physics, Scene, Sensor, Simulation, Weather, pose_from_rpy

EXAMPLE = Path(__file__).parents[2] / "examples/two_robots.yaml"
RATES = {"leader/top": 10, "leader/rear": 15, "follower/top": 20, "follower/front": 5}


def clouds(simulation, duration):
    scans = simulation.run(duration)
    return {
        name: [simulation.sensors[name].cloud(scan).tobytes() for scan in own] for name, own in scans.items()
    }


def test_python_and_the_command_line_give_the_same_bytes_and_again_after_a_reset(cli):
    assert "50 scans" in cli("run", "--scenario", EXAMPLE, "--duration", 1, "-o", "bag")
    topics = read_bag("bag")
    simulation = Simulation.load(EXAMPLE)
    ours = clouds(simulation, 1)
    assert ours == {name: [bytes(cloud.data) for cloud in topics[f"/{name}/points"]] for name in RATES}
    simulation.reset()
    assert clouds(simulation, 1) == ours

    for name, rate in RATES.items():
        stamps = [seconds(cloud) for cloud in topics[f"/{name}/points"]]
        np.testing.assert_allclose(stamps, 1 + np.arange(rate) / rate, atol=1e-7)
        assert topics[f"/{name}/points"][0].header.frame_id == name
        assert set(stamps) <= {
            seconds(pose) for pose in topics[f"/{name.partition('/')[0]}/ground_truth/odom"]
        }
    for name, other in (("leader/top", "1000000001"), ("follower/top", "1000000000")):
        robots = [d for d in topics[f"/{name}/ground_truth/boxes"][3].detections if len(d.id) == 10]
        assert [d.id for d in robots] == [other]
        assert abs(robots[0].bbox.center.position.x) == pytest.approx(8, abs=0.05)
    np.testing.assert_allclose(tf_pose(topics, "leader/rear", [1])[0], [(12 - 1.3, 0, 0.5)], atol=1e-6)
    assert len(topics["/leader/rear/scan"]) == 15


def test_a_file_gives_what_the_same_calls_do(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "seed: 3\nvisibility: 70\nsensor: 8x256\nreturn_mode: last\nrobots:\n"
        "  a: {pose: [1, 0, 0, 0, 0, 0.1], velocity: [2, 0, 0, 0, 0, 0.5], sensors: {\n"
        "    up: {mount: [0, 0, 2, 0, 0, 0]}, low: {rate: 20, return_mode: dual, ray_drop: none}}}\n"
    )
    simulation = Simulation(Scene.street(), weather=Weather(visibility=50), seed=3)
    robot = simulation.add_robot("a")
    robot.teleport(pose_from_rpy(1, yaw=0.1), linear=(2, 0, 0), angular=(0, 0, 0.5))
    sensor = Sensor.named("8x256")
    robot.add_sensor("up", sensor, mount=pose_from_rpy(z=2), physics=Physics(return_mode="last"))
    robot.add_sensor("low", sensor, rate=20, physics=Physics(return_mode="dual"), ray_drop=False)
    assert clouds(Simulation.load(tmp_path / "s.yaml", visibility=50), 0.3) == clouds(simulation, 0.3)


def test_each_sensor_gets_files_of_its_own(cli):
    cli("run", "--scenario", EXAMPLE, "--duration", 0.2, "-o", "a.npz")
    scans = Simulation.load(EXAMPLE).run(0.2)
    for name, own in scans.items():
        np.testing.assert_array_equal(
            np.load(f"a_{name.replace('/', '_')}.npz")["range"], [s.range for s in own]
        )
    Path("b_follower_front.pcd").write_text("mine")
    with pytest.raises(SystemExit, match="exists"):
        cli("run", "--scenario", EXAMPLE, "-o", "b.pcd")
    assert [path.name for path in Path().glob("*.pcd")] == ["b_follower_front.pcd"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("scene: street", "has no `robots`"),
        ("format: 2\nrobots: {a: {sensors: {b: }}}", "format"),
        ("robots: [a]", "robots: input should be a valid dictionary"),
        ("robots: {a: }", "needs 1 to 256 sensors"),
        ("visiblity: 9\nrobots: {a: {sensors: {b: }}}", "did you mean 'visibility'"),
        ("pose: [0, 0, 0, 0, 0, 0]\nrobots: {a: {sensors: {b: }}}", "has its own"),
        ("robots: {my-robot: {sensors: {b: }}}", "letters, digits"),
        ("robots: {a: {sensor: {b: }}}", "robot a: unknown key 'sensor': did you mean 'sensors'"),
        ("robots: {a: {speed: 3, sensors: {b: }}}", "without route_start"),
        ("robots: {a: {pose: [0, 0, 0, 0, 0, 90], sensors: {b: }}}", "radians"),
        ("robots: {a: {pose: [0, 0, 0, 0, 0, 0], route_start: 0, sensors: {b: }}}", "only one of"),
        ("robots: {a: {path: {speed: 2}, sensors: {b: }}}", "robot a: a path needs"),
        ("robots: {a: {robot_description: no.urdf, sensors: {b: }}}", "robot a: .*no.urdf"),
        ("robots: {a: {sensors: {b: {sensor: vlp17}}}}", "robot a: sensor b: unknown sensor"),
        ("robots: {a: {sensors: {b: {rate: 0}}}}", "sensor b: rate"),
        ("robots: {a: {sensors: {b: {visibility: 9}}}}", "unknown key 'visibility'"),
        ("robots: {a: {sensors: {b: , c: {sensor_frame: b}}}}", "two sensors have the frame 'a/b'"),
    ],
)
def test_a_mistake_gets_one_line_with_its_place(text, cause, tmp_path):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InputError, match=f"s.yaml.*{cause}"):
        Simulation.load(tmp_path / "s.yaml")


@pytest.mark.parametrize("layout", ["livox", "hesai"])
def test_absolute_point_times_are_those_of_the_bag(layout, cli):
    Path("s.yaml").write_text(
        f"point_type: {layout}\nrobots: {{a: {{route_start: 0, sensors: {{b: {{sensor: xt32, rate: 7}}}}}}}}"
    )
    cli("run", "--scenario", "s.yaml", "--duration", 0.3, "-o", "bag")
    simulation = Simulation.load("s.yaml")
    assert clouds(simulation, 0.3)["a/b"] == [bytes(cloud.data) for cloud in read_bag("bag")["/a/b/points"]]
    assert simulation.sensors["a/b"].mount[2, 3] == 1.73


def test_a_scenario_that_is_given_as_a_scene_is_told_so():
    with pytest.raises(InputError, match="give it as `scenario`"):
        Scene.load(EXAMPLE)
