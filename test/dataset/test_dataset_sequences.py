"""Where the sensor is in each frame of a sequence."""

import numpy as np
import pytest
import yaml

from lidar_sim_ros import Label, Raycaster, Sensor, pose_from_rpy
from lidar_sim_ros.dataset.recipe import Recipe
from lidar_sim_ros.dataset.sequence import Sequence
from lidar_sim_ros.procedural.models.kit import KINDS
from lidar_sim_ros.procedural.random_street.build import random_street


def test_a_frame_depends_on_its_number_alone():
    recipe = Recipe.read("", {"sensor": "16x256", "visibility": {"from": 30, "to": 90}, "skew": True})
    first = Sequence(recipe, 3)
    second = Sequence(recipe, 3)
    for index in range(4):
        late = first.frame(index)
    assert np.array_equal(late.scan.range, second.frame(3).scan.range)
    assert not np.array_equal(late.scan.range, Sequence(recipe, 4).frame(3).scan.range)


def test_in_a_scene_without_a_path_each_frame_stands_at_a_free_place(tmp_path):
    room = [{"shape": "box", "scale": [20, 12, 4], "pose": [0, 0, 2, 0, 0, 0]}]
    block = [{"shape": "box", "scale": [2.5, 2, 3], "pose": [4, 0, 1.5, 0, 0, 0]}]
    (tmp_path / "s.yaml").write_text(yaml.safe_dump({"objects": room + block}))
    sequence = Sequence(
        Recipe.read("", {"scene": str(tmp_path / "s.yaml"), "sensor": "4x64", "height": 0.8}), 0
    )
    x, y, z = np.array([sequence.frame(index).scan.pose[:3, 3] for index in range(60)]).T
    assert z == pytest.approx(0.8, abs=1e-3)
    assert (np.abs(x).max(), np.abs(y).max(), np.ptp(x)) == pytest.approx((9, 5, 18), abs=1)
    assert np.hypot((np.abs(x - 4) - 1.25).clip(0), (np.abs(y) - 1).clip(0)).min() > 0.45


def test_sequences_carry_on_along_a_path_and_start_again_at_its_end(tmp_path):
    scene = {
        "objects": [{"shape": "box", "scale": 50}],
        "sensor": {"waypoints": [[0, 0, 0], [7, 0, 0]], "speed": 1},
    }
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(scene))
    recipe = Recipe.read(
        "", {"scene": str(tmp_path / "s.yaml"), "sensor": "4x64", "sequence_length": 5, "stride": 10}
    )
    assert [Sequence(recipe, 1).frame(k).scan.pose[0, 3] for k in (0, 1, 3)] == pytest.approx(
        [5, 6, 1], abs=1e-3
    )


def test_random_streets_vary_and_leave_the_drive_free():
    around = Sensor.grid([-90, 0], 32, housing_radius=0.01)
    kinds = set()
    climbs = []
    for seed in range(14):
        scene, drive = random_street(seed, 150, 10)
        kinds |= {item.name.rpartition("_")[0] for item in scene.members}
        climbs.append(abs(drive(15)[2, 3] - drive(0)[2, 3]))
        caster = Raycaster(scene, around, threads=1)
        for seconds in range(16):
            scene.set_time(seconds)
            scene.halt()
            scan = caster.cast(drive(seconds) @ pose_from_rpy(z=0.6))
            assert scan.range[0].min() > 0.9, (seed, seconds)
            assert scan.range[1] == pytest.approx(0.6, abs=0.02)
            assert scan.hits.label[0, -1] in (Label.ROAD, Label.LANE_MARKING)
    assert kinds >= set(KINDS)
    assert min(climbs) < 0.5 < 2 < max(climbs)


@pytest.mark.parametrize("given", [{"traffic": False}, {"ramp": 60}])
def test_a_sensor_that_does_not_keep_the_traffics_pace_has_its_lane_to_itself(given):
    recipe = Recipe.read("", given | {"sensor": "1x64", "height": 0.6, "stride": 5, "ray_drop": "none"})
    for number in range(3):
        sequence = Sequence(recipe, number)
        frames = [sequence.frame(index) for index in range(100)]
        assert min(frame.scan.hits.range.min() for frame in frames) > 0.9
        assert "ramp" in given or not frames[0].moving.any()
