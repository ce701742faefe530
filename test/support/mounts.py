"""Small and read-only disks, in a mount namespace of their own."""

import os
import shutil
import subprocess
import sys

import pytest

RUN = f"{sys.executable} -m lidar_sim_ros"


def with_mounts(script, folder, **environment):
    """Runs a shell script in `folder` and captures its output. No other process sees what it mounts."""
    start = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    if not shutil.which("unshare") or subprocess.run([*start, f"mount -t tmpfs none {folder}"]).returncode:
        pytest.skip("this user cannot mount a small disk")
    own = {
        name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_CACHE", "XDG_CACHE"))
    }
    return subprocess.run([*start, script], cwd=folder, env=own | environment, capture_output=True, text=True)
