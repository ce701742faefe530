"""A copy of a recording in which the scans are changed and all else is kept."""

import logging
import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.inputs import as_input, refuse_input
from lidar_sim_ros.io.bags.folder import staged_bag
from lidar_sim_ros.io.bags.scan_topics import choose_topics, other_file
from lidar_sim_ros.io.clouds.external import ChangedCloud
from lidar_sim_ros.io.clouds.point_labels import PointLabels, labels_beside, write_labels
from lidar_sim_ros.io.clouds.reading import CLOUD_SUFFIXES, read_stored
from lidar_sim_ros.io.clouds.stored_cloud import NotACloudError
from lidar_sim_ros.io.recording.entries import (
    BAG_SUFFIXES,
    entries_of,
    files_under,
    is_bag,
    is_cloud_file,
    no_clouds,
)
from lidar_sim_ros.io.staging import check_file_target, staged, staged_in

_log = logging.getLogger(__name__)
# From a stream's name, a cloud's records, and the intensity scale if its format tells one
Change = Callable[[str, Array, float | None], ChangedCloud]
Progress = Callable[[int, int], object]  # gets the messages or files that are done, and how many there are
MOST_NAMED = 5


class Rewriter:
    """`topics` chooses a bag's clouds, and `columns` is the length of a .bin's rows; unset, the data do."""

    def __init__(self, change: Change, progress: Progress, *, topics: Collection[str], columns: int) -> None:
        self._change = change
        self._progress = progress
        self._topics = topics
        self._columns = columns

    def rewrite(self, source: Path, target: Path, *, overwrite: bool) -> None:
        """Write `target`, which is of the same kind as `source`, whole or not at all."""
        entries = entries_of(source)
        _check_pair(as_input(source), target, entries)
        if self._topics and not any(map(is_bag, entries)):
            raise InputError(f"--topic would have no effect: {source} holds no bag")
        if is_bag(source):
            with (staged_bag if source.is_dir() else staged)(target, overwrite=overwrite) as temporary:
                self._bag(source, temporary, self._progress)
        elif source.is_dir():
            for entry in map(as_input, entries):
                if entry.is_file():
                    check_file_target(target / entry.relative_to(source), overwrite=overwrite)
            _refuse_leftovers(source, entries, target)
            with staged_in(target, overwrite=overwrite) as temporary:
                self._tree(source, entries, temporary)
        else:
            with staged(target, overwrite=overwrite) as temporary:
                self._labels_beside(source, self._cloud(source, temporary), temporary)

    def _bag(self, source: Path, target: Path, progress: Progress, *, may_lack_clouds: bool = False) -> bool:
        """Returns whether it had clouds, and so was written."""
        from lidar_sim_ros.io.bags.reading import open_bag  # slow to import

        with open_bag(source) as bag:
            if may_lack_clouds and not bag.cloud_topics:
                return False
            total = bag.count()
            done = iter(range(1, 2**63))
            bag.copy(
                target,
                choose_topics(bag, self._topics),
                lambda topic, records: self._change(topic, records, None).records,
                lambda: progress(next(done), total),
            )
        return True

    def _cloud(self, source: Path, target: Path, folder: Path | None = None) -> ChangedCloud:
        """A cloud that was found in a `folder` must also look like a LiDAR's scan."""
        stored = read_stored(source, self._columns)
        if folder and (kind := other_file(source.relative_to(folder), stored.records)):
            raise NotACloudError(kind)
        try:
            cloud = self._change(str(source.parent), stored.records, stored.intensity_scale)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        stored.save(cloud, target)
        return cloud

    def _tree(self, root: Path, entries: list[Path], target: Path) -> None:
        def place(file: Path) -> Path:
            path = target / file.relative_to(root)
            path.parent.mkdir(parents=True, exist_ok=True)
            return path

        labels = PointLabels(entries)
        written: set[Path] = set()
        passed_over = []
        recordings = [entry for entry in entries if is_bag(entry) or is_cloud_file(entry)]
        for done, entry in enumerate(recordings):
            self._progress(done, len(entries))
            if is_bag(entry):
                if self._bag(entry, place(entry), lambda *_: None, may_lack_clouds=True):
                    written.add(entry)
                continue
            try:
                cloud = self._cloud(entry, place(entry), root)
            except NotACloudError:
                passed_over.append(str(entry.relative_to(root)))
                continue
            written.add(entry)
            own_labels = labels.of(entry, len(cloud.kept))
            for file in own_labels:
                write_labels(file, cloud, place(file))
            written.update(own_labels)
            if not own_labels:
                self._labels_beside(entry, cloud, place(entry))
        if not written:
            raise no_clouds(root)

        rest = [entry for entry in entries if entry not in written]
        for done, entry in enumerate(rest, start=len(written) + 1):
            for file in files_under(entry):
                shutil.copyfile(file, place(file))
            self._progress(done, len(entries))
        self._progress(len(entries), len(entries))
        if passed_over:
            more = f" and {len(passed_over) - MOST_NAMED:,} more" * (len(passed_over) > MOST_NAMED)
            _log.info("no LiDAR's scans, and so unchanged: %s%s", ", ".join(passed_over[:MOST_NAMED]), more)
        if rest:
            _log.info("%d other file%s copied unchanged", len(rest), " is" if len(rest) == 1 else "s are")

    def _labels_beside(self, source: Path, cloud: ChangedCloud, target: Path) -> None:
        """Labels that lie outside the input no longer fit, so the output gets its own."""
        for file in labels_beside(source, len(cloud.kept)):
            write_labels(file, cloud, target.with_suffix(".label"))


def _refuse_leftovers(source: Path, entries: list[Path], target: Path) -> None:
    """Scans of an earlier run that this one does not replace would pass for its own."""
    written = {target / entry.relative_to(source) for entry in entries if is_cloud_file(entry)}
    for folder, suffix in sorted({(file.parent, file.suffix) for file in written}):
        if stale := sorted(set(folder.glob(f"[!.]*{suffix}")) - written):
            raise InputError(f"{stale[0]} is from another run, and would be mixed into this one: move it")


def _check_pair(source: Path, target: Path, entries: list[Path]) -> None:
    refuse_input(target)
    if not source.is_dir():
        if not (is_bag(source) or source.suffix.lower() in CLOUD_SUFFIXES):
            raise no_clouds(source)
        if target.suffix.lower() != source.suffix.lower():
            raise InputError(f"a cloud keeps its format: name the output *{source.suffix}")
        return
    if target.suffix.lower() in CLOUD_SUFFIXES + BAG_SUFFIXES:
        raise InputError(f"a folder gives a folder: name the output without {target.suffix}")
    if target.exists() and not target.is_dir():
        raise InputError(f"{target} exists and is not a folder: choose another name")
    folders = {source, *(entry.parent for entry in entries if entry != source)}  # some may be links
    if any(target.resolve().is_relative_to(folder.resolve()) for folder in folders):
        raise InputError(f"{target} lies inside the input: choose another place")
