"""Robots and sensors in one world, from Python."""

import numpy as np
import pytest
from support.oracles import room
from support.robots import URDF

from lidar_sim_ros import (
    Drive,
    InputError,
    MotionPath,
    Physics,
    Scene,
    SceneObject,
    Sensor,
    Simulation,
    Simulator,
    Weather,
    pose_from_rpy,
)
from lidar_sim_ros.io.messages.boxes import boxes_in
from lidar_sim_ros.scene.primitives import box

SMALL = Sensor.grid(np.linspace(15, -15, 16), 512)
EXACT = {"physics": Physics(range_noise=False), "ray_drop": False}


def hall():
    scene = Scene.from_triangles(room((40, 30, 10)))
    scene.put(SceneObject("cart", 1, box((1, 1, 2))))
    scene.follow({"cart": MotionPath.through([(5, -9, 1), (5, 9, 1)], speed=2)})
    return scene


def as_bytes(scans):
    return {name: [(s.range.tobytes(), s.intensity.tobytes()) for s in own] for name, own in scans.items()}


def test_each_sensor_sweeps_at_its_own_rate_however_the_run_is_cut():
    def build():
        simulation = Simulation(hall(), weather=Weather(visibility=60))
        robot = simulation.add_robot("rover", pose=pose_from_rpy(z=1))
        for name, rate in (("slow", 4), ("odd", 15), ("fast", 20)):
            robot.add_sensor(name, SMALL, rate=rate)
        robot.command(linear=(1, 0, 0), angular=(0, 0, 0.3))
        return simulation

    whole = build().run(1.0)
    assert [(name, len(scans)) for name, scans in whole.items()] == [
        ("rover/slow", 4),
        ("rover/odd", 15),
        ("rover/fast", 20),
    ]
    simulation = build()
    pieces = [as_bytes(simulation.run(seconds)) for seconds in (0.01, 0.33, 0, 0.66)]
    assert {name: [scan for piece in pieces for scan in piece[name]] for name in whole} == as_bytes(whole)
    assert simulation.time == 1


def test_a_mounted_sensor_sees_what_one_placed_by_hand_does():
    scene, mount = hall(), pose_from_rpy(0.5, 0.2, 1, yaw=2)
    simulation = Simulation(scene)
    robot = simulation.add_robot("rover")
    robot.add_sensor("top", SMALL, mount=mount, **EXACT)
    robot.teleport(np.eye(4), linear=(3, 0, 0))
    scan = simulation.run(0.8)["rover/top"][7]
    scene.set_time(0.7)
    expected = Simulator(scene, SMALL, **EXACT).scan(pose_from_rpy(2.1) @ mount, velocity=(3, 0, 0))
    np.testing.assert_allclose(scan.hits.range, expected.hits.range, atol=1e-4)
    np.testing.assert_allclose(robot.pose, pose_from_rpy(2.4), atol=1e-12)


def test_robots_block_their_own_rays_and_see_each_other_with_a_box():
    scene = hall()
    simulation = Simulation(scene)
    first = simulation.add_robot("first", URDF)
    second = simulation.add_robot("second", URDF, pose=pose_from_rpy(3, 3, yaw=0.5))
    first.add_sensor("lidar", SMALL, **EXACT)
    first.add_sensor("side", SMALL, mount=pose_from_rpy(0.4, -1, 1), **EXACT)
    second.add_sensor("lidar", SMALL, **EXACT)
    for sweep in simulation.advance(0.1):
        own, other = (first, second) if sweep.name.startswith("first") else (second, first)
        hit = sweep.scan.hits.object[0]
        assert min((hit == own.object_id).sum(), (hit == other.object_id).sum()) > 50
        (found,) = (b for b in boxes_in(sweep.scan, sweep.scene, own_id=own.object_id) if b.item.id > 1)
        assert found.item.id == other.object_id
        # From the URDF: x from -0.8 to 0.8, y from the body's -0.5 to the arm's 1.2, z up the mast.
        np.testing.assert_allclose(found.size, (1.6, 1.7, 2), atol=0.01)
        centre = np.linalg.inv(sweep.start_pose) @ other.pose @ (0, 0.35, 1, 1)
        np.testing.assert_allclose(found.pose[:3], centre[:3], atol=0.01)
        nearest = sweep.scan.hits.range.min()
        # A sensor sees out of its own housing, and its neighbour sees that housing.
        assert nearest > 0.7
        if sweep.name == "first/side":
            assert sweep.scan.range[8, 128] == pytest.approx(0.85, abs=0.01)
    assert list(scene.objects) == ["mesh", "cart"]


def test_twin_sensors_have_independent_noise_and_drops():
    simulation = Simulation(Scene.from_triangles(room((40, 30, 10))))
    for name in ("a", "b"):
        robot = simulation.add_robot(name, pose=pose_from_rpy(z=1))
        for sensor in ("left", "right"):
            robot.add_sensor(sensor, Sensor.preset("vlp16"))
    errors = np.array([(scan.range.ravel() - scan.hits.range[0]) for (scan,) in simulation.run(0.1).values()])
    both = np.isfinite(errors).all(axis=0)
    assert both.sum() > 15_000
    # Twins are one unit, so they have each laser's own error in common. It is the same from ray to ray.
    steps = np.diff(errors[:, both], axis=1)
    assert np.abs(np.corrcoef(steps) - np.eye(4)).max() < 0.05
    assert len({np.isfinite(error).tobytes() for error in errors}) == 4


def test_a_reset_undoes_every_edit_and_gives_the_same_bytes():
    simulation = Simulation(hall(), weather=Weather(snow=3), seed=5)
    robot = simulation.add_robot("rover", URDF, drive=Drive(drive="flying"))
    robot.add_sensor("lidar", SMALL)
    simulation.scene.put(SceneObject("pillar", 2, box((1, 1, 9)), pose_from_rpy(-4, 4)))

    def play():
        robot.command(angular=(0, 0, 1))
        before = simulation.run(0.2)
        simulation.delete("pillar")
        crate = simulation.spawn("crate", box((1, 1, 3)), pose_from_rpy(3, -3))
        simulation.set_state("cart", pose_from_rpy(1, -8), velocity=(0, 1, 0))
        simulation.set_state("rover", pose_from_rpy(1, 1))
        after = simulation.run(0.2)
        assert {0, 1, crate.id, robot.object_id} == set(after["rover/lidar"][0].hits.object.ravel().tolist())
        return as_bytes(before), as_bytes(after)

    first = play()
    simulation.reset()
    assert (simulation.time, simulation.entities) == (0, ["rover", "mesh", "cart", "pillar"])
    assert play() == first
    simulation.reset()
    simulation.run(0.3)
    np.testing.assert_array_equal(robot.pose, np.eye(4))


def test_states_are_in_the_worlds_axes():
    simulation = Simulation(hall())
    simulation.add_robot("rover")
    simulation.set_state("rover", pose_from_rpy(1, 2, yaw=np.pi / 2), velocity=(0, 2, 0))
    simulation.spawn("top", box((1, 1, 1)), np.eye(4))
    simulation.set_state("top", np.eye(4), velocity=(1, 0, 0), angular_velocity=(0, 0, 0.25))
    simulation.run(2)
    for name, pose, velocity, turning in (
        ("rover", pose_from_rpy(1, 6, yaw=np.pi / 2), (0, 2, 0), 0),
        ("top", pose_from_rpy(2, yaw=0.5), (1, 0, 0), 0.25),
        ("cart", pose_from_rpy(5, -5, 1, yaw=np.pi / 2), (0, 2, 0), 0),
    ):
        for ours, expected in zip(simulation.get_state(name), (pose, velocity, (0, 0, turning)), strict=True):
            np.testing.assert_allclose(ours, expected, atol=1e-6)


def test_a_jump_in_the_middle_of_a_sweep_does_not_smear_it():
    simulation = Simulation(Scene.from_triangles(room((40, 30, 10))))
    robot = simulation.add_robot("rover")
    robot.add_sensor("top", SMALL, **EXACT)
    simulation.run(0.05)
    robot.teleport(pose_from_rpy(9))
    (scan,) = simulation.run(0.05)["rover/top"]
    assert (scan.points()[:, 0].min(), scan.points()[:, 0].max()) == pytest.approx((-29, 11), abs=1e-3)


def test_a_sensor_that_is_added_later_starts_with_its_next_whole_sweep():
    simulation = Simulation(hall())
    robot = simulation.add_robot("rover")
    simulation.run(0.25)
    robot.add_sensor("top", SMALL)
    assert [scan.frame for scan in simulation.run(0.25)["rover/top"]] == [3, 4]


@pytest.mark.parametrize(
    "model", ["crate.urdf", "crate.sdf", "crate.obj", "file://{}/crate.obj", "urdf", "sdf"]
)
def test_a_model_is_spawned_from_any_source(model, tmp_path, monkeypatch):
    texts = {
        "urdf": '<robot name="a"><link name="b"><visual>'
        '<geometry><box size="2 2 2"/></geometry></visual></link></robot>',
        "sdf": '<sdf version="1.9"><model name="a"><pose>9 9 9 0 0 0</pose><link name="b"><visual name="c">'
        "<geometry><box><size>2 2 2</size></box></geometry></visual></link></model></sdf>",
        "obj": "v -1 -1 -1\nv -1 3 -1\nv -1 -1 3\nf 1 2 3\n",
    }
    monkeypatch.chdir(tmp_path)
    for suffix, text in texts.items():
        (tmp_path / f"crate.{suffix}").write_text(text)
    simulation = Simulation(Scene())
    simulation.add_robot("rover").add_sensor("top", Sensor.from_rays([(1, 0, 0)]), **EXACT)
    simulation.spawn("crate", texts.get(model, model.format(tmp_path)), pose_from_rpy(5))
    assert simulation.run(0.1)["rover/top"][0].hits.range[0, 0] == pytest.approx(4)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda s: s.add_robot("rover"), "'rover' is taken"),
        (lambda s: s.add_robot("cart"), "'cart' is taken"),
        (lambda s: s.add_robot("my robot"), "letters, digits"),
        (lambda s: s.add_robot("b", "missing.urdf"), "missing.urdf"),
        (lambda s: s.robots["rover"].add_sensor("top", SMALL), "'top' is taken"),
        (
            lambda s: s.robots["rover"].add_sensor("base_link", SMALL, mount=pose_from_rpy(1)),
            "base's own frame",
        ),
        (lambda s: s.robots["rover"].add_sensor("b", "vlp16", rate=5), "must be a Sensor"),
        (lambda s: s.robots["rover"].command(linear=(1, 0)), "must be 3 numbers"),
        (lambda s: s.run(-1), "not negative"),
        (lambda s: s.spawn("cart", box((1, 1, 1)), np.eye(4)), "not taken"),
        (lambda s: s.delete("rover"), "is a robot"),
        (lambda s: s.get_state("carts"), "did you mean 'cart'"),
        (lambda s: s.set_state("cart", pose_from_rpy(1e30)), "within"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(call, cause):
    simulation = Simulation(hall())
    simulation.add_robot("rover").add_sensor("top", SMALL)
    with pytest.raises(InputError, match=cause):
        call(simulation)
    assert (simulation.entities, list(simulation.run(0.1))) == (["rover", "mesh", "cart"], ["rover/top"])


def test_a_loop_over_the_sweeps_can_steer_by_what_it_sees():
    simulation = Simulation(Scene.from_triangles(room((40, 30, 10))))
    robot = simulation.add_robot("rover")
    robot.add_sensor("ahead", Sensor.from_rays([(1, 0, 0)]), **EXACT)
    for sweep in simulation.advance(10):
        assert simulation.time == pytest.approx((sweep.scan.frame + 1) / 10)
        robot.command(linear=(4 if sweep.scan.range[0, 0] > 5 else 0, 0, 0))
    assert 15 < robot.pose[0, 3] < 16.6
