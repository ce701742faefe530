"""`lidar-sim fit` on scans of a simulated unit, whose true values are known, and on real ones."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from support.oracles import room

from lidar_sim_ros import RayDrop, Scene, Sensor, Simulator, pose_from_rpy
from lidar_sim_ros.core.angles import column_azimuths

RNG = np.random.default_rng(0)
UNIT = {
    "preset": "xt32",
    "elevations_deg": (np.arange(15, -17, -1) + RNG.normal(0, 0.08, 32)).tolist(),
    "origins": [[0, 0, 0.04]],
    "noise_floor": 0.02,
    "noise_at_limit": 0,
    "speckle": 0.08,
    "intensity_noise": 0,
    "intensity_gains": RNG.normal(1, 0.15, 32).tolist(),
    "intensity_offsets": [0],
    "range_errors": RNG.normal(0, 0.015, 32).tolist(),
    "elevation_errors_deg": [0],
    "shadow": [[ring, 100, 130] for ring in range(5)] + [[20, -180, 180]],
}


@pytest.fixture(scope="module")
def indoors(tmp_path_factory):
    """Clouds of the unit from eight places in a room."""
    from pypcd4 import PointCloud

    folder = tmp_path_factory.mktemp("fit")
    (folder / "unit.yaml").write_text(yaml.safe_dump(UNIT))
    sensor = Sensor.load(folder / "unit.yaml")
    simulator = Simulator(Scene.from_triangles(room((16, 11, 5))), sensor)
    (folder / "clouds").mkdir()
    for k in range(8):
        (cloud,) = simulator.clouds([pose_from_rpy(k - 4, k % 3 - 1, -1, yaw=k)])
        names = "x", "y", "z", "intensity", "ring"
        arrays = [cloud[name] for name in names]
        PointCloud.from_points(arrays, names, [x.dtype.type for x in arrays]).save(folder / f"clouds/{k}.pcd")
    return folder


def detrended(values):
    """What neighbouring lasers share cannot be fitted."""
    return np.diff(values, 2)


@pytest.mark.slow
def test_a_known_unit_is_recovered(cli, indoors):
    printed = cli("fit", indoors / "clouds", "--sensor", indoors / "unit.yaml", "-o", "given")
    assert "not of streets" in printed
    cli("fit", indoors / "clouds", "-o", "found")
    true, given, found = (
        Sensor.load(path) for path in (indoors / "unit.yaml", "given/sensor.yaml", "found/sensor.yaml")
    )
    np.testing.assert_array_equal(given.rays.direction, true.rays.direction)

    alive = np.arange(32) != 11  # rows count from the top
    np.testing.assert_allclose(found.head.elevation[alive], true.head.elevation[alive], atol=np.radians(0.01))
    np.testing.assert_allclose(found.head.origin[alive, 2], 0.04, atol=0.003)
    datasheet = found.datasheet
    assert datasheet.noise_floor == pytest.approx(0.02, rel=0.2)
    assert datasheet.speckle + datasheet.intensity_noise / 20 == pytest.approx(0.08, rel=0.25)
    assert datasheet.intensity_step == 1
    at_20 = np.array(datasheet.intensity_gains) + np.array(datasheet.intensity_offsets) / 20
    for fitted, name in ((at_20, "intensity_gains"), (datasheet.range_errors, "range_errors")):
        error = detrended(np.subtract(fitted, UNIT[name])[:19])
        assert error.std() < 0.4 * detrended(UNIT[name][:19]).std(), name

    wall = np.full((32, 2000), 5.0)
    expected, blanked = (RayDrop.load().drop_probability(wall, sensor) == 1 for sensor in (true, given))
    assert (expected & blanked).sum() > 0.97 * (expected | blanked).sum()


@pytest.mark.slow
def test_fitting_needs_no_torch_and_replaces_nothing_unasked(indoors, tmp_path):
    code = "import sys; sys.modules['torch'] = None; from lidar_sim_ros.cli.main import main; main()"
    command = [sys.executable, "-c", code, "fit", indoors / "clouds/0.pcd", "-o", tmp_path]
    assert "No ego mask" in subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fit.png", "sensor.yaml"]
    assert "--overwrite" in subprocess.run(command, check=False, capture_output=True, text=True).stderr


def test_a_unit_that_drops_more_gets_a_calibration_that_says_so(cli):
    rng = np.random.default_rng(1)
    wall = np.broadcast_to(6 + 2 * np.cos(column_azimuths(512)), (3, 12, 512))
    rates = np.where(np.arange(12) == 4, 0.45, 0.2)[:, None]
    elevations = np.linspace(11, -11, 12)
    np.savez("unit", range=wall * (rng.random(wall.shape) > rates), elevation_deg=elevations)
    assert "no intensities" in cli("fit", "unit.npz", "-o", "fit")
    for model in ("default", "kitti"):
        drop = RayDrop.load(model).drop_probability(wall[0], Sensor.load("fit/sensor.yaml")).mean(axis=1)
        assert np.median(drop) == pytest.approx(0.2, abs=0.04)
        assert drop[4] > 1.2 * np.median(drop)


@pytest.mark.slow
def test_perfect_lasers_get_no_errors_from_the_street_and_a_crop_is_kept(cli):
    run = "--sensor", "vlp16", "--no-response", "--field-of-view", -100, 60
    cli("run", *run, "--frames", 12, "-o", "bag")
    cli("fit", "bag", "--no-match-streets", "-o", "fit")
    keys = yaml.safe_load(Path("fit/sensor.yaml").read_text())
    assert keys["field_of_view_deg"] == pytest.approx([-100, 60], abs=0.5)
    assert np.abs(keys["range_errors"]).max() < 0.005
    assert np.abs(np.subtract(keys["intensity_gains"], 1)).max() < 0.06
    assert np.abs(keys["intensity_offsets"]).max() < 1
    assert keys["shadow"] == []


def test_a_vendors_calibration_gives_the_beams_and_other_columns_mean_another_model(cli, data):
    calibration = data / "sensor-files/ouster/OS-1-32-G_v2.1.1_1024x10.json"
    cli(
        "fit",
        data / "scans/train/ouster_os1_32.npz",
        "--sensor",
        calibration,
        "--no-match-streets",
        "-o",
        "a",
    )
    np.testing.assert_allclose(
        Sensor.load("a/sensor.yaml").rays.direction, Sensor.load(calibration).rays.direction, atol=1e-6
    )
    assert "unknown" in cli("fit", data / "scans/train/nebula_pandarxt16.npz", "-o", "b")  # a VLP-16's angles
    assert Sensor.load("b/sensor.yaml").rays.shape == (16, 2000)


def test_a_sector_that_was_not_recorded_is_not_taken_for_the_vehicle(cli):
    ranges = np.random.default_rng(2).uniform(4, 9, (8, 1, 1)) * np.ones((8, 16, 512))
    covered = np.broadcast_to(np.arange(512) < 256, (8, 512))
    np.savez("half", range=ranges * covered[:, None], covered=covered, elevation_deg=np.arange(15, -16, -2))
    assert "vlp16" in cli("fit", "half.npz", "-o", "fit")
    assert Sensor.load("fit/sensor.yaml").datasheet.shadow == ()


@pytest.mark.parametrize(
    ("recorded", "options", "cause"),
    [("mid360", [], "Livox"), ("16x256", ["--sensor", "os1"], "not those of os1"), ("2x8", [], "too few")],
)
def test_what_cannot_be_fitted_is_refused_and_leaves_nothing(cli, recorded, options, cause):
    cli("run", "--sensor", recorded, "-o", "scan.pcd")
    with pytest.raises(SystemExit, match=cause):
        cli("fit", "scan.pcd", *options, "-o", "fit")
    assert not Path("fit").exists()


@pytest.mark.slow
def test_after_fitting_kitti_no_statistic_of_the_response_tells_our_streets_from_it(cli, data):
    cli("fit", data / "kitti/train", "-o", "fit")
    streets = "--frames", 40, "--sequence-length", 1, "--outputs", "range_images"
    cli("dataset", *streets, "--sensor", "fit/sensor.yaml", "--height", 1.73, "-o", "streets")
    printed = cli("compare", data / "kitti/val", "streets")
    cells = [
        [cell.strip() for cell in line.split("|")] for line in printed.splitlines() if line.startswith("|")
    ]
    accuracy = {row[1]: row[4] for row in cells}
    for name in (
        "Dark returns, %",
        "Median intensity",
        "Speckle",
        "Ring spread on the road",
        "Road jitter, mm",
    ):
        assert int(accuracy[name].rstrip("%")) <= 80, name


def test_a_wall_inside_the_minimum_range_is_no_crop(cli, data):
    said = cli("fit", data / "sensor-files/bags/ouster_os1_ros1.mcap", "-o", "fit")
    assert "No return lies in the 31 degrees" in said
    assert not yaml.safe_load(Path("fit/sensor.yaml").read_text()).get("field_of_view_deg")
