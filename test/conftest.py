import logging
import os
import signal
from pathlib import Path

import pytest

import lidar_sim_ros.scene.loaders.loading  # noqa: F401  (its loggers must exist before the fixture below)

# A background job ignores Ctrl-C, and so would every command that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data():
    """The folder of third-party scenes and scans, which is not part of the repository."""
    folder = os.environ.get("LIDAR_SIM_DATA", "")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set LIDAR_SIM_DATA to the folder that holds scenes/ and kitti/")
    return Path(folder).resolve()


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs `lidar-sim` in a scratch folder. Returns its output, or raises SystemExit with the error."""
    from lidar_sim_ros.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr("sys.argv", ["lidar-sim", *map(str, words)])
        try:
            main()
        except SystemExit as stop:
            if stop.code:
                raise
        return capsys.readouterr().out

    return run


@pytest.fixture(autouse=True)
def _logs_propagate():
    """ROS's launch, once imported, makes every new logger keep its records to itself."""
    for name in list(logging.root.manager.loggerDict):
        if name.startswith("lidar_sim_ros"):
            logging.getLogger(name).propagate = True


@pytest.fixture
def observer():
    """A ROS node that watches a launch from outside."""
    from support.ros_harness import Observer

    with Observer() as watching:
        yield watching
