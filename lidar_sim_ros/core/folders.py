"""Lists the files in a user's folder."""

from collections.abc import Callable, Iterator
from pathlib import Path

from lidar_sim_ros.core.errors import InputError


def files_under(path: Path, *, is_leaf: Callable[[Path], bool] = lambda _: False) -> Iterator[Path]:
    """The files at or under `path`, sorted by name. Links are followed, and hidden entries skipped.

    Args:
        path: A file or a folder.
        is_leaf: Tells which folders are listed as one entry, like a file.
    """
    return _files_under(path, is_leaf, ancestors=())


def _files_under(path: Path, is_leaf: Callable[[Path], bool], ancestors: tuple[Path, ...]) -> Iterator[Path]:
    if not path.exists():
        raise InputError(f"{path} is a link that leads nowhere")
    if not path.is_dir() or is_leaf(path):
        yield path
        return
    resolved = path.resolve()
    if resolved in ancestors:  # a link back up the tree would never end
        return
    for entry in sorted(path.iterdir()):
        if not entry.name.startswith(".") and entry.name != "lost+found":
            yield from _files_under(entry, is_leaf, (*ancestors, resolved))
