"""What a recording consists of: bags, cloud files and other files."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.bags.folder import is_bag_folder
from lidar_sim_ros.io.clouds.reading import CLOUD_SUFFIXES

BAG_SUFFIXES = ".db3", ".mcap", ".bag"
RECORDINGS = f"a rosbag2 folder, a {', '.join(BAG_SUFFIXES + CLOUD_SUFFIXES)} file, or a folder of them"
# Folders of SemanticKITTI, nuScenes and the detectors' tool boxes whose .bin files are no scans
_OTHER_BINS = re.compile(r"voxels|lidarseg|labels?|\w+_mask|\w*gt_database\w*")
_PACKETS = ".pcap", ".pcapng", ".lvx", ".lvx2", ".osf"


def is_bag(path: Path) -> bool:
    return is_bag_folder(path) if path.is_dir() else path.suffix.lower() in BAG_SUFFIXES


def is_cloud_file(path: Path) -> bool:
    suffix = path.suffix.lower()
    is_other = suffix == ".bin" and (
        bool(_OTHER_BINS.fullmatch(path.parent.name)) or path.parent.parent.name == "lidarseg"
    )
    return suffix in CLOUD_SUFFIXES and not is_other


def entries_of(path: Path) -> list[Path]:
    """The bag folders and the files at or under `path`, sorted by name."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    return list(files_under(path, is_whole=is_bag_folder))


def files_under(
    path: Path, is_whole: Callable[[Path], bool] = lambda _: False, above: tuple[Path, ...] = ()
) -> Iterator[Path]:
    """Links are followed, and hidden entries passed over. A folder that `is_whole` counts as a file."""
    if not path.exists():
        raise InputError(f"{path} is a link that leads nowhere")
    if not path.is_dir() or is_whole(path):
        yield path
    elif (real := path.resolve()) not in above:  # a link back to a folder above adds nothing
        for entry in sorted(path.iterdir()):
            if not entry.name.startswith(".") and entry.name != "lost+found":
                yield from files_under(entry, is_whole, (*above, real))


def no_clouds(path: Path) -> InputError:
    if path.suffix.lower() in _PACKETS:
        return InputError(
            f"{path} holds raw packets: play it through the sensor's driver and record the clouds"
        )
    return InputError(f"{path} holds no scans: give {RECORDINGS}")
