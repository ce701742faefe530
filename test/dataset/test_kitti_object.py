"""The layout of KITTI's object benchmark."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

SMALL = "dataset", "--sensor", "32x512", "--sequence-length", 2, "--outputs", "kitti_object", "-o", "d"
TRAINING = Path("d/kitti/training")
YARD = """objects:
  - {name: road, shape: box, scale: [80, 80, 1], pose: [0, 0, -0.5, 0, 0, 0], class: road}
  - {name: behind, shape: box, scale: [4, 1.7, 1.5], pose: [-9, 0, 0.75, 0, 0, 0], class: car}
"""
VAN = "  - {name: ahead, shape: box, scale: [5, 1.9, 2.2], pose: [12, 1, 1.1, 0, 0, 0], class: car}\n"


def listed(split):
    return list(map(int, Path(f"d/kitti/ImageSets/{split}.txt").read_text().split()))


def in_the_yard(cli, objects):
    Path("yard.yaml").write_text(objects)
    cli(
        *SMALL,
        "--frames",
        1,
        "--scene",
        "yard.yaml",
        "--pose",
        0,
        0,
        1.6,
        0.02,
        0.05,
        0,
        "--no-response",
        "--no-range-noise",
    )
    return [line.split() for line in (TRAINING / "label_2/000000.txt").read_text().splitlines()]


def test_only_what_the_camera_sees_has_a_box_and_its_points_are_counted(cli):
    ((kind, *numbers),) = in_the_yard(cli, YARD + VAN)
    assert (kind, float(numbers[12])) == ("Van", pytest.approx(12, abs=0.1))
    points = np.fromfile(TRAINING / "velodyne/000000.bin", np.float32).reshape(-1, 4)
    plane = np.loadtxt(TRAINING / "planes/000000.txt", skiprows=3)
    height = np.c_[-points[:, 1], -points[:, 2], points[:, 0]] @ plane[:3] + plane[3]
    assert (plane[3], np.median(np.abs(height))) == pytest.approx((1.6, 0), abs=0.01)
    behind, ahead = np.loadtxt("d/sequences/00/label_2_points/000000.txt")
    assert behind == pytest.approx([np.sum((height > 0.003) & (points[:, 0] < 0)), 0], rel=0.02)
    assert ahead == pytest.approx([np.sum((height > 0.003) & (points[:, 0] > 0))] * 2, rel=0.02)
    assert Image.open(TRAINING / "image_2/000000.png").size == (1242, 375)


def test_a_frame_with_nothing_in_view_has_no_empty_file(cli):
    assert [words[0] for words in in_the_yard(cli, YARD)] == ["DontCare"]


def test_an_extended_set_keeps_its_split_and_a_replaced_one_leaves_only_the_users_files(cli):
    cli(*SMALL, "--frames", 3)
    assert (listed("train"), listed("val"), listed("test")) == ([0, 1], [2], [])
    (TRAINING / "calib/000001.txt").unlink()  # as after a kill
    cli(*SMALL, "--frames", 6)
    assert (listed("train"), listed("val"), listed("trainval")) == ([0, 1, 4, 5], [2, 3], list(range(6)))
    assert {len(list(folder.iterdir())) for folder in TRAINING.iterdir()} == {6}
    assert (TRAINING / "velodyne/000005.bin").samefile("d/sequences/02/velodyne/000001.bin")

    Path("d/kitti/kitti_infos_train.pkl").write_text("mine")
    cli("dataset", "--sensor", "4x64", "--frames", 1, "--overwrite", "-o", "d")
    assert [path.name for path in Path("d/kitti").rglob("*")] == ["kitti_infos_train.pkl"]


def test_a_users_own_kitti_folder_is_not_taken_for_ours(cli):
    cli("dataset", "--sensor", "4x64", "--frames", 1, "-o", "d")
    (TRAINING / "velodyne").mkdir(parents=True)
    (TRAINING / "velodyne/000002.bin").write_text("mine")
    with pytest.raises(SystemExit, match=r"000002\.bin is no part of the data set"):
        cli(*SMALL, "--frames", 4, "--overwrite")
