"""The names of a data set's files. Any other file in its folder is the user's.

Workers write exactly what this module lists, and `--overwrite` removes exactly that.
"""

import enum
from collections.abc import Collection, Iterator
from pathlib import Path

# In the data set's folder
MANIFEST = "manifest.json"
CONTACT_SHEET = "contact_sheet.png"
# In each sequence's folder
RAYS = "rays.npz"
POSES = "poses.txt"
CALIBRATION = "calib.txt"
TIMES = "times.txt"  # it has a line for each frame, and so tells how many there are
SETTINGS = "settings.yaml"  # it tells our sequences from KITTI's own, which have none

PREVIEW_EVERY = 50  # frames


class FrameFile(enum.Enum):
    """A file that a frame may have. The value is its path in the sequence's folder."""

    POINTS = "velodyne/{index}.bin"
    LABELS = "labels/{index}.label"
    BOXES = "label_2/{index}.txt"
    BOX_CALIBRATION = "calib/{index}.txt"
    RANGE_IMAGES = "range_images/{index}.npz"
    PREVIEW = "previews/{index}.png"

    def path(self, folder: Path, index: int) -> Path:
        """This file of frame `index`, in a sequence's `folder`."""
        return folder / self.value.format(index=f"{index:06}")

    def existing(self, folder: Path) -> list[Path]:
        """This file of each frame that has it in a sequence's `folder`, in order."""
        return sorted(folder.glob(self.value.format(index="[0-9]" * 6)))


# What the setting `outputs` chooses among.
OUTPUTS = {
    "semantic_kitti": (FrameFile.POINTS, FrameFile.LABELS),
    "boxes": (FrameFile.POINTS, FrameFile.BOXES, FrameFile.BOX_CALIBRATION),
    "range_images": (FrameFile.RANGE_IMAGES,),
}


def frame_files(index: int, outputs: Collection[str]) -> list[FrameFile]:
    """The files of a sequence's frame `index`, for some keys of OUTPUTS."""
    files = list(dict.fromkeys(file for output in outputs for file in OUTPUTS[output]))
    if index % PREVIEW_EVERY == 0:
        files.append(FrameFile.PREVIEW)
    return files


def sequence_files(root: Path, number: int, frames: int, outputs: Collection[str]) -> Iterator[Path]:
    """All files that a sequence may have.

    Those that tell what it holds come last, so that a removal that was killed can be resumed.

    Args:
        root: The data set's folder.
        number: The sequence's number.
        frames: How many frames it has.
        outputs: Keys of OUTPUTS.
    """
    folder = sequence_folder(root, number)
    for index in range(frames):
        for file in frame_files(index, outputs):
            yield file.path(folder, index)
    if "range_images" in outputs:
        yield folder / RAYS
    yield poses_file(root, number)
    for name in (POSES, CALIBRATION, TIMES, SETTINGS):
        yield folder / name


def sequence_folder(root: Path, number: int) -> Path:
    return root / "sequences" / f"{number:02}"


def poses_file(root: Path, number: int) -> Path:
    """The copy of a sequence's poses, where KITTI's odometry set has them."""
    return root / "poses" / f"{number:02}.txt"


def sequence_numbers(root: Path) -> list[int]:
    """The numbers of the sequences that a data set wrote into `root`, in order."""
    names = (file.parent.name for file in root.glob(f"sequences/*/{SETTINGS}"))
    return sorted(int(name) for name in names if name.isdecimal() and name == f"{int(name):02}")


def frames_in(root: Path, number: int) -> int:
    """How many frames a sequence has; 0 unless it is whole."""
    folder = sequence_folder(root, number)
    is_whole = (folder / SETTINGS).is_file() and (folder / TIMES).is_file()
    return (folder / TIMES).read_text().count("\n") if is_whole else 0
