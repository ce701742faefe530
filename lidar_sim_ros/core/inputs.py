"""The files that a command has read, so that its output never replaces one of them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lidar_sim_ros.core.errors import InputError

# One set for each open `protected_inputs`. A file counts by device and inode, whatever link leads to it.
_records: list[set[tuple[int, int]]] = []


@contextmanager
def protected_inputs() -> Iterator[None]:
    """Within this block, `refuse_input` knows every file that passed through `as_input`."""
    _records.append(set())
    try:
        yield
    finally:
        _records.pop()


def as_input(path: Path) -> Path:
    """Note that `path` is about to be read, and return it."""
    if _records:
        with suppress(OSError):  # the reader words that error
            _records[-1].add(_identity(path))
    return path


def refuse_input(target: Path) -> None:
    if _records and target.exists() and _identity(target) in _records[-1]:
        raise InputError(f"{target} is the input, or a part of it: choose another name for the output")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
