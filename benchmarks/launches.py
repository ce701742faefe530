"""Runs ROS processes beside a benchmark."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def running(*command: object) -> Iterator[subprocess.Popen]:
    """Start a process whose output goes to stderr, and end it as Ctrl-C would."""
    words = list(map(str, command))
    with subprocess.Popen(
        words, start_new_session=True, stdin=subprocess.DEVNULL, stdout=sys.stderr
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGINT)
