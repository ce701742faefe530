"""Polling with a deadline, so that a broken test fails and does not hang."""

import time

PATIENCE = 180  # seconds; a first run compiles the kernels


def wait_for(condition, process=None):
    """What `condition` returns once it is true. At the deadline, `process` is killed and the test fails."""
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        if time.monotonic() > deadline or (process and process.poll() is not None):
            if process:
                process.kill()
            raise AssertionError("it never happened")
        time.sleep(0.02)
    return found
