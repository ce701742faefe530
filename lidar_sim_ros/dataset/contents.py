"""Which files of a data set's folder are the data set's. All others are the user's."""

from collections.abc import Collection, Iterator
from pathlib import Path

MANIFEST = "manifest.json"
SHEET = "contact_sheet.png"
TIMES = "times.txt"  # a sequence's; it has a line for each frame
SETTINGS = "settings.yaml"  # a sequence's; KITTI's own have none
PREVIEW_EVERY = 50  # frames
_FOR_EACH_FRAME = {
    "semantic_kitti": ("velodyne/{:06}.bin", "labels/{:06}.label"),
    "boxes": ("velodyne/{:06}.bin", "label_2/{:06}.txt", "calib/{:06}.txt"),
    "range_images": ("range_images/{:06}.npz",),
}


def sequence_folder(root: Path, number: int) -> Path:
    return root / "sequences" / f"{number:02}"


def poses_file(root: Path, number: int) -> Path:
    return root / "poses" / f"{number:02}.txt"


def sequence_numbers(root: Path) -> list[int]:
    """Of the sequences that a data set wrote."""
    names = (file.parent.name for file in root.glob(f"sequences/*/{SETTINGS}"))
    return sorted(int(name) for name in names if name.isdecimal() and name == f"{int(name):02}")


def frames_in(root: Path, number: int) -> int:
    folder = sequence_folder(root, number)
    is_whole = (folder / SETTINGS).is_file() and (folder / TIMES).is_file()
    return (folder / TIMES).read_text().count("\n") if is_whole else 0


def sequence_files(root: Path, number: int, frames: int, outputs: Collection[str]) -> Iterator[Path]:
    """The files of a sequence of this many frames. Those that tell what it holds come last."""
    folder = sequence_folder(root, number)
    for pattern in {pattern for output in outputs for pattern in _FOR_EACH_FRAME[output]}:
        yield from (folder / pattern.format(index) for index in range(frames))
    yield from (folder / f"previews/{index:06}.png" for index in range(0, frames, PREVIEW_EVERY))
    if "range_images" in outputs:
        yield folder / "rays.npz"
    yield poses_file(root, number)
    yield from (folder / name for name in ("poses.txt", "calib.txt", TIMES, SETTINGS))
