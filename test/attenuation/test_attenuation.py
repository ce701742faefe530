"""The link budget, extinction, detection and noise against closed forms and published values."""

import numpy as np
import pytest
from scipy import stats
from support.oracles import floor, wall
from support.targets import EXACT, targets

from lidar_sim_ros import (
    InputError,
    Loss,
    Physics,
    Raycaster,
    Scene,
    Sensor,
    Simulator,
    Weather,
    pose_from_rpy,
)
from lidar_sim_ros.attenuation.link_budget import LinkBudget
from lidar_sim_ros.attenuation.stage import attenuate
from lidar_sim_ros.attenuation.visibility import ACCEPTANCE, visibility_factors

# Visibility, then the ranges at 10% and 80% for a constant of 18,000 and for the HDL-64E.
MAXIMUM_RANGES = [
    (np.inf, 42.426, 120.000, 50.00, 120.00),
    (1000, 37.469, 89.257, 43.86, 93.60),
    (200, 27.080, 51.279, 31.17, 55.56),
    (50, 15.340, 24.165, 17.23, 26.24),
]


@pytest.mark.parametrize(
    ("ranges", "constant", "extinction", "exponent"),
    [
        ((50, 120), 31_611.5, 2.34646e-3, 2),
        ((90, 170), 200_908, 5.04665e-3, 2),
        ((40, 70), 57_562, 1.60035e-2, 2),
        ((40, 120), 10_774, 0, 1.893),
    ],
)
def test_two_datasheet_ranges_calibrate_the_link_budget(ranges, constant, extinction, exponent):
    link = LinkBudget.calibrate(*ranges)
    assert link == pytest.approx((constant, extinction, exponent), rel=2e-4)
    assert (link.max_range(0.1), link.max_range(0.8)) == pytest.approx(ranges)


@pytest.mark.parametrize("row", MAXIMUM_RANGES)
def test_maximum_ranges_under_huangs_law(row):
    weather = Weather(visibility=row[0], law="huang", visibility_spread=0, patchiness=0)
    ranges = np.arange(5, 130, 0.002)
    formula = []
    simulated = []
    for at_10 in (1800**0.5, 50):
        for reflectance in (0.1, 0.8):
            formula.append(LinkBudget.calibrate(at_10, 120).max_range(reflectance, weather.fog_extinction()))
            # Huang's vehicles reflect everything, so the incidence sets the apparent reflectance.
            paper = Physics(reflectances="huang", clutter=False, detection="threshold", range_noise=False)
            scan = attenuate(*targets(ranges, "car_paint", reflectance, range_at_10=at_10), weather, paper)
            simulated.append(scan.range[np.isfinite(scan.range)].max())
    assert formula == pytest.approx(row[1:], abs=0.006)
    assert simulated == pytest.approx(row[1:], abs=0.008)


@pytest.mark.parametrize(
    ("km", "at_905", "at_1550"),
    [(0.2, 19.55, 19.55), (0.8, 4.2092, 3.5818), (2, 1.4073, 0.9867), (10, 0.2046, 0.1017)],
)
def test_kims_extinction(km, at_905, at_1550):
    weather = Weather(visibility=1000 * km * np.log(20) / 3.91)  # the table's visibility is at 2% contrast
    assert [1000 * weather.fog_extinction(nm) for nm in (905, 1550)] == pytest.approx(
        [at_905, at_1550], rel=5e-4
    )


def test_visibility_is_meteorological_optical_range():
    link = LinkBudget.calibrate(50, 120)
    extinction = Weather(visibility=40).fog_extinction()
    assert [link.max_range(r, extinction) for r in (0.1, 0.8)] == pytest.approx([16.15, 24.31], abs=0.006)


@pytest.mark.parametrize(("rate", "rain", "snow"), [(1, 0.365, 1.440), (5, 1.005, 3.604), (50, 4.288, 13.39)])
def test_precipitation_extinction(rate, rain, snow):
    per_km = [
        1000 * w.precipitation_extinction() for w in (Weather(rain=rate), Weather(snow=rate), Weather())
    ]
    assert per_km == pytest.approx([rain, snow, 0], rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_sampler_passes_a_kolmogorov_smirnov_test(seed):
    factors = visibility_factors(200_000, 0.2, seed=seed).astype(float)
    gamma = stats.gamma(3)
    x = 2.7146 + (factors - 1) * 1.3330 / 0.2
    assert stats.kstest(x, lambda v: np.minimum(gamma.cdf(v) / gamma.cdf(6), 1)).pvalue > 0.01
    assert (factors.mean(), factors.std()) == pytest.approx((1, 0.2), abs=2e-3)
    assert abs(np.corrcoef(x[1:], x[:-1])[0, 1]) < 0.01


def test_the_papers_bound_holds():
    assert (1.34 * ACCEPTANCE.max(), ACCEPTANCE.mean()) == pytest.approx((1.3276, 0.7000), abs=5e-4)


def test_each_ray_is_dimmed_by_its_own_visibility():
    scan = attenuate(
        *targets(np.full(5000, 10.0)),
        Weather(visibility=100, visibility_spread=0.3, patchiness=0),
        EXACT,
        seed=8,
    )
    visibility = 100 * visibility_factors(5000, 0.3, seed=8)
    np.testing.assert_allclose(scan.intensity[0], 30 * np.exp(-2 * 10 * np.log(20) / visibility), rtol=1e-4)


@pytest.mark.parametrize("distance", [5.0, 50.0])
def test_range_noise_is_gaussian_and_grows_as_the_echo_fades(distance):
    ideal, sheet = targets(np.full(100_000, distance))
    error = attenuate(ideal, sheet, Weather(), Physics(detection="threshold")).range[0] - distance
    signal = 31_611.5 * 0.3 * np.exp(-2 * 2.34646e-3 * distance) / distance**2
    assert error.std() == pytest.approx(np.sqrt(0.01**2 + 0.03**2 / signal), rel=0.02)
    assert abs(error.mean()) < 3e-4
    assert abs(stats.kurtosis(error)) < 0.1
    np.testing.assert_allclose(error / 0.002, np.round(error / 0.002), atol=0.01)


def test_soft_detection_is_even_at_the_maximum_range():
    reach = LinkBudget.calibrate(50, 120).max_range(0.3)
    scan = attenuate(*targets(np.full(40_000, reach)), Weather(), Physics())
    assert np.isfinite(scan.range).mean() == pytest.approx(0.5, abs=0.01)
    np.testing.assert_allclose(scan.clear_probability, 0.5, atol=1e-3)
    assert set(scan.loss) == {Loss.NONE, Loss.OUT_OF_RANGE}


def test_worse_weather_only_takes_points_away_and_says_so():
    ideal, sheet = targets(np.linspace(1, 150, 20_000))
    clear, *foggy = (
        attenuate(ideal, sheet, Weather(visibility=v), Physics(clutter=False))
        for v in (np.inf, 2000, 300, 50)
    )
    for better, worse in zip([clear, *foggy], foggy, strict=False):
        assert np.isfinite(better.range[np.isfinite(worse.range)]).all()
        assert len(worse.points()) < len(better.points())
        assert (
            (worse.loss == Loss.WEATHER) == (np.isfinite(clear.range) & ~np.isfinite(worse.range))[0]
        ).all()
    assert (ideal.loss == Loss.NONE).all()


def test_intensity_ranks_sign_over_paint_over_asphalt_and_ignores_distance():
    sign, paint, road = (
        attenuate(*targets([5.0, 30.0], m), Weather(), EXACT).intensity[0]
        for m in ("retroreflector", "road_paint", "asphalt")
    )
    assert 255 >= sign[0] == sign[1] > 100
    np.testing.assert_allclose([paint, road], [[60, 60], [11, 11]], rtol=1e-5)


def test_the_road_is_seen_to_about_forty_metres_as_in_kitti():
    simulator = Simulator(
        Scene.from_triangles(floor(), material="asphalt"), Sensor.preset("hdl64e"), ray_drop=False
    )
    scan = simulator.scan(pose_from_rpy(z=1.73))
    truth = scan.grid(scan.hits.range[0])
    returned = np.isfinite(scan.range)
    assert returned[truth < 30].mean() > 0.97
    assert returned[(truth > 48) & np.isfinite(truth)].mean() < 0.1


def test_grazing_incidence_shortens_the_reach():
    sensor = Sensor.from_rays([(1, 0, 0)])
    for yaw, returns in ((0, True), (1.4, False)):
        scene = Scene.from_triangles(wall(0, 5))
        scene.move("mesh", pose_from_rpy(60, yaw=yaw))
        ideal = Raycaster(scene, sensor).cast(np.eye(4))
        assert np.isfinite(attenuate(ideal, sensor.datasheet, Weather(), EXACT).range[0, 0]) == returns


@pytest.mark.parametrize(
    "values", [{"visibility": 0}, {"visibility": np.nan}, {"rain": -1}, {"law": "x"}, {"fog": 1}]
)
def test_bad_weather_is_refused_by_name(values):
    with pytest.raises(InputError, match=next(iter(values))):
        Weather(**values)
