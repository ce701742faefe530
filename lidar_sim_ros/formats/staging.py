"""Output that appears whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from lidar_sim_ros.errors import InputError


def refuse_existing(path: Path, *, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists: choose another name, or pass --overwrite")


def refuse_own_input(source: Path, target: Path) -> None:
    if source.resolve() == target.resolve():
        raise InputError(f"{target} is the input: choose another name for the output")


@contextmanager
def staged_in(folder: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary folder, whose files move into `folder` only if the whole block succeeds."""
    with _beside(folder / "_") as temporary:
        yield temporary
        moves = [
            (path, folder / path.relative_to(temporary)) for path in temporary.rglob("*") if path.is_file()
        ]
        for _, target in moves:
            refuse_existing(target, overwrite=overwrite)
        for path, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)


@contextmanager
def staged(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary place for a file or folder, and move it to `path` only if the block succeeds."""
    refuse_existing(path, overwrite=overwrite)
    with _beside(path) as folder:
        temporary = folder / path.name
        yield temporary
        refuse_existing(path, overwrite=overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)
        if temporary.is_dir() and path.exists():
            path.rename(folder / f"{path.name}.old")  # a rename cannot replace a folder that has files
        temporary.replace(path)


@contextmanager
def _beside(path: Path) -> Iterator[Path]:
    """A temporary folder on the same disk. A failure leaves nothing, not even the path's own folders."""
    nearest = next(parent for parent in path.absolute().parents if parent.exists())
    with TemporaryDirectory(prefix=".partial-", dir=nearest) as folder:
        yield Path(folder)
