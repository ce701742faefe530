"""Reads numpy's .npz files."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.inputs import as_input


def read_array(path: Path, name: str) -> Array:
    """The array `name` of a .npz file. A missing array or a damaged file is an InputError."""
    with _opened(path) as arrays:
        if name not in arrays:
            raise InputError(f"{path} has no array named {name!r}")
        return arrays[name]


def array_names(path: Path) -> list[str]:
    """The names of the arrays in a .npz file."""
    with _opened(path) as arrays:
        return list(arrays)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with np.load(as_input(path)) as arrays:
            yield arrays
    except InputError:
        raise
    except (OSError, EOFError, ValueError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"cannot read {path}: {error}") from error
