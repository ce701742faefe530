"""Arrays out of numpy's files."""

import zipfile
from pathlib import Path

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.inputs import as_input


def read_array(path: Path, name: str) -> Array:
    """One array of a .npz file."""
    try:
        with np.load(as_input(path)) as arrays:
            return arrays[name]
    except KeyError:
        raise InputError(f"{path} has no array named {name!r}") from None
    except (OSError, EOFError, ValueError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path}: {error}") from error
