"""Settings that are given as ranges."""

import numpy as np
import pytest

from lidar_sim_ros import InputError
from lidar_sim_ros.dataset.recipe import Recipe
from lidar_sim_ros.dataset.sequence import Sequence


def test_ranges_are_drawn_for_each_sequence(tmp_path):
    (file := tmp_path / "ranges.yaml").write_text(
        "sensor: [vlp16, xt32]\n"
        "visibility: {one_of: [.inf, {from: 10, to: 1e3, log: true}]}\n"
        "street_seed: {from: 1, to: 3}\n"
        "mount: [0, 0, {from: 1, to: 2}, 0, 0, 1e-3]\n"
    )
    recipe = Recipe.read(str(file), {})
    draws = [recipe.of_sequence(number) for number in range(400)]
    foggy = [draw["visibility"] for draw in draws if draw["visibility"] < np.inf]
    assert len(foggy) == pytest.approx(200, abs=35)
    assert np.median(foggy) == pytest.approx(100, rel=0.5)
    assert {d["sensor"] for d in draws} == {"vlp16", "xt32"}
    assert {d["street_seed"] for d in draws} == {1, 2, 3}
    assert np.ptp([draw["mount"][2] for draw in draws]) == pytest.approx(1, abs=0.03)
    assert Sequence(recipe, 5).frame(0).scan.pose[2, 3] == pytest.approx(draws[5]["mount"][2], abs=0.2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("visibilty: 50", "did you mean 'visibility'"),
        ("rain: {from: -1, to: 5}", "rain: input should be greater"),
        ("rain: {from: 5, to: 1}", "rain: a range must not fall"),
        ("rain: {form: 1, to: 5}", "did you mean 'from'"),
        ("rain: [1, 5]", "rain: a list of numbers is ambiguous"),
        ("rain: {one_of: []}", "rain: write"),
        ("sensor: [vlp16, vlp17]", "unknown sensor 'vlp17'"),
        ("scene: [random, nowhere.world]", "nowhere.world is not"),
        ("outputs: [boxes, labels]", "unknown output 'labels'"),
        ("seed: [1, 2]", "seed: input should be"),
    ],
)
def test_a_bad_range_is_refused_whatever_is_drawn(tmp_path, text, message):
    (file := tmp_path / "ranges.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        Recipe.read(str(file), {})
