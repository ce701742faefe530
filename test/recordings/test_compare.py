"""`lidar-sim compare`, and the statistics behind it."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image as Picture

from lidar_sim_ros.io.recording.range_images import read_range_images
from lidar_sim_ros.recordings import statistics
from lidar_sim_ros.recordings.compare.pairing import read_pair
from lidar_sim_ros.recordings.compare.report import compare, threshold_accuracy
from lidar_sim_ros.recordings.ground import find_ground

ELEVATIONS_DEG = np.linspace(-5, -24, 16)


def write_yards(path, seed, *, noise=0.01, speckle=2.0, rings=0.0, tilt=0.0):
    """Sixteen places, each flat ground inside a round wall of its own radius."""
    rng = np.random.default_rng(seed)
    elevation = np.radians(ELEVATIONS_DEG)[:, None]
    azimuth = np.linspace(np.pi, -np.pi, 512, endpoint=False)
    down = -np.sin(elevation) * np.cos(tilt) + np.cos(elevation) * np.cos(azimuth) * np.sin(tilt)
    ranges = np.minimum(1.7 / down.clip(1e-3), rng.uniform(8, 16, (16, 1, 1)) / np.cos(elevation))
    ranges = ranges + rng.normal(0, noise, ranges.shape)
    intensity = 30 + rings * (-1) ** np.arange(16)[:, None] + rng.normal(0, speckle, ranges.shape)
    np.savez(path, range=ranges, intensity=intensity, elevation_deg=ELEVATIONS_DEG, scene=np.arange(16))
    return path


def test_statistics_recover_what_was_put_in(tmp_path):
    (scans,) = read_range_images(write_yards(tmp_path / "a.npz", 0, noise=0.012, speckle=3, rings=4))
    images = statistics.images_of(scans, np.zeros((16, 512), bool), 0.5)
    assert statistics.typical(statistics.road_jitter, images) == pytest.approx(12, rel=0.05)
    assert statistics.typical(statistics.speckle, images) == pytest.approx(
        np.median(np.abs(np.diff(scans.intensity))), rel=0.03
    )
    assert statistics.typical(statistics.ring_spread, images) == pytest.approx(4, rel=0.05)
    assert np.isnan(statistics.typical(statistics.far_intensity, images))


def test_the_ground_is_found_under_a_tilted_sensor(tmp_path):
    (scans,) = read_range_images(write_yards(tmp_path / "a.npz", 0, tilt=0.1))
    np.testing.assert_allclose(find_ground(scans).heights, 1.7, atol=0.03)


def test_threshold_accuracy_against_a_search_by_hand():
    rng = np.random.default_rng(0)
    first = rng.integers(8, size=30)
    second = rng.integers(3, 12, size=11)
    best = max(((first < t).mean() + (second >= t).mean()) / 2 for t in range(13))
    assert threshold_accuracy(first, second) == threshold_accuracy(second, first) == pytest.approx(best)


@pytest.mark.slow
def test_only_what_differs_tells_two_recordings_apart(tmp_path):
    real = write_yards(tmp_path / "real.npz", 1)
    alike, speckled = (
        {row.name: row for row in compare(read_pair(real, write_yards(tmp_path / "other.npz", 2, speckle=x)))}
        for x in (2, 3)
    )
    assert alike["Patch classifier"].accuracy < 0.62
    assert speckled["Patch classifier"].accuracy > 0.95
    assert speckled["Patch classifier, range only"].accuracy < 0.62
    assert speckled["Patch classifier"].floor < 0.62
    assert speckled["Speckle"].accuracy == 1
    assert speckled["Road jitter, mm"].accuracy < 0.8


def test_halves_share_no_place(tmp_path):
    path = write_yards(tmp_path / "a.npz", 0)
    first, second = read_pair(path, path).real.halves()
    assert not {*first.places} & {*second.places}
    assert len(first.images) == len(second.images)


@pytest.mark.parametrize(
    ("first", "second"), [("vlp16", "xt32"), ("mid360", "mid360"), ("scanner2d", "scanner2d")]
)
@pytest.mark.slow
def test_any_two_recordings_get_a_report_and_pictures(cli, first, second):
    cli("run", "--sensor", first, "--frames", 2, "-o", "bag")
    cli("run", "--sensor", second, "--ideal", "-o", "scan.pcd")
    printed = cli("compare", "bag", "scan.pcd", "-o", "out")
    assert Path("out/report.md").read_text() in printed
    assert "| Speckle" in printed
    assert min(Picture.open(f"out/{name}.png").height for name in ("scans", "statistics")) > 200
    with pytest.raises(SystemExit, match="--overwrite"):
        cli("compare", "bag", "scan.pcd", "-o", "out")
