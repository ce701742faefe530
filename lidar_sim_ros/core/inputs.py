"""The files that a command has read, so that its output never replaces one of them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lidar_sim_ros.core.errors import InputError

# One set for each open `protected_inputs`. Files are known by device and inode, so links make no difference.
_files_read: list[set[tuple[int, int]]] = []


@contextmanager
def protected_inputs() -> Iterator[None]:
    """Within this block, `refuse_input` knows every file that passed through `as_input`."""
    _files_read.append(set())
    try:
        yield
    finally:
        _files_read.pop()


def as_input(path: Path) -> Path:
    """Note that `path` is about to be read, and return it."""
    if _files_read:
        with suppress(OSError):  # the reader reports that itself
            _files_read[-1].add(_identity(path))
    return path


def refuse_input(target: Path) -> None:
    """Raise an InputError if writing `target` would replace a file that has been read."""
    if _files_read and target.exists() and _identity(target) in _files_read[-1]:
        raise InputError(f"{target} is the input, or a part of it: choose another name for the output")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
