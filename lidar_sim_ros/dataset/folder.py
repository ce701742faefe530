"""A data set's folder. A sequence appears in it by one rename, so whole or not at all."""

import fcntl
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lidar_sim_ros.dataset.manifest import FORMAT, differences
from lidar_sim_ros.dataset.pictures import write_contact_sheet
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.text_files import read_text

MANIFEST, SHEET, SCRATCH, LOCK = "manifest.json", "contact_sheet.png", ".partial", ".lock"


class Folder:
    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self.path, self.scratch, self._manifest = path, path / SCRATCH, manifest

    def sequence(self, number: int) -> Path:
        return self.path / "sequences" / f"{number:02}"

    def frames_in(self, number: int) -> int:
        times = self.sequence(number) / "times.txt"
        return times.read_text().count("\n") if times.is_file() else 0

    def publish(self, number: int, written: Path) -> None:
        target = self.sequence(number)
        for parent in (target.parent, self.path / "poses"):
            parent.mkdir(exist_ok=True)
        self._replace(self.path / "poses" / f"{target.name}.txt", (written / "poses.txt").read_text())
        if target.exists():  # shorter, from a run of fewer frames: what users added to it moves over
            for own in (path for path in target.iterdir() if not (written / path.name).exists()):
                (shutil.copytree if own.is_dir() else shutil.copy2)(own, written / own.name)
            target.rename(written.with_name("old"))
        written.rename(target)
        shutil.rmtree(written.parent)

    def finish(self) -> int:
        """Returns how many frames the folder holds."""
        numbers = sorted(
            int(path.name) for path in (self.path / "sequences").iterdir() if path.name.isdigit()
        )
        previews = [path for n in numbers for path in sorted((self.sequence(n) / "previews").glob("*.png"))]
        if previews:
            write_contact_sheet(self.scratch / SHEET, previews)
            (self.scratch / SHEET).replace(self.path / SHEET)
        frames = sum(map(self.frames_in, numbers))
        self._record(frames=frames, complete=True)
        return frames

    def _record(self, **state: Any) -> None:
        self._replace(self.path / MANIFEST, json.dumps(self._manifest | state, indent=2) + "\n")

    def _replace(self, target: Path, text: str) -> None:
        (self.scratch / target.name).write_text(text)
        (self.scratch / target.name).replace(target)

    def _refuse_other(self, overwrite: bool) -> None:
        file = self.path / MANIFEST
        if not file.exists():
            if {path.name for path in self.path.glob("[!.]*")} - {"lost+found"}:
                raise InputError(f"{self.path} holds files but no data set: choose an empty or a new folder")
            return
        try:
            old = json.loads(read_text(file))
            if old["format"] != FORMAT:
                raise ValueError(f"its format is {old['format']!r}, and this release reads {FORMAT!r}")
            changed = differences(old, json.loads(json.dumps(self._manifest)))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{file} is not a data set's manifest: {error}") from None
        if changed and not overwrite:
            raise InputError(
                f"{self.path} was made with other settings ({'; '.join(changed)}): "
                "choose another folder, or pass --overwrite"
            )


@contextmanager
def opened(path: Path, manifest: dict[str, Any], *, overwrite: bool) -> Iterator[Folder]:
    """Only one run at a time can have a folder open."""
    folder = Folder(path.resolve(), manifest)
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} exists and is not a folder")
    folder._refuse_other(overwrite)
    path.mkdir(parents=True, exist_ok=True)
    with (path / LOCK).open("w") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise InputError(f"another run is writing to {path}") from None
        folder._refuse_other(overwrite)
        shutil.rmtree(folder.scratch, ignore_errors=True)
        folder.scratch.mkdir(exist_ok=True)
        try:
            for name in ("sequences", "poses", SHEET) if overwrite else ():
                if (path / name).exists():
                    (path / name).replace(folder.scratch / f"old_{name}")
            folder._record(complete=False)
            yield folder
        finally:
            shutil.rmtree(folder.scratch, ignore_errors=True)
