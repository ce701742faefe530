"""glibc's thresholds are raised when a stage starts work, and not before."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")

# glibc maps a block above its threshold by itself, and such a block starts 16 bytes into a page.
SCRIPT = """
import numpy as np
from lidar_sim_ros import *
from lidar_sim_ros.attenuation.stage import attenuate
import lidar_sim_ros.cli.main

sensor = Sensor.grid([0], 8)
sky = Scan.of_sky(sensor.rays)
{work}
blocks = [np.empty(28 * 2**20 + 256 * k, np.uint8) for k in range(3)]
print("mapped" if all(block.ctypes.data % 4096 == 16 for block in blocks) else "reused")
"""
ATTENUATE = "attenuate(sky, sensor.datasheet, Weather(), Physics())"


def large_blocks_after(work, **environment):
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("MALLOC_", "GLIBC_"))
    }
    return subprocess.check_output(
        [sys.executable, "-c", SCRIPT.format(work=work)],
        cwd=Path(__file__).parents[2],
        env=inherited | environment,
        text=True,
    ).strip()


def test_importing_leaves_malloc_alone():
    assert large_blocks_after("") == "mapped"


@pytest.mark.parametrize(
    "work", ["Raycaster(Scene(), sensor)", ATTENUATE, "RayDrop.load().apply(sky, sensor)"]
)
@pytest.mark.slow
def test_each_stage_alone_makes_malloc_reuse_large_blocks(work):
    assert large_blocks_after(work) == "reused"


def test_the_users_own_threshold_stays():
    assert large_blocks_after(ATTENUATE, MALLOC_MMAP_THRESHOLD_="1000000") == "mapped"
