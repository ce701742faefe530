"""How far the own clock may run, and when a backlog is given up."""

import itertools

import pytest

from lidar_sim_ros import Weather
from lidar_sim_ros.io.messages.timetable import Timetable
from lidar_sim_ros.simulation.overload import Overload
from lidar_sim_ros.simulation.pacing import ExpectedSweeps, Progress, Stages

SECOND = 10**9


def test_the_clock_waits_for_the_slowest_stage_for_an_edit_and_for_word_of_a_reset():
    stages = Stages()
    stages.hear(Progress("raycaster", 10, 30, {"top": 10}, cast_ns=19, revision=1, waits_for="a pose"))
    stages.hear(Progress("ray_drop", 10, 25, {"top": 5, "another launch's": 0}))
    assert (stages.limit(10, 1), stages.limit(10, 2)) == (25, 10)
    assert stages.pending(15) == ["ray_drop has not published the cloud of top"]
    assert stages.pending(20) == ["raycaster waits for a pose"]
    stages.restart()
    stages.hear(Progress("raycaster", 1, 9, {}, cast_ns=4, revision=1))
    assert (stages.limit(1, 1), len(stages.pending(2))) == (1, 1)
    stages.hear(Progress("ray_drop", 1, 12, {"top": 1}))
    assert (stages.limit(1, 1), stages.pending(2)) == (9, [])


def test_lost_scans_release_the_clock_but_do_not_count_as_out():
    expected = ExpectedSweeps(Timetable([SECOND // 10, SECOND // 20]), ["slow", "fast"])
    assert expected.progress("a", SECOND).limit_ns == 1_150_000_000
    expected.count("fast", SECOND)
    assert expected.progress("a", 1_200_000_000).limit_ns == 1_200_000_000
    expected.release_idle()
    expected.release_idle()
    progress = expected.progress("a", 1_200_000_000)
    assert (progress.limit_ns, progress.sent) == (1_350_000_000, {"slow": SECOND, "fast": 1_050_000_000})


def test_a_short_stall_loses_nothing_and_a_lasting_overload_keeps_no_backlog():
    overload = Overload()
    lags = [0, 0.9, 1.1, 0.05, 0.1]
    assert [overload.must_skip(round(lag * SECOND), SECOND // 10) for lag in lags] == [0, 0, 1, 0, 1]


def test_steps_of_twenty_hertz_do_not_miss_a_fifteen_hertz_sweep_by_a_nanosecond():
    times = Timetable([SECOND // 20, round(SECOND / 15)])
    assert times.after_steps(0, 4) == 200_000_001
    assert times.after_steps(200_000_001, 1) == 250_000_000


@pytest.mark.parametrize("changes", [{"visibility": 60}, {"weather": "fog"}, {"weather": "snow", "rain": 2}])
def test_the_weather_in_force_comes_back_in_any_order_of_setting(changes):
    shown = Weather.preset("rain").changed(changes).in_force()
    for order in itertools.permutations(["weather", "visibility", "rain", "snow"]):
        weather = Weather.preset("heavy_snow")
        for name in order:
            weather = weather.changed({name: shown[name]})
        assert weather.in_force() == shown
