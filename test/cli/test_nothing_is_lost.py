"""No command loses a file of the user's, when it succeeds, fails or is killed."""

import subprocess
import sys
from pathlib import Path

import pytest
import trimesh
from support.mounts import RUN, with_mounts
from support.trees import files_of
from support.waiting import wait_for

from lidar_sim_ros.io.staging import partial_folder

COMMAND = [sys.executable, "-m", "lidar_sim_ros"]
DATASET = "dataset", "--sensor", "8x64", "--sequence-length", "2", "--workers", "1", "-o", "set", "--frames"


@pytest.mark.slow
def test_an_old_data_set_stays_until_the_new_one_is_whole_and_the_users_files_for_good(cli):
    cli(*DATASET, 4)
    mine = Path("set/sequences/01/predictions/0.label")
    mine.parent.mkdir()
    mine.write_text("mine")
    before = files_of(Path("set"))
    with subprocess.Popen([*COMMAND, *DATASET, "2000", "--rain", "5", "--overwrite"]) as run:
        wait_for(Path("set/.replacement/sequences/00").exists, run)
        run.kill()
    assert files_of(Path("set")) == before

    cli(*DATASET, 2, "--rain", 9, "--overwrite")
    cli(*DATASET, 2, "--rain", 9, "-o", "fresh")
    assert mine.read_text() == "mine"
    assert files_of(Path("set")) == files_of(Path("fresh")) | {
        "sequences/01/predictions/0.label": before["sequences/01/predictions/0.label"]
    }


@pytest.mark.parametrize("scene", ["room.ply", "scene.yaml"])
def test_a_run_does_not_replace_its_own_scene(scene, cli):
    trimesh.creation.box((9, 9, 3)).export("room.ply")
    Path("scene.yaml").write_text("objects: [{file: room.ply}]")
    before = files_of(Path())
    with pytest.raises(SystemExit, match=r"room\.ply is the input"):
        cli("run", "--scene", scene, "--sensor", "8x64", "-o", "room.ply", "--overwrite")
    assert files_of(Path()) == before


@pytest.mark.slow
def test_the_next_run_removes_a_killed_runs_partial_folder_but_not_a_living_ones(cli, tmp_path):
    with subprocess.Popen([*COMMAND, "run", "--sensor", "8x64", "--frames", "99999", "-o", "a.pcd"]) as run:
        wait_for(lambda: list(tmp_path.glob(".partial-*/new/*.pcd")), run)
        run.kill()
    cli("run", "--sensor", "8x64", "-o", "b.pcd")
    assert [path.name for path in tmp_path.iterdir()] == ["b.pcd"]
    with partial_folder(tmp_path) as living:
        cli("run", "--sensor", "8x64", "-o", "c.pcd")
        assert living.is_dir()


@pytest.mark.slow
def test_training_is_locked_and_resumes_after_a_full_disk(cli, tmp_path):
    pytest.importorskip("torch")
    cli("run", "--sensor", "vlp16", "--frames", 3, "-o", "data/a.pcd")
    train = f"{RUN} raydrop train data --steps 2 --check-every 1 -o disk/model"
    script = (
        f"mkdir disk; mount -t tmpfs -o size=1m none disk; {train} || true; mount -o remount,size=200m disk"
    )
    done = with_mounts(f"{script}; {train} >&2; ls disk/model", tmp_path)
    assert (done.returncode, "model.safetensors" in done.stdout) == (0, True), done.stderr
    assert "No space left" in done.stderr
    assert "Traceback" not in done.stderr

    with subprocess.Popen([*COMMAND, "raydrop", "train", "data", "-o", "model"]) as run:
        try:
            wait_for(lambda: list(tmp_path.glob("model/[!.]*")), run)
            with pytest.raises(SystemExit, match="another run is writing"):
                cli("raydrop", "train", "data", "-o", "model")
        finally:
            run.kill()
