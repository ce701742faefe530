"""Output that appears whole or not at all, and never replaces a file that it was not told to."""

import fcntl
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.inputs import refuse_input

PARTIAL = ".partial-"
LOCK = ".lock"
_IN_USE = ".in-use"  # a file in each partial folder, which its writer keeps locked for as long as it runs


def refuse_existing(path: Path, *, overwrite: bool) -> None:
    """Refuse a path that is one of the command's inputs, or that exists without `overwrite`."""
    refuse_input(path)
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists: choose another name, or pass --overwrite")


def check_file_target(path: Path, *, overwrite: bool) -> None:
    """Refuse a path at which no file may be written."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} exists and is not a file: choose another name")
    refuse_existing(path, overwrite=overwrite)


def check_folder_target(folder: Path, names: Collection[str], *, overwrite: bool) -> None:
    """Refuse a folder in which files of these names may not be written."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} exists and is not a folder: choose another name")
    for name in names:
        check_file_target(folder / name, overwrite=overwrite)


@contextmanager
def staged(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path for a file, which moves to `path` only if the block succeeds.

    Args:
        path: Where the file belongs. Missing folders are made.
        overwrite: Whether it may replace a file.
    """
    check_file_target(path, overwrite=overwrite)
    with staged_in(path.parent, overwrite=overwrite) as folder:
        yield folder / path.name


@contextmanager
def staged_in(folder: Path, *, overwrite: bool, last: Collection[str] = ()) -> Iterator[Path]:
    """Yield a temporary folder, whose files move into `folder` only if the whole block succeeds.

    Args:
        folder: Where the files belong. Its other files stay.
        overwrite: Whether they may replace files of the same names.
        last: The names of files that move after the rest, such as one that marks the output as complete.
    """
    with partial_folder(folder) as partial:
        temporary = partial / "new"
        temporary.mkdir()
        yield temporary
        for path in _files_in(temporary):
            check_file_target(folder / path.relative_to(temporary), overwrite=overwrite)
        move_into(temporary, folder, last=last)


def move_into(source: Path, folder: Path, *, last: Collection[str] = ()) -> None:
    """Move the files of `source` to the same places in `folder`; those with a name in `last` go last."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        source.rename(folder)
        return
    for path in sorted(_files_in(source), key=lambda file: file.name in last):
        target = folder / path.relative_to(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, target)  # a linked subfolder may lie on another disk


@contextmanager
def partial_folder(destination: Path) -> Iterator[Path]:
    """Yield a temporary folder on the disk of `destination`, after removing any that killed runs left."""
    destination = destination.absolute()
    nearest = next(folder for folder in (destination, *destination.parents) if folder.exists())
    _remove_abandoned(nearest)
    with TemporaryDirectory(prefix=PARTIAL, dir=nearest) as name, Path(name, LOCK).open("w") as lock:
        with suppress(OSError):  # a disk without locks gets no mark, so the folder never looks abandoned
            fcntl.flock(lock, fcntl.LOCK_EX)
            Path(name, LOCK).rename(Path(name, _IN_USE))  # only now, or another run could lock it first
        yield Path(name)


def lock_folder(folder: Path) -> IO[str]:
    """Make `folder`, and keep other runs out of it until the returned file is closed."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} exists and is not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    lock = (folder / LOCK).open("a")
    try:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        lock.close()
        raise InputError(f"another run is writing to {folder}") from None
    return lock


def _remove_abandoned(folder: Path) -> None:
    """A partial folder whose mark can be locked has lost its writer."""
    for mark in list(folder.glob(f"{PARTIAL}*/{_IN_USE}")):
        with suppress(OSError), mark.open("r+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(mark.parent)


def _files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]
