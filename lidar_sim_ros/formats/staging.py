"""Output that appears whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from lidar_sim_ros.errors import InputError


def refuse_existing(path: Path, *, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists: choose another name, or pass --overwrite")


@contextmanager
def staged(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary place for a file or folder, and move it to `path` only if the block succeeds."""
    refuse_existing(path, overwrite=overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        temporary = Path(folder, path.name)
        yield temporary
        refuse_existing(path, overwrite=overwrite)
        if temporary.is_dir() and path.exists():
            path.rename(Path(folder, path.name + ".old"))  # a rename cannot replace a folder that has files
        temporary.replace(path)
