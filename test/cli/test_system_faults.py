"""The command line with a full disk, a read-only install, and signals to stop."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.mounts import RUN, with_mounts
from support.trees import files_of
from support.waiting import wait_for

ROOT = Path(__file__).parents[2]
QUICK = (
    "from lidar_sim_ros.core.poses import pose_from_quaternion as p; print(p((1, 2, 3), (0, 0, 0, 1))[2, 3])"
)


@pytest.mark.parametrize(
    "words",
    [
        "run --frames 9 -o disk/bag",
        "run -o disk/old.pcd --overwrite",
        "run --frames 9 -o disk/a.pcap",
        "dataset --frames 3 -o disk/set",
    ],
)
@pytest.mark.slow
def test_a_full_disk_is_named_and_harms_nothing(tmp_path, words):
    script = (
        f"mkdir disk; mount -t tmpfs -o size=1m none disk; echo mine > disk/old.pcd; {RUN} {words} || true"
    )
    done = with_mounts(f"{script}; cat disk/old.pcd; find disk -type f -size +8k", tmp_path)
    assert done.stdout == "mine\n"
    assert "Traceback" not in done.stderr
    assert any(cause in done.stderr.splitlines()[-1] for cause in ("No space left", "disk is full"))


@pytest.mark.parametrize(("home", "warns"), [("", False), ("-o ro", True), ("-o size=4k", True)])
@pytest.mark.slow
def test_a_read_only_install_works_with_any_home(tmp_path, home, warns):
    package = ROOT / "lidar_sim_ros"
    script = f"mkdir home; mount -t tmpfs {home} none home; mount --bind -o ro {package} {package}"
    done = with_mounts(f"{script}; {sys.executable} -c '{QUICK}'", tmp_path, HOME=str(tmp_path / "home"))
    assert (done.stdout, done.stderr.count("set NUMBA_CACHE_DIR")) == ("3.0\n", warns), done.stderr


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP])
@pytest.mark.slow
def test_being_told_to_stop_keeps_the_scans_so_far_and_never_an_old_outputs_place(tmp_path, how):
    def stopped(*more):
        command = [*RUN.split(), "run", "--sensor", "8x64", "--frames", "99999", "-o", "a.pcd", *more]
        with subprocess.Popen(command, cwd=tmp_path) as run:
            wait_for(lambda: list(tmp_path.glob(".partial*/new/a_000003.pcd")), run)
            run.send_signal(how)
        assert run.returncode == 130
        assert list(tmp_path.glob(".*")) == []
        return files_of(tmp_path)

    first = stopped()
    assert len(first) > 3
    assert stopped("--overwrite", "--seed", "1") == first
