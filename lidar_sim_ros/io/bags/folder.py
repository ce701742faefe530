"""A rosbag2 folder's own files, which are all that a new bag may replace."""

import filecmp
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.inputs import protected_inputs, refuse_input
from lidar_sim_ros.core.text_files import read_yaml
from lidar_sim_ros.io.staging import move_into, partial_folder, refuse_existing

METADATA = "metadata.yaml"
INFORMATION = "rosbag2_bagfile_information"


def is_bag_folder(path: Path) -> bool:
    """Other data has files named metadata.yaml too."""
    return (path / METADATA).is_file() and INFORMATION.encode() in (path / METADATA).read_bytes()


def bag_information(folder: Path) -> dict[str, Any]:
    """What a bag's metadata says."""
    information = read_yaml(folder / METADATA).get(INFORMATION)
    if not isinstance(information, dict) or not isinstance(information.get("relative_file_paths"), list):
        raise InputError(f"{folder / METADATA} lists no files: mend the bag with `ros2 bag reindex`")
    return information


def bag_files(folder: Path) -> list[Path]:
    """The metadata and the files that it lists."""
    listed = bag_information(folder)["relative_file_paths"]
    return [folder / METADATA, *(folder / Path(str(name)).name for name in listed)]


def check_bag_target(path: Path, *, overwrite: bool) -> list[Path]:
    """Refuse a place that a bag may not take. Returns the files of the bag that is there."""
    is_empty = path.is_dir() and not any(path.glob("[!.]*"))
    if path.exists() and not (is_empty or is_bag_folder(path)):
        raise InputError(f"{path} exists and is not a bag: choose another name")
    refuse_existing(path, overwrite=overwrite)
    with protected_inputs():  # looking at the old bag does not make it an input
        old = bag_files(path) if is_bag_folder(path) else []
    for file in old:
        refuse_input(file)
    return old


@contextmanager
def staged_bag(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a new folder's name. The bag written there then takes the place of the one at `path`.

    Files that the old bag does not list stay where they are.
    """
    check_bag_target(path, overwrite=overwrite)
    with partial_folder(path) as partial:
        temporary = partial / path.resolve().name
        yield temporary
        old = check_bag_target(path, overwrite=overwrite)
        new = [path / file.relative_to(temporary) for file in temporary.rglob("*") if file.is_file()]
        for file in new:
            is_same = file.exists() and filecmp.cmp(file, temporary / file.relative_to(path), shallow=False)
            if file.exists() and file not in old and not is_same:
                raise InputError(f"{file} is no part of the old bag, and the new one needs its name: move it")
        move_into(temporary, path, last=[METADATA])
        for file in set(old) - set(new):
            file.unlink(missing_ok=True)
