"""Recordings as range images, and the causes of their holes."""

from pathlib import Path

import numpy as np
import pytest
from support.oracles import room

from lidar_sim_ros import InputError, Raycaster, Scene, Sensor, Simulator, pose_from_rpy
from lidar_sim_ros.io.recording import hole_causes
from lidar_sim_ros.io.recording.projection import project
from lidar_sim_ros.io.recording.range_images import RangeImages, one_sensor, read_range_images
from lidar_sim_ros.io.recording.scans import Cloud


def read(path):
    return one_sensor(read_range_images(path, columns=512), path)


@pytest.mark.parametrize("with_ring", [True, False])
@pytest.mark.parametrize(
    "sensor",
    [Sensor.preset("vlp32c"), Sensor.preset("vls128"), Sensor.named("16x360"), Sensor.named("8x512")],
)
def test_projection_invents_no_holes_and_keeps_real_ones(sensor, with_ring):
    scan = Raycaster(Scene.from_triangles(room((30, 20, 8))), sensor).cast(np.eye(4))
    points = scan.points()
    ring = sensor.rays.ring

    def image(kept):
        order = np.random.default_rng(0).permutation(np.flatnonzero(kept))
        return np.stack(
            [
                beam.range
                for beam in project(Cloud(points[order], ring[order] if with_ring else None), 512).values()
            ]
        )

    whole = image(np.ones(len(points), bool))
    assert (whole.shape, whole.min()) == (
        (sensor.rays.shape[0], 512),
        pytest.approx(np.linalg.norm(points, axis=1).min(), abs=0.01),
    )
    assert (image(np.random.default_rng(1).random(len(points)) > 0.1) == 0).mean() == pytest.approx(
        0.1, abs=0.025
    )


def test_a_kitti_file_projects_like_the_reference_conversion(data):
    ours = read(data / "sensor-files/kitti/raw_2011_09_26_0013_0000000050.bin").range[0]
    shard = np.load(data / "kitti/train/raw_0013.npz")
    (theirs,) = shard["range"][[name.endswith("0000000050") for name in shard["id"]]] * 0.002
    assert ((ours == 0) == (theirs == 0)).mean() > 0.97
    assert (ours == 0).mean() <= (theirs == 0).mean() + 0.003
    assert np.median(np.abs(ours - theirs)) < 0.02


@pytest.mark.parametrize(
    ("name", "beams"),
    [("nuscenes", 32), ("pcd/ascii_helios16p.pcd", 16), ("pcd/binary_kitti.pcd", 64), ("weather", 64)],
)
def test_real_clouds_load(name, beams, data):
    assert read(data / "sensor-files" / name).range.shape == (1, beams, 512)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("bags/vlp32c_packets", "raw packets"), ("pcd/binary_compressed.pcd", "own frame")],
)
def test_unusable_recordings_are_refused(name, cause, data):
    with pytest.raises(InputError, match=cause):
        read(data / "sensor-files" / name)


# A real VLP-16's lowest laser sits 11 mm above the origin. An .npz counts from there, a cloud does not.
@pytest.mark.parametrize(("keys", "degrees", "npz_metres"), [("focus: 0", 1e-3, 1e-4), ("", 0.1, 3e-3)])
@pytest.mark.slow
def test_bags_and_cloud_files_give_the_same_images(cli, keys, degrees, npz_metres):
    Path("sensor.yaml").write_text(f"preset: vlp16\n{keys}")
    for output in ("bag", "pcd/a.pcd", "bin/a.bin", "npz/a.npz"):
        cli("run", "--sensor", "sensor.yaml", "--frames", 3, "-o", output)
    bag, *others = (read(Path(folder)) for folder in ("bag", "pcd", "bin", "npz"))
    assert bag.range.shape == (3, 16, 512)
    np.testing.assert_allclose(np.degrees(bag.elevation), np.arange(15, -16, -2), atol=degrees)
    for other, metres in zip(others, (1e-4, 1e-4, npz_metres), strict=True):
        assert np.isclose(other.range, bag.range, atol=metres).mean() > 0.999


@pytest.mark.slow
def test_every_format_gives_the_same_intensities(cli):
    for output in ("bag", "pcd/a.pcd", "bin/a.bin", "npz/a.npz", "las/a.las"):
        cli("run", "--sensor", "16x512", "--frames", 1, "-o", output)
    bag, *others = (read(Path(folder)) for folder in ("bag", "pcd", "bin", "npz", "las"))
    assert bag.intensity.max() > 30
    for other in others:
        np.testing.assert_allclose(other.intensity.clip(max=100), bag.intensity.clip(max=100), atol=0.01)


def test_a_data_set_gives_each_scan_once_with_its_drops(cli):
    cli("dataset", "--frames", 3, "--sequence-length", 2, "--sensor", "16x512", "-o", "set")
    images = read(Path("set"))
    assert images.drive.tolist() == ["00", "00", "01"]
    points = np.fromfile("set/sequences/00/velodyne/000001.bin", "f4").size // 4
    assert np.count_nonzero(images.range[1]) == points


def test_stored_images_keep_their_unit_places_and_coverage_and_sensors_stay_apart(tmp_path):
    covered = np.ones((2, 8), bool)
    covered[1, :3] = False
    own = {"range_unit": 0.004, "covered": covered, "scene": ["yard", "hall"]}
    np.savez(tmp_path / "a", range=np.full((2, 3, 8), 500, "u2"), elevation_deg=[5, 0, -5], **own)
    np.savez(tmp_path / "b", range=np.full((1, 3, 8), 7.0), elevation_deg=[15, 0, -15])
    first, second = read_range_images(tmp_path)
    assert (first.range.max(), first.place.tolist(), second.place.tolist()) == (2, ["yard", "hall"], ["b"])
    np.testing.assert_array_equal(first.covered, covered)
    with pytest.raises(InputError, match="scans of 2 sensors"):
        read(tmp_path)
    np.savez(tmp_path / "b", range=np.ones((1, 3, 8)), elevation_deg=[5, 0, -5], intensity=np.ones(4))
    with pytest.raises(InputError, match=r"b.npz: 'intensity' is \(4,\)"):
        read(tmp_path)


def as_images(ranges, elevation_deg):
    names = np.full(len(ranges), "drive")
    covered = np.ones(ranges.shape[::2], bool)
    return RangeImages(ranges, 0 * ranges, np.radians(elevation_deg), covered, names, names)


def test_only_holes_in_a_measurable_surface_count_as_drops():
    ranges = np.random.default_rng(0).uniform(5, 20, (6, 32, 512)).astype("f4")
    ranges[:, :6, 100:300] = 0  # sky
    ranges[:, 20] = 0  # a dead laser
    ranges[:, 24:, 400:404] = 0  # a strut of the mount
    ranges[0, 10:14, 50:60] = 0.5  # a hand that dips inside the minimum range
    ranges[0, 11:13, 54:56] = 0
    ranges[0, 15, 200:203] = 0  # the only true drops
    images = as_images(ranges, np.linspace(10, -21, 32))
    surface = hole_causes.surface_pixels(images)
    assert np.argwhere(surface & (ranges == 0)).tolist() == [[0, 15, column] for column in (200, 201, 202)]
    assert surface.mean() > 0.7
    np.testing.assert_array_equal(
        hole_causes.find_ego_mask(images), (ranges == 0).all(axis=0) & (np.arange(32) > 6)[:, None]
    )


def test_one_still_view_gives_no_ego_mask():
    ranges = np.full((20, 16, 512), 4, "f4")
    ranges[:, 10:, :40] = 0  # a dark cupboard
    assert not hole_causes.find_ego_mask(as_images(ranges, np.linspace(15, -15, 16))).any()


def street_images(poses, scene):
    sensor = Sensor.grid(np.linspace(15, -15, 16), 512, 100)
    simulator = Simulator(scene, sensor)
    ranges = []
    for seconds, pose in enumerate(poses):
        scene.set_time(seconds)
        ranges.append(np.nan_to_num(simulator.scan(pose).range, posinf=0))
    return as_images(np.array(ranges), np.linspace(15, -15, 16))


def test_neither_the_open_road_ahead_nor_passing_traffic_makes_an_ego_mask():
    driving = street_images([pose_from_rpy(x, 0, 1.7) for x in range(-40, 0, 4)], Scene.street())
    assert hole_causes.has_travelled(driving)
    assert hole_causes.find_ego_mask(driving).mean() < 0.001
    assert not hole_causes.has_travelled(street_images([pose_from_rpy(z=1.7)] * 10, Scene.street()))


def test_kittis_ego_mask_is_as_large_as_its_cars_shadow(data):
    images = read(data / "kitti/train")
    mask = hole_causes.find_ego_mask(images)
    assert 0.055 < mask.mean() < 0.07  # the data's notes: 5.5% are blank in nearly every scan
    assert not (mask & ~images.ego_mask).any()
    assert (read(data / "kitti/val").range[:, mask] == 0).mean() > 0.9
