"""Clouds, laser scans and images as other people's software reads them from a bag."""

from pathlib import Path

import laspy
import numpy as np
import pytest
from pypcd4 import PointCloud
from support.bags import read_bag, records, seconds, tf_pose, xyz

XYZ = [("x", 7, 0), ("y", 7, 4), ("z", 7, 8)]
OUSTER = [
    *XYZ,
    ("intensity", 7, 16),
    ("t", 6, 20),
    ("reflectivity", 4, 24),
    ("ring", 4, 26),
    ("ambient", 4, 28),
    ("range", 6, 32),
]
LAYOUTS = {
    "velodyne": ([*XYZ, ("intensity", 7, 12), ("ring", 4, 16), ("time", 7, 18)], 22),
    "ouster": (OUSTER, 48),
    "ouster_ring8": ([*OUSTER[:6], ("ring", 2, 26), *OUSTER[7:]], 48),
    "hesai": ([*XYZ, ("intensity", 7, 12), ("ring", 4, 16), ("timestamp", 8, 18)], 26),
    "livox": ([*XYZ, ("intensity", 7, 12), ("tag", 2, 16), ("line", 2, 17), ("timestamp", 8, 18)], 26),
    "autoware": (
        [
            *XYZ,
            ("intensity", 2, 12),
            ("return_type", 2, 13),
            ("channel", 4, 14),
            ("azimuth", 7, 16),
            ("elevation", 7, 20),
            ("distance", 7, 24),
            ("time_stamp", 6, 28),
        ],
        32,
    ),
}
YARD = """objects:
  - {name: wall, shape: box, scale: [1, 30, 8], pose: [8.5, 0, 0, 0, 0, 0], material: concrete}
  - {name: pole, shape: cylinder, scale: [0.05, 0.05, 9], pose: [3, 1, 0, 0, 0, 0]}
"""


@pytest.fixture
def run(cli):
    Path("yard.yaml").write_text(YARD)

    def bag(*words):
        usual = "run --scene yard.yaml --pose 0 0 0 0 0 0 --frames 1 --sensor vlp16 -o b --overwrite"
        cli(*usual.split(), *words)
        return read_bag("b")

    return bag


@pytest.mark.parametrize("height", [0, 900], ids=["full", "empty"])
@pytest.mark.parametrize("kind", LAYOUTS)
def test_layouts_are_byte_exact_even_when_empty(kind, height, run):
    (cloud,) = run("--point-type", kind, "--no-organized", "--pose", 0, 0, height, 0, 0, 0)["/points"]
    assert ([(f.name, f.datatype, f.offset) for f in cloud.fields], cloud.point_step) == LAYOUTS[kind]
    assert cloud.height == 1
    assert cloud.is_dense
    assert not cloud.is_bigendian
    assert (cloud.width > 0) == (not height)
    assert len(cloud.data) == cloud.row_step == cloud.width * cloud.point_step


def test_every_dense_layout_holds_the_same_points(run):
    plain = records(run()["/points"][0])[0]
    nanoseconds = np.rint(plain["time"].astype(float) * 1e9)
    grey = np.rint(plain["intensity"])
    livox, autoware, ouster = (
        records(run("--point-type", kind, "--no-os-lidar")["/points"][0])[0]
        for kind in ("livox", "autoware", "ouster_ring8")
    )
    for points, beam, time, intensity in (
        (livox, livox["line"], livox["timestamp"] - 1e9, livox["intensity"]),
        (autoware, autoware["channel"], autoware["time_stamp"], autoware["intensity"]),
        (ouster, 15 - ouster["ring"], ouster["t"], ouster["reflectivity"]),
    ):
        np.testing.assert_array_equal(
            np.c_[xyz(points), beam, time, intensity], np.c_[xyz(plain), plain["ring"], nanoseconds, grey]
        )
    a, e, d = (autoware[name] for name in ("azimuth", "elevation", "distance"))
    np.testing.assert_allclose(
        d[:, None] * np.c_[np.cos(e) * np.cos(a), -np.cos(e) * np.sin(a), np.sin(e)], xyz(plain), atol=0.012
    )
    assert {*autoware["return_type"]} == {1}
    (last,) = run("--point-type", "autoware", "--return-mode", "last")["/points"]
    assert {*records(last)["return_type"][0]} == {2}


def test_an_organised_velodyne_has_a_row_for_each_firing(run):
    (cloud,) = run("--point-type", "velodyne")["/points"]
    points = records(cloud)
    assert cloud.height == 1808
    assert cloud.width == 16
    assert not cloud.is_dense
    assert (points["ring"] == np.arange(16)).all()
    np.testing.assert_allclose(points["time"][:, 0], np.arange(1808) * 55.31e-6, atol=1e-6)
    np.testing.assert_array_equal(np.isnan(points["intensity"]), np.isnan(points["z"]))
    assert np.isfinite(points["x"]).sum() == run()["/points"][0].width


def test_an_ouster_is_destaggered_in_its_turned_frame_with_the_second_return_apart(run):
    options = "--sensor os1 --point-type ouster --return-mode dual --beam-rays 5 --no-range-noise"
    topics = run(*options.split())
    (cloud,) = topics["/points"]
    (second,) = topics["/points2"]
    points = records(cloud)
    assert cloud.header.frame_id == "os_lidar"
    assert points.shape == (128, 1024)
    assert not cloud.is_dense
    assert (np.arange(128) == points["ring"].T).all()
    np.testing.assert_array_equal(np.isnan(points["x"]), points["range"] == 0)
    position, turn = tf_pose(topics, "os_lidar", [seconds(cloud)])
    assert (position[0, 2], np.nanmedian(points["x"])) == pytest.approx((0.03618, -8), abs=1e-3)
    assert np.nanmedian(turn[0].apply(xyz(points).reshape(-1, 3))[:, 0]) == pytest.approx(8, abs=1e-3)
    assert np.nanmax(np.abs(np.degrees(np.arctan2(points["y"], -points["x"]))[:, 512])) < 0.1
    assert np.nanmean(points["z"][0]) > 3
    assert 0 < np.isfinite(records(second)["x"]).sum() < 1000


@pytest.mark.parametrize("sensor", ["scanner2d", "vlp16"])
def test_in_a_laser_scan_open_space_is_infinite_and_a_lost_return_is_unknown(sensor, run):
    visibility = 25 if sensor == "scanner2d" else 15
    (scan,) = run("--sensor", sensor, "--laser-scan", "--visibility", visibility, "--no-clutter")["/scan"]
    angle = scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))
    assert scan.angle_increment > 0
    assert angle[-1] == pytest.approx(scan.angle_max, abs=1e-4)
    on_wall = np.abs(angle) < np.arctan(15 / 8)
    on_pole = np.abs(angle - np.arctan(1 / 3)) < 0.008
    assert (scan.ranges[~on_wall] == np.inf).all()
    assert not np.isinf(scan.ranges[on_wall]).any()
    assert 0.05 < np.isnan(scan.ranges[on_wall]).mean() < 0.9
    np.testing.assert_allclose(np.nanmedian((scan.ranges * np.cos(angle))[on_wall]), 8, atol=0.01)
    assert np.nanmax(scan.ranges[on_pole]) < 3.3
    times = seconds(scan) + scan.time_increment * np.array([0, len(angle) - 1])
    np.testing.assert_allclose(sorted(times), [1, 1.1], atol=2e-4)


def test_images_line_up_with_the_organised_cloud(run):
    topics = run("--sensor", "vlp32c", "--images", "--organized")
    (ranges,) = topics["/range_image"]
    (grey,) = topics["/intensity_image"]
    points = records(topics["/points"][0])
    assert ranges.encoding == "32FC1"
    assert grey.encoding == "mono8"
    assert ranges.height == 32
    assert ranges.step == 4 * 1808
    expected = np.nan_to_num(np.linalg.norm(xyz(points), axis=2), nan=np.inf)
    np.testing.assert_allclose(ranges.data.view("<f4").reshape(32, -1), expected, atol=0.01)
    np.testing.assert_array_equal(grey.data.reshape(32, -1), np.rint(points["intensity"]))
    assert not run()["/scan"]


def test_las_and_an_organised_pcd_hold_the_cloud(cli):
    common = "run", "--sensor", "vlp16", "--return-mode", "dual", "--snow", 5
    cli(*common, "--point-type", "labelled", "-o", "a.pcd")
    cli(*common, "-o", "a.LAS")
    cli(*common, "--point-type", "ouster", "-o", "grid.pcd")
    points = PointCloud.from_path("a.pcd").pc_data
    las = laspy.read("a.LAS")
    grid = PointCloud.from_path("grid.pcd")
    np.testing.assert_allclose(las.xyz, xyz(points), atol=6e-5)
    np.testing.assert_allclose(las.gps_time, 1 + points["time"].astype(float))
    np.testing.assert_array_equal(np.c_[las.label, las.instance], np.c_[points["label"], points["instance"]])
    assert (np.array(las.return_number) == 2).sum() == (np.array(las.number_of_returns) == 2).sum() / 2 > 0
    assert grid.metadata.height == 32
    assert grid.metadata.width == 1808
    assert (grid.pc_data["range"] > 0).sum() == len(points)
    cli("run", "--sensor", "vlp16", "--pose", 0, 0, 900, 0, 0, 0, "-o", "empty.las")
    assert len(laspy.read("empty.las")) == 0


def test_a_livoxs_npz_has_each_sweeps_own_rays(cli):
    cli("run", "--sensor", "mid360", "--frames", 2, "-o", "a.npz")
    directions = np.load("a.npz")["directions"]
    assert directions.shape == (2, 1, 20_000, 3)
    assert not np.allclose(*directions)


def test_hesais_layout_counts_channels_from_the_top_and_has_absolute_seconds(run):
    plain, hesai = (
        records(run("--sensor", "xt32", "--point-type", k)["/points"][0])[0] for k in ("xyzirt", "hesai")
    )
    np.testing.assert_array_equal(np.c_[xyz(hesai), hesai["ring"]], np.c_[xyz(plain), 31 - plain["ring"]])
    np.testing.assert_allclose(hesai["timestamp"], 1 + plain["time"].astype(float), atol=1e-9, rtol=0)


@pytest.mark.parametrize(
    ("kind", "single", "dual"),
    [("autoware", (1, 2, 1), (7, 3, 6, 5, 4)), ("nebula", (3, 1, 2), (6, 9, 5, 4, 10))],
)
@pytest.mark.slow
def test_return_types_in_snow_follow_each_enumeration(kind, single, dual, run):
    only, strong_first, weak_last, weak_first, strong_last = dual

    def cloud(mode, point_type=kind):
        return records(run("--snow", 2, "--return-mode", mode, "--point-type", point_type)["/points"][0])[0]

    assert [{*cloud(mode)["return_type"]} for mode in ("strongest", "last", "first")] == [{x} for x in single]
    points = cloud("dual")
    is_second = cloud("dual", "labelled")["echo"] == 1
    rays = {}
    for point, second in zip(points, is_second, strict=True):
        rays.setdefault((point["time_stamp"], point["channel"]), []).append(
            (point["distance"], second, point["return_type"])
        )
    found = {tuple((second, code) for _, second, code in sorted(echoes)) for echoes in rays.values()}
    pairs = {((False, strong_first), (True, weak_last)), ((True, weak_first), (False, strong_last))}
    assert found - {((True, only),)} == {((False, only),), *pairs}  # ray-drop may take the stronger
