import signal
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from PIL import Image
from pypcd4 import PointCloud
from support.bags import read_bag
from support.oracles import room
from support.waiting import wait_for

from lidar_sim_ros import Scene, Sensor, Simulator, Weather, pose_from_rpy
from lidar_sim_ros.io.clouds.writing import WRITERS

SMALL = "--sensor", "16x256"
POSE = 1, -0.5, 0.3, 0, -0.1, 2


@pytest.fixture
def box(tmp_path):
    corners = room((20, 12, 6)).reshape(-1, 3)
    trimesh.Trimesh(corners, np.arange(36).reshape(-1, 3)).export(tmp_path / "box.stl")
    return "--scene", "box.stl"


def xyz_of(suffix, path):
    if suffix == ".pcd":
        return PointCloud.from_path(path).numpy(("x", "y", "z"))
    if suffix == ".ply":
        return trimesh.load(path).vertices
    if suffix == ".bin":
        points = np.fromfile(path, "<f4").reshape(-1, 4)
        assert 0 < points[:, 3].min() <= points[:, 3].max() <= 1
        return points[:, :3]
    arrays = np.load(path)
    returned = np.isfinite(arrays["range"][0])
    return arrays["directions"][returned] * arrays["range"][0][returned, None]


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".bin", ".NPZ"])
def test_each_file_holds_what_python_gives(suffix, cli, box):
    cli("run", *box, *SMALL, "--pose", *POSE, "--visibility", 90, "--seed", 3, "-o", f"deep/out{suffix}")
    simulator = Simulator(
        Scene.load("box.stl"), Sensor.named("16x256"), weather=Weather(visibility=90), seed=3
    )
    expected = simulator.scan(pose_from_rpy(*POSE)).points()
    np.testing.assert_allclose(
        np.sort(xyz_of(suffix, f"deep/out{suffix}"), axis=0), np.sort(expected, axis=0), atol=1e-5
    )


def test_ideal_points_lie_on_the_walls(cli, box):
    cli("run", *box, *SMALL, "--pose", *POSE, "--ideal", "--frames", 2, "-o", "out.bin")
    pose = pose_from_rpy(*POSE)
    world = xyz_of(".bin", "out_000001.bin") @ pose[:3, :3].T + pose[:3, 3]
    assert len(world) == 16 * 256
    np.testing.assert_allclose((np.abs(world) / (10, 6, 3)).max(axis=1), 1, atol=1e-5)


def test_a_picture_shows_points(cli):
    cli("run", "--frames", 2, "-o", "drive.png")
    pixels = np.asarray(Image.open("drive.png").convert("RGB"))[:600]
    assert 0.03 < (pixels.max(axis=2) > 60).mean() < 0.9


def test_options_beat_a_config_which_beats_the_defaults(cli, box, tmp_path):
    (tmp_path / "a.yaml").write_bytes("\ufeffscene: box.stl\r\nsensor: 4x64\r\nvisibility: 2e1\r\n".encode())
    cli("run", "--config", "a.yaml", "--sensor", "8x64", "-o", "a.npz")
    cli("run", *box, "--visibility", 20, "--sensor", "8x64", "-o", "b.npz")
    cli("run", *box, "--config", "huang2023", "--sensor", "8x64", "-o", "c.npz")
    cli("run", "--config", "a.yaml", "--weather", "clear", "-o", "clear.npz")
    assert np.load("clear.npz")["intensity"].max() > 29 > np.load("a.npz")["intensity"].max()
    np.testing.assert_array_equal(np.load("a.npz")["range"], np.load("b.npz")["range"])
    assert np.load("c.npz")["intensity"].max() > 80 > 30 > np.load("b.npz")["intensity"].max()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--scene", "missing.obj"], "missing.obj"),
        (["--sensor", "vlp61"], "did you mean 'vlp16'"),
        (["--sensor", "64x0"], "columns"),
        (["--visibility", "-5"], "visibility"),
        (["--visibility", "fog"], "visibility"),
        (["--seed", "-1"], "seed"),
        (["--frames", "0"], "frames"),
        (["--pose", 0, 0, "nan", 0, 0, 0], "pose"),
        (["--ideal", "--rain", "3"], "--ideal"),
        (["--model", "out.pcd"], "ray-drop model"),
        (["--config", "out.pcd"], "out.pcd"),
        (["-o", "out.xyz"], ".pcd, .ply"),
        (["-o", "out.pcd/x.ply"], "out.pcd"),
    ],
)
def test_bad_input_gets_one_line_and_harms_nothing(words, cause, cli, tmp_path):
    (tmp_path / "out.pcd").write_text("earlier")
    with pytest.raises(SystemExit, match=f"^error: .*{cause}[^\n]*$"):
        cli("run", *SMALL, "-o", "out.pcd", "--overwrite", *words)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.pcd", "earlier")]


def test_only_overwrite_replaces_a_bag_and_the_users_files_in_it_stay(cli, box, tmp_path):
    command = "run", *box, *SMALL, "-o", "bag", "--frames"
    cli(*command, 1)
    with pytest.raises(SystemExit, match="--overwrite"):
        cli(*command, 2)
    cli(*command, 3, "--overwrite")
    (tmp_path / "bag/notes.txt").write_text("mine")
    (tmp_path / "bag/mine.mcap").write_text("mine too")
    cli(*command, 4, "--overwrite")
    assert len(read_bag("bag")["/points"]) == 4
    assert [(tmp_path / "bag" / name).read_text() for name in ("notes.txt", "mine.mcap")] == [
        "mine",
        "mine too",
    ]


def test_loose_recordings_are_no_bag_to_overwrite(cli, tmp_path):
    (tmp_path / "recordings").mkdir()
    (tmp_path / "recordings/monday.mcap").write_text("mine")
    with pytest.raises(SystemExit, match="not a bag"):
        cli("run", "--overwrite", "-o", "recordings")


def test_a_numbered_sequence_is_replaced_whole_or_not_at_all(cli, box, tmp_path, monkeypatch):
    def interrupted(path, sweep, run):
        if sweep.scan.frame == 2:
            raise KeyboardInterrupt
        path.write_text("new")

    command = "run", *box, *SMALL, "-o", "s/a.bin", "--overwrite", "--frames"
    cli(*command, 4)
    before = {path: path.read_bytes() for path in (tmp_path / "s").iterdir()}
    with pytest.raises(SystemExit, match="longer run"):
        cli(*command, 2)
    monkeypatch.setitem(WRITERS, ".bin", interrupted)
    with pytest.raises(SystemExit):
        cli(*command, 4)
    assert {path: path.read_bytes() for path in (tmp_path / "s").iterdir()} == before


@pytest.mark.slow
def test_ctrl_c_leaves_a_bag_that_opens(tmp_path):
    command = [
        sys.executable,
        "-m",
        "lidar_sim_ros",
        "run",
        *SMALL,
        "--frames",
        "100000",
        "-o",
        tmp_path / "bag",
    ]
    with subprocess.Popen(command) as process:
        wait_for(lambda: sum(f.stat().st_size for f in tmp_path.rglob("*.db3")) > 2e7, process)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert 0 < len(read_bag(tmp_path / "bag")["/points"]) < 100_000


@pytest.mark.slow
def test_simulating_needs_neither_torch_nor_ros(tmp_path):
    for name in ("torch", "rclpy"):  # the working folder comes first on the path
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")

    def run(*words):
        return subprocess.run(
            [sys.executable, "-m", "lidar_sim_ros", *words], capture_output=True, text=True, cwd=tmp_path
        )

    assert run("run", *SMALL, "-o", "a.pcd").returncode == 0
    assert f"{sys.executable} cannot import torch" in run("raydrop", "train", "a.pcd", "-o", "run").stderr
