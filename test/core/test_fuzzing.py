"""The kernels and the raw parsers on extreme and damaged input."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_no_input_crashes_a_kernel_or_a_parser():
    done = subprocess.run([sys.executable, ROOT / "test/fuzz.py", "200"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-1500:]
    counts = [int(line.split()[2]) for line in done.stdout.splitlines()]
    assert len(counts) == 8, "each target must both finish and refuse"
    assert min(counts[::2]) > 20
