"""Commanded robots: their motion, the ground, obstacles and contacts."""

import copy
import pickle

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import nnls
from scipy.spatial.transform import Rotation
from support.robots import cart

from lidar_sim_ros import Drive, InputError, MotionPath, Scene, SceneObject, Simulation, pose_from_rpy
from lidar_sim_ros.scene.primitives import box, plane
from lidar_sim_ros.simulation.driving.distance import separation
from lidar_sim_ros.simulation.driving.steering import DELAY
from lidar_sim_ros.simulation.driving.stepping import LAG

CART = cart("")  # its nose is 0.3 m ahead of its base, which is 0.1 m above the ground
ROUND = cart("", body='<cylinder radius="0.3" length="0.2"/>')


def world(**things):
    """A floor, and things that are each a mesh and its pose's numbers."""
    things = {"floor": (plane((200, 200)), ())} | things
    objects = [
        SceneObject(name, k, mesh, pose_from_rpy(*at)) for k, (name, (mesh, at)) in enumerate(things.items())
    ]
    return Simulation(Scene(objects))


def wall(x=5):
    """It has no thickness."""
    return plane((10, 10)), (x, 0, 0, 0, np.pi / 2, 0)


def angles(robot):
    return Rotation.from_matrix(robot.pose[:3, :3]).as_euler("xyz", degrees=True)


def test_the_distance_to_a_triangle_is_that_of_a_least_squares_solver():
    rng = np.random.default_rng(0)
    for trial in range(300):
        points = rng.normal(size=(rng.integers(1, 12), 3))
        triangle = rng.normal(size=(3, 3)) + rng.normal(size=3) * 2
        if trial % 3 == 0:  # with parallel faces and repeated corners
            points, triangle = points.round(), triangle.round()
        differences = (points[:, None] - triangle).reshape(-1, 3)
        weights, _ = nnls(np.vstack([differences.T, np.full(len(differences), 1e4)]), [0, 0, 0, 1e4])
        found = separation(points, tuple(map(tuple, triangle)), np.inf)
        np.testing.assert_allclose(found, weights @ differences, atol=2e-4)


def test_a_command_takes_over_smoothly_and_drives_a_circle():
    simulation = Simulation(Scene())
    robot = simulation.add_robot("r", path=MotionPath.through([(0, 0, 0), (99, 0, 0)], speed=2))
    simulation.run(1)
    robot.command((2, 0, 0), (0, 0, 0.5))
    track = robot.motion(1 + np.arange(5000) * 0.003)[:, :3, 3]
    np.testing.assert_allclose(np.linalg.norm(np.diff(track, axis=0), axis=1), 0.006, rtol=1e-4)
    np.testing.assert_allclose(np.ptp(track[700:], axis=0), (8, 8, 0), atol=1e-3)
    with pytest.raises(InputError, match="finite"):
        robot.command([np.nan] * 3)


def test_many_commands_follow_the_differential_equation_in_any_order_of_asking():
    rng = np.random.default_rng(1)
    simulations = [Simulation(Scene()) for _ in range(2)]
    robots = [simulation.add_robot("r") for simulation in simulations]
    state = np.r_[np.eye(4).ravel(), np.zeros(6)]
    for number, command in enumerate(rng.uniform(-2, 2, (12, 6))):
        for simulation, robot in zip(simulations, robots, strict=True):
            robot.command(command[:3], command[3:])
            simulation.run(0.3)
        robots[0].motion(rng.uniform(0, 9, 5))

        def rates(_, state, command=command):
            x, y, z, p, q, r = state[16:]
            twist = np.array([[0, -r, q, x], [r, 0, -p, y], [-q, p, 0, z], [0, 0, 0, 0]])
            return np.r_[(state[:16].reshape(4, 4) @ twist).ravel(), (command - state[16:]) / LAG]

        state = solve_ivp(rates, (0, 8.7 if number == 11 else 0.3), state, rtol=1e-9, atol=1e-9).y[:, -1]
    np.testing.assert_allclose(robots[0].motion(12 + DELAY), state[:16].reshape(4, 4), atol=2e-3)
    np.testing.assert_array_equal(*(robot.motion(np.linspace(0, 12, 50)) for robot in robots))


def test_a_long_drive_forgets_its_past_without_changing_the_present():
    simulation = Simulation(Scene())
    robot = simulation.add_robot("r")
    for second in range(300):
        robot.command((1 + second % 2 * 2, 0, 0))
        simulation.run(1)
    assert robot.motion.track._knots.nbytes < 10**7
    assert robot.motion(300 + DELAY)[0, 3] == pytest.approx(600 - 3 * LAG, abs=0.01)


@pytest.mark.parametrize("z", [-0.05, 0, 3])
def test_a_described_robot_stands_on_the_floor_and_a_bare_sensor_where_it_is_put(z):
    simulation = world(slab=(box((4, 4, 0.06)), ()))
    assert simulation.add_robot("cart", CART, pose=pose_from_rpy(z=z)).pose[2, 3] == pytest.approx(0.13)
    assert simulation.add_robot("bare", pose=pose_from_rpy(1, z=z)).pose[2, 3] == z


@pytest.mark.parametrize("speed", [0.05, 2, 40, 1000])
def test_it_stops_at_a_thin_wall_at_any_speed_and_can_back_away(speed):
    simulation = world(wall=wall(0.6 + speed))
    robot = simulation.add_robot("cart", CART)
    simulation.scene.put(SceneObject("floor", 0, plane((3000, 9))))
    robot.command((speed, 0, 0))
    simulation.run(8)
    assert 0 < 0.6 + speed - (robot.pose[0, 3] + 0.3) < 0.005
    (contact,) = robot.contacts
    assert (contact.object, contact.speed) == ("wall", pytest.approx(speed, rel=0.01))
    assert contact.time == pytest.approx((0.3 + speed) / speed + LAG, abs=0.07)
    np.testing.assert_allclose([contact.position[0], *contact.normal], [0.6 + speed, -1, 0, 0], atol=1e-3)
    robot.command((-1, 0, 0))
    simulation.run(1)
    assert robot.pose[0, 3] < speed - 0.5
    simulation.reset()
    assert (robot.contacts, robot.pose[0, 3]) == ([], pytest.approx(0))


def test_no_way_of_driving_takes_a_corner_through_a_wall():
    sides = {
        f"side_{k}": (box((0.01, 3, 1)), (np.cos(a), np.sin(a), 0.5, 0, 0, a))
        for k, a in enumerate(np.arange(4) * np.pi / 2)
    }
    simulation = world(**sides)
    robot = simulation.add_robot("cart", CART)
    rng = np.random.default_rng(3)
    for x, y, turn in rng.uniform(-3, 3, (100, 3)):
        robot.command((x, y, 0), (0, 0, turn))
        simulation.run(0.4)
    corners = np.array([(x, y, 0, 1) for x in (-0.3, 0.3) for y in (-0.2, 0.2)])
    reached = np.abs(robot.motion(np.arange(0, 40, 0.004))[:, :2] @ corners.T).max()
    assert 0.99 < reached < 0.995
    assert len(robot.contacts) > 20


def test_a_round_robot_turns_against_a_wall_and_a_long_one_cannot():
    for description, turns in ((ROUND, True), (CART, False)):
        simulation = world(wall=wall(1))
        robot = simulation.add_robot("cart", description)
        robot.command((1, 0, 0))
        simulation.run(2)
        robot.command(angular=(0, 0, 1))
        simulation.run(1.15)
        assert angles(robot)[2] == pytest.approx(57 if turns else 0, abs=1.5)


@pytest.mark.parametrize(("speed", "step"), [(0.3, None), (2, None), (10, None), (2, 0)])
def test_it_climbs_a_ramp_and_comes_down_again(speed, step):
    slope = np.radians(10)
    top = 20 * np.sin(slope)
    ramp = box((20, 4, 0.2)).transformed(pose_from_rpy(10, 0, -0.1)), (2, 0, 0, 0, -slope, 0)
    landing = box((40, 4, top)), (22 + 20 * np.cos(slope), 0, top / 2)
    simulation = world(ramp=ramp, landing=landing)
    robot = simulation.add_robot("cart", CART, drive=Drive(step_height=step))
    robot.command((speed, 0, 0))
    simulation.run(12 / speed)
    x, _, z = robot.pose[:3, 3]
    assert z == pytest.approx((x - 2) * np.tan(slope) + 0.1 / np.cos(slope), abs=1e-3)
    np.testing.assert_allclose(angles(robot), (0, -10, 0), atol=0.05)
    simulation.run(14 / speed)
    assert robot.pose[2, 3] == pytest.approx(top + 0.1, abs=1e-3)
    robot.command((-speed, 0, 0))
    simulation.run(30 / speed + 0.3)
    assert (robot.pose[0, 3] < 0, robot.pose[2, 3], robot.contacts) == (
        True,
        pytest.approx(0.1, abs=1e-3),
        [],
    )


@pytest.mark.parametrize("heading", [0, 0.6])
@pytest.mark.parametrize(("height", "climbs"), [(0.03, True), (0.05, True), (0.06, False), (0.15, False)])
def test_a_kerb_stops_it_if_it_is_higher_than_its_step(height, climbs, heading):
    simulation = world(kerb=(box((40, 40, height)), (22, 0, height / 2)))
    robot = simulation.add_robot("cart", CART, pose=pose_from_rpy(yaw=heading))
    robot.command((2, 0, 0))
    simulation.run(3)
    assert (robot.pose[0, 3] > 2, not robot.contacts) == (climbs, climbs)
    assert robot.pose[2, 3] == pytest.approx(0.1 + height * climbs, abs=1e-3)


def test_a_steep_slope_stops_it_and_it_drops_off_a_ledge():
    simulation = world(bank=(plane((9, 9)), (6, 0, 0, 0, -0.8, 0)), ledge=(box((2, 2, 0.5)), (0, 0, 0.25)))
    robot = simulation.add_robot("cart", CART, pose=pose_from_rpy(z=1))
    assert robot.pose[2, 3] == pytest.approx(0.6)
    robot.command((1, 0, 0))
    simulation.run(9)
    assert [contact.object for contact in robot.contacts] == ["bank"]
    np.testing.assert_allclose(robot.pose[:3, 3], (5.75, 0, 0.1), atol=0.01)


@pytest.mark.parametrize(("height", "passes"), [(0.25, True), (0.21, False)])
def test_it_passes_under_a_shelf_that_is_high_enough(height, passes):
    simulation = world(shelf=(plane((1, 4)), (2, 0, height)))
    robot = simulation.add_robot("cart", CART)
    robot.command((1, 0, 0))
    simulation.run(4)
    assert (robot.pose[0, 3] > 3) == passes


def test_a_bare_sensor_keeps_its_height_and_has_a_radius():
    simulation = world(wall=wall(), step=(box((9, 9, 0.08)), (6.5, 0, 0)))
    robot = simulation.add_robot("bare", pose=pose_from_rpy(z=1.5))
    ghost = simulation.add_robot("ghost", drive=Drive(collisions=False))
    for each in (robot, ghost):
        each.command((1, 0, 0))
    simulation.run(7)
    np.testing.assert_allclose(robot.pose[:3, 3], (4.847, 0, 1.54), atol=0.002)
    assert ghost.pose[0, 3] > 6


@pytest.mark.parametrize(
    ("kind", "moved"), [("differential", (1, 0, 0)), ("holonomic", (1, 1, 0)), ("flying", (1, 1, 1))]
)
def test_each_kind_of_base_follows_its_own_axes(kind, moved):
    simulation = world()
    robot = simulation.add_robot("cart", CART, pose=pose_from_rpy(z=0.1), drive=Drive(drive=kind))
    robot.command((1, 1, 1))
    simulation.run(1 + LAG + DELAY)
    np.testing.assert_allclose(robot.pose[:3, 3] - (0, 0, 0.1), moved, atol=1e-3)


def test_a_flying_robot_lands_and_stops_under_a_roof():
    simulation = world(roof=(plane((9, 9)), (0, 0, 3)))
    robot = simulation.add_robot("drone", CART, pose=pose_from_rpy(z=1), drive=Drive(drive="flying"))
    for climb, height in ((2, 2.87), (-2, 0.1)):
        robot.command((0, 0, climb))
        simulation.run(3)
        assert robot.pose[2, 3] == pytest.approx(height, abs=0.005)
    assert [contact.object for contact in robot.contacts] == ["roof", "floor"]


def test_limits_and_the_time_out():
    simulation = world()
    drive = Drive(max_speed=1, max_acceleration=0.5, max_turn_rate=0.2, command_timeout=4)
    robot = simulation.add_robot("cart", CART, drive=drive)
    robot.command((9, 0, 0), (0, 0, 9))
    speeds = []
    for _ in range(4):
        simulation.run(1.5 if speeds else 1)
        speeds.append(np.linalg.norm(simulation.get_state("cart").velocity))
    np.testing.assert_allclose(speeds, (0.5, 1, 1, 0.25), atol=0.01)
    simulation.run(3)
    assert angles(robot)[2] == pytest.approx(np.degrees(0.8), abs=0.1)


def test_robots_stop_at_each_other_and_at_what_is_spawned_or_moved():
    simulation = world()
    one = simulation.add_robot("one", CART)
    other = simulation.add_robot("other", CART, pose=pose_from_rpy(4, yaw=np.pi))
    for robot in (one, other):
        robot.command((2, 0, 0))
    simulation.run(2)
    assert 0.6 < other.pose[0, 3] - one.pose[0, 3] < 0.605
    assert [contact.object for contact in one.contacts + other.contacts] == ["other", "one"]
    simulation.spawn("crate", box((1, 1, 1)), pose_from_rpy(-1, 0, 0.5))
    one.command((-1, 0, 0))
    simulation.run(3)
    assert one.pose[0, 3] == pytest.approx(-0.197, abs=0.002)
    simulation.scene.move("crate", pose_from_rpy(-2, 0, 0.5))
    simulation.run(3)
    assert one.pose[0, 3] == pytest.approx(-1.197, abs=0.002)


def test_a_walker_that_runs_into_a_standing_robot_is_a_contact_and_does_not_trap_it():
    simulation = world(walker=(box((0.4, 0.4, 2)), ()))
    simulation.scene.follow({"walker": MotionPath.through([(3, 0, 0), (0.4, 0, 0)], speed=1)})
    robot = simulation.add_robot("cart", CART)
    simulation.run(2.4)
    assert not robot.contacts
    simulation.run(1)
    assert [(contact.object, contact.speed) for contact in robot.contacts] == [("walker", 0)]
    for speed, reached in ((1, 0), (-1, -0.85)):
        robot.command((speed, 0, 0))
        simulation.run(1)
        assert robot.pose[0, 3] == pytest.approx(reached, abs=0.02)


@pytest.mark.parametrize("speed", [0.002, 0.2])
def test_pushing_slowly_for_long_does_not_creep_into_a_wall(speed):
    simulation = world(wall=wall(0.31))
    robot = simulation.add_robot("cart", CART)
    robot.command((speed, 0, 0))
    simulation.run(120)
    assert (robot.pose[0, 3], len(robot.contacts)) == (pytest.approx(0.007, abs=2e-4), 1)


@pytest.mark.parametrize("thickness", [0.02, 4])
@pytest.mark.parametrize(("y", "heading"), [(0.7, 0), (0.9, 0), (1, 0), (1.1, 0), (-0.5, 0.3), (-0.5, 0.4)])
def test_at_a_ramps_edge_it_climbs_or_falls_or_stops_but_never_sinks(y, heading, thickness):
    slope = np.radians(20)
    ramp = box((12, 2, thickness)).transformed(pose_from_rpy(6, 0, -thickness / 2))
    simulation = world(ramp=(ramp, (1, 0, 0, 0, -slope, 0)))
    robot = simulation.add_robot("cart", CART, pose=pose_from_rpy(0, y, yaw=heading))
    robot.command((1, 0, 0))
    simulation.run(10)
    x, y, z = robot.motion(np.arange(0, 10, 0.05))[:, :3, 3].T
    is_over = (x > 1) & (np.abs(y) < 0.95)
    assert (z[is_over] > (x[is_over] - 1) * np.tan(slope)).all()
    is_on_floor = np.allclose([z[-1], *angles(robot)[:2]], [0.1, 0, 0], atol=1e-3)
    assert robot.contacts or z[-1] > 2 or (is_on_floor and y[-1] > 1.2)


def test_it_is_set_down_on_a_slope_and_drives_up():
    simulation = world(floor=(plane((40, 40)), (0, 0, 0, 0, np.radians(-25), 0)))
    robot = simulation.add_robot("cart", CART)
    np.testing.assert_allclose(angles(robot), (0, -25, 0), atol=1e-3)
    robot.command((1, 0, 0))
    simulation.run(3)
    assert (robot.pose[2, 3] > 1.2, robot.contacts) == (True, [])


def test_stairs_that_are_too_steep_stop_it():
    steps = {f"step_{k}": (box((4, 4, 0.04)), (3 + 0.05 * k, 0, 0.02 + 0.04 * k)) for k in range(30)}
    simulation = world(**steps)
    robot = simulation.add_robot("cart", CART)
    robot.command((1, 0, 0))
    simulation.run(5)
    assert (robot.pose[2, 3] < 0.5, bool(robot.contacts)) == (True, True)


@pytest.mark.parametrize(("speed", "gap"), [(2, 0.62), (2, -0.62), (20, 0.75), (20, -0.75)])
def test_a_close_convoy_has_no_contact_in_either_order(speed, gap):
    simulation = world()
    robots = [simulation.add_robot(name, CART, pose=pose_from_rpy(x)) for name, x in (("a", 0), ("b", gap))]
    for robot in robots:
        robot.command((speed, 0, 0))
    simulation.run(1.5)
    assert robots[1].pose[0, 3] - robots[0].pose[0, 3] == pytest.approx(gap)
    assert not robots[0].contacts + robots[1].contacts


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_drives_on_alike_and_resets_by_itself(duplicate):
    simulation = world(wall=wall(1))
    simulation.add_robot("cart", cart()).command((1, 0, 0))
    simulation.run(0.4)
    twin = duplicate(simulation)
    np.testing.assert_array_equal(*(each.run(1)["cart/laser"][-1].range for each in (simulation, twin)))
    twin.reset()
    assert (twin.robots["cart"].pose[0, 3], len(simulation.robots["cart"].contacts)) == (pytest.approx(0), 1)
    assert simulation.robots["cart"].pose[0, 3] > 0.6


def test_a_leap_of_the_clock_is_not_driven_through():
    simulation = world()
    robot = simulation.add_robot("cart", CART)
    robot.command((1, 0, 0))
    simulation.run(2)
    simulation.fleet.stand_until(1e6)
    simulation.time_ns = 10**15 + 10**9
    assert robot.pose[0, 3] == pytest.approx(3 - LAG, abs=0.03)
