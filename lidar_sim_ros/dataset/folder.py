"""A data set's folder. A sequence appears in it whole or not at all, and so does a replacing data set."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.text_files import read_text
from lidar_sim_ros.dataset import contents
from lidar_sim_ros.dataset.contents import MANIFEST, SHEET, TIMES
from lidar_sim_ros.dataset.manifest import FORMAT, differences
from lidar_sim_ros.dataset.pictures import write_contact_sheet
from lidar_sim_ros.io.staging import lock_folder, move_into

SCRATCH = ".partial"
# A replacing data set grows inside the old one. Its folder's name tells the next run how far the swap got.
GROWING = ".replacement"
WHOLE = ".replacement-whole"  # the old files are being removed
MOVING = ".replacement-moving"  # the new files are moving in
Manifest = dict[str, Any]


class Folder:
    def __init__(self, path: Path, scratch: Path, manifest: Manifest) -> None:
        self.path = path
        self.scratch = scratch
        self._manifest = manifest

    def frames_in(self, number: int) -> int:
        return contents.frames_in(self.path, number)

    def publish(self, number: int, written: Path) -> None:
        """Move a sequence in. It may extend a shorter one, whose frames it repeats."""
        poses = (written / "poses.txt").read_text()
        move_into(written, contents.sequence_folder(self.path, number), last=[TIMES])
        self._replace(contents.poses_file(self.path, number), poses)
        shutil.rmtree(written.parent)

    def finish(self) -> int:
        """Returns how many frames the folder holds."""
        numbers = contents.sequence_numbers(self.path)
        folders = [contents.sequence_folder(self.path, number) for number in numbers]
        for number, folder in zip(numbers, folders, strict=True):
            poses = (folder / "poses.txt").read_text()
            copy = contents.poses_file(self.path, number)
            if not copy.exists() or copy.stat().st_size < len(poses):  # a run was killed between the two
                self._replace(copy, poses)
        previews = [path for folder in folders for path in sorted(folder.glob(f"previews/{'[0-9]' * 6}.png"))]
        if previews:
            write_contact_sheet(self.scratch / SHEET, previews)
            (self.scratch / SHEET).replace(self.path / SHEET)
        frames = sum(map(self.frames_in, numbers))
        self.record(frames=frames, complete=True)
        return frames

    def record(self, **state: Any) -> None:
        self._replace(self.path / MANIFEST, json.dumps(self._manifest | state, indent=2) + "\n")

    def _replace(self, target: Path, text: str) -> None:
        target.parent.mkdir(exist_ok=True)
        (self.scratch / target.name).write_text(text)
        shutil.move(self.scratch / target.name, target)


@contextmanager
def opened(path: Path, manifest: Manifest, wanted: Mapping[int, int], *, overwrite: bool) -> Iterator[Folder]:
    """The folder to write into, for one run at a time. `wanted` gives each sequence's number of frames.

    With `overwrite`, the old data set stays as it is until the block has finished the new one.
    """
    _stored_manifest(path)  # a folder that is refused gets no lock file
    with lock_folder(path):
        root = path.resolve()
        scratch = root / SCRATCH
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(exist_ok=True)
        try:
            _finish_swap(root, scratch)
            old = _stored_manifest(path)
            if old and not overwrite and (changed := _differences(old, manifest)):
                raise InputError(
                    f"{path} was made with other settings ({'; '.join(changed)}): "
                    "choose another folder, or pass --overwrite"
                )
            replaces = bool(old) and overwrite
            if old:
                _refuse_users_files(root, old, manifest, wanted)
            if not (replaces and _can_resume(root / GROWING, manifest, wanted)):
                shutil.rmtree(root / GROWING, ignore_errors=True)
            folder = Folder(root / GROWING if replaces else root, scratch, manifest)
            folder.record(complete=False)
            yield folder
            if replaces:
                folder.path.rename(root / WHOLE)
                _finish_swap(root, scratch)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _stored_manifest(path: Path) -> Manifest | None:
    """None for a new or an empty folder."""
    file = path / MANIFEST
    if not file.exists():
        if {entry.name for entry in path.glob("[!.]*")} - {"lost+found"}:
            raise InputError(f"{path} holds files but no data set: choose an empty or a new folder")
        return None
    try:
        manifest = json.loads(read_text(file))
        if manifest["format"] != FORMAT:
            raise ValueError(f"its format is {manifest['format']!r}, and this release reads {FORMAT!r}")
        differences(manifest, manifest)  # reads every key
        _outputs(manifest)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{file} is not a data set's manifest: {error}") from None
    return manifest


def _differences(stored: Manifest, manifest: Manifest) -> list[str]:
    return differences(stored, json.loads(json.dumps(manifest)))


def _outputs(manifest: Manifest) -> list[str]:
    return manifest["settings"]["outputs"].split(",")


def _can_resume(growing: Path, manifest: Manifest, wanted: Mapping[int, int]) -> bool:
    stored = _stored_manifest(growing)
    if not stored or _differences(stored, manifest):
        return False
    numbers = contents.sequence_numbers(growing)
    return all(contents.frames_in(growing, number) <= wanted.get(number, 0) for number in numbers)


def _refuse_users_files(root: Path, old: Manifest, new: Manifest, wanted: Mapping[int, int]) -> None:
    """Refuse if the run would write where a file lies that the old data set did not write."""
    ours = set(contents.sequence_numbers(root))
    for number, frames in wanted.items():
        is_alike = number in ours and set(_outputs(new)) <= set(_outputs(old))
        if is_alike or not contents.sequence_folder(root, number).exists():
            continue
        own = set(contents.sequence_files(root, number, frames, _outputs(old))) if number in ours else set()
        for file in contents.sequence_files(root, number, frames, _outputs(new)):
            if file not in own and file.exists():
                raise InputError(
                    f"{file} is no part of the data set, and the new one needs its name: move it"
                )


def _finish_swap(root: Path, scratch: Path) -> None:
    """Put a whole replacement in the old data set's place. Each step may be done again after a kill."""
    if (root / WHOLE).exists():
        if old := _stored_manifest(root):
            Folder(root, scratch, old).record(complete=False)
            _remove_data_set(root, _outputs(old))
        (root / WHOLE).rename(root / MOVING)
    if (root / MOVING).exists():
        move_into(root / MOVING, root, last=[MANIFEST])
        shutil.rmtree(root / MOVING)


def _remove_data_set(root: Path, outputs: list[str]) -> None:
    for number in contents.sequence_numbers(root):
        files = list(contents.sequence_files(root, number, contents.frames_in(root, number), outputs))
        for file in files:
            file.unlink(missing_ok=True)
        for folder in sorted({file.parent for file in files}, reverse=True):
            with suppress(OSError):  # it holds files of the user's
                folder.rmdir()
    (root / SHEET).unlink(missing_ok=True)
