"""Reads numpy's .npz files."""

import zipfile
from pathlib import Path

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.inputs import as_input


def read_array(path: Path, name: str) -> Array:
    """The array `name` of a .npz file. A missing array or a damaged file is an InputError."""
    try:
        with np.load(as_input(path)) as arrays:
            return arrays[name]
    except KeyError:
        raise InputError(f"{path} has no array named {name!r}") from None
    except (OSError, EOFError, ValueError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path}: {error}") from error
