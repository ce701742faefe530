"""The wheel holds all that the package needs, and works away from the checkout."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_wheel_runs_the_main_job_with_its_model_and_presets(tmp_path):
    source, target, unwanted = tmp_path / "source", tmp_path / "site", shutil.ignore_patterns("__pycache__")
    for name in ("lidar_sim_ros", "launch", "config", "resource"):
        shutil.copytree(ROOT / name, source / name, ignore=unwanted)
    for name in ("setup.py", "setup.cfg", "pyproject.toml", "package.xml"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-index"]
    subprocess.run([*pip, "wheel", *offline, "--no-build-isolation", "-w", tmp_path, source], check=True)
    subprocess.run([*pip, "install", *offline, "--target", target, *tmp_path.glob("*.whl")], check=True)

    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}

    assert files(target / "lidar_sim_ros") == files(ROOT / "lidar_sim_ros")
    code = "import lidar_sim_ros.cli.main as cli; print(cli.__file__); cli.main()"
    command = [sys.executable, "-c", code, "run", "--sensor", "vlp16", "--weather", "fog", "-o", "scan.npz"]
    printed = subprocess.check_output(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(target)}, text=True
    )
    assert printed.startswith(str(target))
    assert {0, 4, 5} <= set(np.load(tmp_path / "scan.npz")["loss"].ravel().tolist())  # kept, fog and ray-drop


@pytest.mark.parametrize(
    ("name", "release"), [("coverage", "6.5.0"), ("coverage", "7.4.4"), ("psutil", "5.9.8")]
)
def test_pip_replaces_the_releases_of_apts_that_break_us(name, release):
    """The venv inherits them from Debian 12 and Ubuntu 24.04, unless a requirement rules them out."""
    lines = [*requires("lidar_sim_ros"), *(ROOT / "requirements-dev.txt").read_text().splitlines()]
    (requirement,) = (Requirement(line.partition("#")[0]) for line in lines if line.startswith(name))
    assert release not in requirement.specifier
