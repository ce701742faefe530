"""Two robots with four sensors in one launch, and the standard services that a test drives them with."""

import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from support import bags
from support.ros_harness import PATIENCE, launched, read_points, running, seconds, xyz

# isort: split
from geometry_msgs.msg import PoseStamped, Twist
from nav_msgs.msg import Odometry
from rclpy.action import ActionClient
from rclpy.qos import DurabilityPolicy, QoSProfile
from simulation_interfaces import srv
from simulation_interfaces.action import SimulateSteps
from simulation_interfaces.msg import EntityFilters, EntityState, Result, SimulationState, SimulatorFeatures
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import Marker, MarkerArray

from lidar_sim_ros import Simulation

EXAMPLES = Path(__file__).parents[2] / "examples"
RATES = {"leader/top": 10, "leader/rear": 15, "follower/top": 20, "follower/front": 5}
STEPPED = "own_clock:=true", "paused:=true"
EXACT = "sensor:=16x256", "ray_drop:=none", "range_noise:=false", "pose:=0 0 0 0 0 0"
CUBE = """<sdf version="1.9"><model name="cube"><link name="l"><visual name="v">
<geometry><box><size>2 2 9</size></box></geometry></visual></link></model></sdf>"""
both_ways = pytest.mark.parametrize("composed", ["composed:=true", "composed:=false"])


def ok(observer, kind, name, **members):
    response = observer.call(kind, name, **members)
    assert response.result.result == Result.RESULT_OK, response.result.error_message
    return response


def code(observer, kind, name, **members):
    return observer.call(kind, name, **members).result.result


def placed(kind, x, frame=""):
    message = kind()
    message.header.frame_id = frame
    message.pose.position.x = x
    return message


def ahead(cloud):
    """The distance along x of the surface straight ahead, which must be flat."""
    points = xyz(cloud)
    x = points[(points[:, 0] > 0) & (np.abs(points[:, 1]) < 0.3) & (np.abs(points[:, 2]) < 1), 0]
    assert np.ptp(x) < 0.01
    return pytest.approx(x.mean(), abs=0.01)


@pytest.fixture
def hall(tmp_path):
    (tmp_path / "hall.yaml").write_text("objects: [{name: hall, shape: box, scale: [30, 20, 10]}]")
    return f"scene:={tmp_path}/hall.yaml"


@both_ways
def test_a_launched_scenario_gives_pythons_bytes_and_again_after_a_reset(observer, composed):
    simulation = Simulation.load(EXAMPLES / "two_robots.yaml")
    expected = {
        name: [simulation.sensors[name].cloud(scan).tobytes() for scan in scans]
        for name, scans in simulation.run(1).items()
    }
    clouds = {name: observer.collect(f"{name}/points") for name in RATES}
    boxes = observer.collect("follower/top/ground_truth/boxes", Detection3DArray)
    odometry = observer.collect("leader/ground_truth/odom", Odometry, 200)
    wheel = observer.node.create_publisher(Twist, "leader/cmd_vel", 1)
    with launched(f"scenario:={EXAMPLES}/two_robots.yaml", composed, *STEPPED) as launch:
        # A cloud that is published before its subscriber is found never arrives.
        observer.until(lambda: all(observer.node.count_publishers(f"/{name}/points") for name in RATES))
        observer.wait(1)
        for _ in range(2):
            ok(observer, srv.StepSimulation, "step_simulation", steps=20)
            observer.until(lambda: all(len(clouds[name]) >= rate for name, rate in RATES.items()), 30)
            assert {name: [bytes(cloud.data) for cloud in own] for name, own in clouds.items()} == expected
            assert {1_000_000_000, 1_000_000_001} <= set(
                read_points(clouds["follower/front"][0])["instance"].tolist()
            )
            assert [seconds(own[0]) for own in clouds.values()] == [1] * 4
            wheel.publish(Twist())
            ok(observer, srv.StepSimulation, "step_simulation", steps=30)
            observer.wait(0.3)
            assert abs(odometry[-1].twist.twist.linear.x) < 0.01
            ok(observer, srv.ResetSimulation, "reset_simulation")
            for own in clouds.values():
                own.clear()
    assert "1000000000" in [detection.id for detection in boxes[0].detections]
    assert "[WARN]" not in launch.log()


@both_ways
def test_every_edit_shows_in_the_very_next_cloud(observer, composed, hall, tmp_path):
    clouds = observer.collect()

    def step():
        count = len(clouds)
        ok(observer, srv.StepSimulation, "step_simulation")
        observer.until(lambda: len(clouds) > count, 5)
        return clouds[count]

    with launched(hall, composed, *EXACT, *STEPPED) as launch:
        features = observer.call(srv.GetSimulatorFeatures, "get_simulator_features").features
        assert {SimulatorFeatures.SPAWNING, SimulatorFeatures.STEP_SIMULATION_ACTION} <= set(
            features.features
        )
        assert ahead(step()) == 15
        spawn = {"resource_string": CUBE, "initial_pose": placed(PoseStamped, 8.0)}
        assert ok(observer, srv.SpawnEntity, "spawn_entity", **spawn).entity_name == "cube"
        assert ahead(step()) == 7
        assert (
            code(observer, srv.SpawnEntity, "spawn_entity", **spawn)
            == srv.SpawnEntity.Response.NAME_NOT_UNIQUE
        )
        spawn |= {"allow_renaming": True, "initial_pose": placed(PoseStamped, -3.0, "cube")}
        assert ok(observer, srv.SpawnEntity, "spawn_entity", **spawn).entity_name == "cube_1"
        assert ahead(step()) == 4
        assert ok(observer, srv.GetEntities, "get_entities").entities == [
            "base_link",
            "hall",
            "cube",
            "cube_1",
        ]
        found = ok(
            observer, srv.GetEntitiesStates, "get_entities_states", filters=EntityFilters(filter="^cube")
        )
        assert [state.pose.position.x for state in found.states] == [8, 5]

        ok(observer, srv.DeleteEntity, "delete_entity", entity="cube_1")
        for x in (-9.0, 2.0):
            ok(
                observer,
                srv.SetEntityState,
                "set_entity_state",
                entity="base_link",
                state=placed(EntityState, x),
            )
        cloud = step()
        assert (ahead(cloud), xyz(cloud)[:, 0].min()) == (5, pytest.approx(-17, abs=0.01))
        moving = placed(EntityState, 10.0)
        moving.twist.linear.x = 2.0
        ok(observer, srv.SetEntityState, "set_entity_state", entity="cube", state=moving)
        assert (ahead(step()), ahead(step())) == (7.1, 7.3)  # it is passed half way through each sweep
        state = ok(observer, srv.GetEntityState, "get_entity_state", entity="cube").state
        assert (state.pose.position.x, state.twist.linear.x) == pytest.approx((10.4, 2))

        late = observer.collect(
            "scene", MarkerArray, QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        )
        observer.until(lambda: late, 10)
        ok(observer, srv.ResetSimulation, "reset_simulation")
        cloud = step()
        assert (seconds(cloud), ahead(cloud)) == (1, 15)
        shown = {(m.ns, m.id): m for message in late for m in message.markers}
        assert [marker.text for marker in shown.values() if marker.action == Marker.ADD] == ["hall"]

        (tmp_path / "cell.yaml").write_text("objects: [{name: cell, shape: box, scale: 8}]")
        assert (
            ok(observer, srv.LoadWorld, "load_world", uri=f"file://{tmp_path}/cell.yaml").world.name == "cell"
        )
        assert ok(observer, srv.GetSimulationState, "get_simulation_state").state.state == 0
        assert ahead(step()) == 4
    assert "[WARN]" not in launch.log()


def test_states_the_action_and_each_refusal(observer, hall):
    def set_state(state):
        return code(
            observer, srv.SetSimulationState, "set_simulation_state", state=SimulationState(state=state)
        )

    clouds = observer.collect()
    with launched(hall, *EXACT, *STEPPED) as launch:
        action = ActionClient(observer.node, SimulateSteps, "simulate_steps")
        observer.until(action.server_is_ready)
        observer.wait(0.5)
        feedback = []
        goal = action.send_goal_async(SimulateSteps.Goal(steps=5), lambda m: feedback.append(m.feedback))
        observer.until(goal.done)
        outcome = goal.result().get_result_async()
        observer.until(lambda: outcome.done() and len(clouds) == 5)
        assert outcome.result().result.result.result == Result.RESULT_OK
        assert [(f.completed_steps, f.remaining_steps) for f in feedback[:4]] == [
            (1, 4),
            (2, 3),
            (3, 2),
            (4, 1),
        ]

        spawning = srv.SpawnEntity.Response
        nowhere = placed(PoseStamped, float("nan"))
        for expected, members in (
            (spawning.NO_RESOURCE, {}),
            (spawning.MISSING_ASSETS, {"uri": "/no/such.sdf"}),
            (spawning.UNSUPPORTED_FORMAT, {"uri": __file__}),
            (spawning.RESOURCE_PARSE_ERROR, {"resource_string": "<sdf><model"}),
            (spawning.INVALID_POSE, {"resource_string": CUBE, "initial_pose": nowhere}),
            (
                Result.RESULT_NOT_FOUND,
                {"resource_string": CUBE, "initial_pose": placed(PoseStamped, 0.0, "mars")},
            ),
        ):
            assert code(observer, srv.SpawnEntity, "spawn_entity", **members) == expected
        assert code(observer, srv.DeleteEntity, "delete_entity", entity="nobody") == Result.RESULT_NOT_FOUND
        assert code(observer, srv.LoadWorld, "load_world", uri="/no/such.sdf") == 104
        assert (
            code(observer, srv.ResetSimulation, "reset_simulation", scope=1)
            == Result.RESULT_FEATURE_UNSUPPORTED
        )

        assert (
            set_state(SimulationState.STATE_PAUSED) == srv.SetSimulationState.Response.ALREADY_IN_TARGET_STATE
        )
        assert set_state(SimulationState.STATE_PLAYING) == Result.RESULT_OK
        assert ahead(observer.more(clouds, 3)[-1]) == 15
        assert code(observer, srv.StepSimulation, "step_simulation") == Result.RESULT_OPERATION_FAILED
        assert set_state(SimulationState.STATE_STOPPED) == set_state(SimulationState.STATE_PLAYING) == 1
        observer.until(lambda: [seconds(cloud) for cloud in clouds].count(1) == 2)
        assert set_state(SimulationState.STATE_QUITTING) == Result.RESULT_OK
        assert launch.wait(30) == 0


@both_ways
def test_on_the_wall_clock_objects_come_and_go_but_nothing_steps(observer, composed, hall):
    clouds = observer.collect()
    with launched(hall, composed, *EXACT):
        ok(
            observer,
            srv.SpawnEntity,
            "spawn_entity",
            resource_string=CUBE,
            initial_pose=placed(PoseStamped, 8.0),
        )
        observer.until(lambda: clouds and ahead(clouds[-1]) == 7)
        refusal = observer.call(srv.StepSimulation, "step_simulation").result
        assert (refusal.result, "own_clock:=true" in refusal.error_message) == (0, True)
        ok(observer, srv.ResetSimulation, "reset_simulation")
        observer.until(lambda: ahead(clouds[-1]) == 15, 10)
    assert (np.diff([seconds(cloud) for cloud in clouds]) > 0).all()


@pytest.mark.parametrize("arguments", [("own_clock:=true", "composed:=false"), ("own_clock:=true",), ()])
def test_a_launch_with_a_duration_exits_and_its_bag_is_whole(arguments, tmp_path):
    scenario = f"scenario:={EXAMPLES}/two_robots.yaml"
    with launched(scenario, "duration:=2", f"record:={tmp_path}/bag", *arguments) as launch:
        assert launch.wait(PATIENCE) == 0
    assert "the run's duration is over\n" in launch.log()
    if arguments:
        topics = bags.read_bag(tmp_path / "bag")
        assert {name: len(topics[f"/{name}/points"]) / 2 for name in RATES} == RATES
        assert len(topics["/follower/imu"]) >= 400


def test_the_example_launch_test_passes():
    with running("launch_test", EXAMPLES / "test_obstacle.py") as test:
        assert test.wait(PATIENCE) == 0
    assert "Ran 1 test" in test.log()


def test_without_simulation_interfaces_the_rest_runs(observer):
    clouds = observer.collect()
    hidden = "import sys; sys.modules['simulation_interfaces'] = None; "
    start = "from lidar_sim_ros.nodes.main import simulator; simulator()"
    with running(sys.executable, "-c", hidden + start, "--ros-args", "-p", "sensor:=vlp16") as node:
        assert observer.more(clouds, 3)[-1].width > 10_000
    assert "simulation_interfaces is missing" in node.log()


def test_what_was_spawned_goes_when_scene_publisher_respawns(observer, hall):
    clouds = observer.collect()
    with launched(hall, "composed:=false", *EXACT) as launch:
        ok(
            observer,
            srv.SpawnEntity,
            "spawn_entity",
            resource_string=CUBE,
            initial_pose=placed(PoseStamped, 8.0),
        )
        observer.until(lambda: clouds and ahead(clouds[-1]) == 7)
        (owner,) = (p for p in psutil.Process(launch.pid).children() if "scene_pub" in p.name())
        owner.kill()
        observer.until(lambda: ahead(clouds[-1]) == 15, 30)
        assert observer.call_after_respawn(srv.GetEntities, "get_entities").entities == ["base_link", "hall"]


def test_stepping_goes_on_after_the_raycaster_respawns_in_the_middle_of_a_sweep(observer):
    clouds = observer.collect("follower/front/points")
    with launched(f"scenario:={EXAMPLES}/two_robots.yaml", "composed:=false", *STEPPED) as launch:
        ok(observer, srv.StepSimulation, "step_simulation", steps=6)
        (raycaster,) = (p for p in psutil.Process(launch.pid).children() if "raycaster" in p.name())
        raycaster.kill()
        for steps in (3, 7):
            ok(observer, srv.StepSimulation, "step_simulation", steps=steps)
        observer.until(lambda: seconds(clouds[-1]) == 1.6, 5)


def test_a_misspelt_odometry_topic_is_named_and_fails_a_run_with_a_duration():
    with launched("sensor:=8x128", "own_clock:=true", "odometry_topic:=/odmo", "duration:=0.5") as launch:
        assert launch.wait(PATIENCE) != 0
    assert "waiting for the pose of 'lidar' from /odmo" in launch.log()
    assert launch.log().count("its last clouds did not come out") == 1
