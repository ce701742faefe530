"""Label files follow their clouds through `lidar-sim augment`."""

import json
from pathlib import Path

import numpy as np
import pytest
from support.clouds import COUNT, FOG_OPTION, random_points, write_text_ply
from support.trees import files_of


def test_a_tree_keeps_its_other_files_and_linked_folders_and_labels_follow_their_points(cli):
    for folder in ("real", "seq/labels"):
        Path(folder).mkdir(parents=True)
    Path("seq/velodyne").symlink_to("../real")
    random_points().tofile("real/000000.bin")
    (np.arange(COUNT, dtype="<u4") << 16 | 40).tofile("seq/labels/000000.label")
    others = {"poses.txt": "1 0 0", "well.las": "~Version"}
    for name, text in others.items():
        Path("seq", name).write_text(text)
    cli("augment", "seq", *FOG_OPTION, "-o", "out")
    after = np.fromfile("out/velodyne/000000.bin", "<f4").reshape(-1, 4)
    labels = np.fromfile("out/labels/000000.label", "<u4")
    road = labels & 0xFFFF == 40
    assert 0.5 * COUNT < road.sum() <= len(labels) == len(after) < COUNT
    np.testing.assert_allclose(after[road, :3], random_points()[labels[road] >> 16, :3], atol=0.2)
    assert {name: Path("out", name).read_text() for name in others} == others


def test_labels_in_any_plain_format_follow_their_points_and_slams_maps_stay(cli):
    for folder in ("seq/points", "seq/labels", "seq/semantic_mask"):
        Path(folder).mkdir(parents=True)
    numbers = np.arange(COUNT)
    np.c_[random_points(), numbers].astype("<f4").tofile("seq/points/007.bin")
    np.savetxt("seq/labels/007.txt", numbers, "%d")
    np.save("seq/points/007_label.npy", numbers)
    np.savez("seq/labels/007.npz", label=numbers, pose=np.eye(4))
    numbers.tofile("seq/semantic_mask/007.bin")
    write_text_ply("a.ply", random_points())
    maps = "cloudGlobal.ply", "scans.ply", "trajectory.ply"
    for name in maps:
        Path("seq", name).write_bytes(Path("a.ply").read_bytes())
    cli("augment", "seq", *FOG_OPTION, "-o", "out")
    kept = np.fromfile("out/points/007.bin", "<f4").reshape(-1, 5)[:, 4]
    assert len(kept) < COUNT
    np.testing.assert_array_equal(np.loadtxt("out/labels/007.txt"), kept)
    np.testing.assert_array_equal(np.load("out/points/007_label.npy"), kept)
    np.testing.assert_array_equal(np.load("out/labels/007.npz")["label"], kept)
    np.testing.assert_array_equal(np.fromfile("out/semantic_mask/007.bin", int), kept)
    assert {Path("out", name).read_bytes() for name in maps} == {Path("a.ply").read_bytes()}


def test_a_text_label_file_is_read_once(cli, monkeypatch):
    Path("seq").mkdir()
    random_points().tofile("seq/007.bin")
    np.savetxt("seq/007.txt", np.arange(COUNT), "%d")
    opened = []
    open_path = Path.open

    def spy(path, *arguments, **options):
        opened.append(path)
        return open_path(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", spy)
    cli("augment", "seq", *FOG_OPTION, "-o", "out")
    assert opened.count(Path("seq/007.txt")) == 1
    assert len(np.loadtxt("out/007.txt")) < COUNT


def test_a_cloud_given_without_its_sequence_gets_its_labels_beside_the_output(cli):
    for folder in ("velodyne", "labels"):
        Path(folder).mkdir()
    np.c_[random_points(), np.arange(COUNT)].astype("<f4").tofile("velodyne/000000.bin")
    (np.arange(COUNT, dtype="<u4") << 16 | 40).tofile("labels/000000.label")
    cli("augment", "velodyne/000000.bin", *FOG_OPTION, "-o", "out/a.bin")
    kept = np.fromfile("out/a.bin", "<f4").reshape(-1, 5)[:, 4]
    labels = np.fromfile("out/a.label", "<u4")
    is_surface = labels != 1
    assert 0.5 * COUNT < is_surface.sum() <= len(labels) == len(kept) < COUNT
    np.testing.assert_array_equal(labels[is_surface] >> 16, kept[is_surface])


def write_nuscenes(root, sizes):
    """A data set in nuScenes' layout, where only the tables link a cloud to its label files.

    Returns each sample's points, classes and panoptic labels. No label is 0, which is the class for noise.
    """
    samples = {}
    tables = {"sample_data": [], "lidarseg": [], "panoptic": []}
    for folder in ("samples/LIDAR_TOP", "lidarseg/v1.0-mini", "panoptic/v1.0-mini", "v1.0-mini"):
        (root / folder).mkdir(parents=True)
    for number, (token, size) in enumerate(sizes.items()):
        index = np.arange(size)
        points = np.c_[random_points()[:size, :3], np.full(size, 30), index % 32].astype("<f4")
        classes = (1 + (index + 7 * number) % 31).astype("u1")
        panoptic = (1000 * classes.astype(int) + index % 997).astype("<u2")
        cloud = f"samples/LIDAR_TOP/n015__LIDAR_TOP__{number}.pcd.bin"
        points.tofile(root / cloud)
        classes.tofile(root / f"lidarseg/v1.0-mini/{token}_lidarseg.bin")
        np.savez_compressed(root / f"panoptic/v1.0-mini/{token}_panoptic.npz", data=panoptic)
        tables["sample_data"].append({"token": token, "filename": cloud})
        for kind, suffix in (("lidarseg", "bin"), ("panoptic", "npz")):
            file = f"{kind}/v1.0-mini/{token}_{kind}.{suffix}"
            tables[kind].insert(0, {"token": token, "sample_data_token": token, "filename": file})
        samples[token] = points, classes, panoptic
    for name, rows in tables.items():
        (root / f"v1.0-mini/{name}.json").write_text(json.dumps(rows))
    return samples


def test_nuscenes_labels_follow_their_points_and_clutter_becomes_noise(cli):
    samples = write_nuscenes(Path("in"), {"f00d": COUNT, "beef": COUNT, "cafe": COUNT - 500})
    assert "3 clouds" in cli("augment", "in", "--visibility", 40, "-o", "out")
    for number, (token, (points, classes, panoptic)) in enumerate(samples.items()):
        after = np.fromfile(f"out/samples/LIDAR_TOP/n015__LIDAR_TOP__{number}.pcd.bin", "<f4").reshape(-1, 5)
        index_of = {point.tobytes(): index for index, point in enumerate(points[:, :3])}
        # A surface's point keeps its exact position, and clutter moves along its ray.
        source = np.array([index_of.get(point.tobytes(), -1) for point in after[:, :3]])
        is_clutter = source < 0
        assert 0 < is_clutter.sum() < len(after) < len(points)

        new_classes = np.fromfile(f"out/lidarseg/v1.0-mini/{token}_lidarseg.bin", "u1")
        new_panoptic = np.load(f"out/panoptic/v1.0-mini/{token}_panoptic.npz")["data"]
        np.testing.assert_array_equal(new_classes, np.where(is_clutter, 0, classes[source]))
        np.testing.assert_array_equal(new_panoptic, np.where(is_clutter, 0, panoptic[source]))
        assert new_panoptic.dtype == panoptic.dtype
    assert files_of(Path("out/v1.0-mini")) == files_of(Path("in/v1.0-mini"))


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("lidarseg/v1.0-mini/f00d_lidarseg.bin", "f00d_lidarseg.bin does not have one label for each"),
        ("panoptic/v1.0-mini/f00d_panoptic.npz", "f00d_panoptic.npz does not have one label for each"),
        ("v1.0-mini/sample_data.json", "which cloud each label file is for"),
    ],
)
def test_a_nuscenes_file_that_is_cut_short_is_named_and_nothing_is_written(file, cause, cli):
    write_nuscenes(Path("in"), {"f00d": COUNT})
    damaged = Path("in", file)
    damaged.write_bytes(damaged.read_bytes()[:-30])
    with pytest.raises(SystemExit, match=cause):
        cli("augment", "in", *FOG_OPTION, "-o", "out")
    assert not Path("out").exists()
