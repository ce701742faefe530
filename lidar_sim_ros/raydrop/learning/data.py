"""What a run trains on, and what it holds out."""

import hashlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.io.recording.hole_causes import find_ego_mask
from lidar_sim_ros.io.recording.range_images import RangeImages, read_range_images
from lidar_sim_ros.raydrop.learning.batches import TILT
from lidar_sim_ros.raydrop.learning.mask_scores import ScoredScans, by_drive
from lidar_sim_ros.raydrop.learning.views import Views
from lidar_sim_ros.raydrop.model import Domain
from lidar_sim_ros.raydrop.range_image import COLUMNS

MOST_HELD_OUT = 100  # scans that are scored at a checkpoint


class TrainingData(NamedTuple):
    real: list[RangeImages]  # one entry for each sensor
    simulated: list[RangeImages]

    @staticmethod
    def read(real: list[Path], simulated: Path | None = None, topic: str = "") -> "TrainingData":
        """Read recordings. `topic` is the bags' cloud topic, if they have several."""
        return TrainingData(
            real=[images for path in real for images in read_range_images(path, topic, columns=COLUMNS)],
            simulated=read_range_images(simulated, columns=COLUMNS) if simulated else [],
        )

    def digest(self) -> str:
        hashed = hashlib.sha256()
        for images in self.real + self.simulated:
            hashed.update(np.ascontiguousarray(images.range).data)
        return hashed.hexdigest()[:16]


def domain_of(views: Views) -> Domain:
    main = views.main_sensor.with_columns(COLUMNS)
    elevations = np.concatenate([images.elevation for images in views.sensors])
    return Domain(
        elevation=main.elevation,
        ego_mask=find_ego_mask(main),
        nearest=min(float(x.range.min(where=x.range > 0, initial=np.inf)) for x in views.sensors),
        farthest=max(float(images.range.max()) for images in views.sensors),
        view=(float(elevations.min()) - TILT, float(elevations.max()) + TILT),
    )


def split(sensors: list[RangeImages], hold_out: str) -> tuple[list[RangeImages], list[ScoredScans]]:
    """The training scans, and the held-out ones drive by drive.

    Whole drives or places are held out, since neighbouring frames are nearly alike.
    """
    scans = sum(map(len, sensors))
    if scans < 2:
        raise InputError("training needs at least two scans, one of them to hold out")
    sizes = Counter(name for images in sensors for name in images.drive.tolist())
    known = {*sizes, *(name for images in sensors for name in images.place.tolist())}
    names = [name.strip().removesuffix(".npz") for name in hold_out.split(",") if name.strip()]
    for name in names:
        if name not in known:
            raise unknown("drive to hold out", name, sorted(known))
    if not names:  # the smallest drives that together are at most a tenth of the scans and of the drives
        by_size = sorted(sizes, key=lambda name: sizes[name])[: max(len(sizes) // 10, 1)]
        totals = np.cumsum([sizes[name] for name in by_size])
        names = [name for name, total in zip(by_size, totals, strict=True) if total <= scans / 10]
    held = [np.isin(images.drive, names) | np.isin(images.place, names) for images in sensors]
    if not any(chosen.any() for chosen in held):  # a few long drives: take the end of the longest sensor's
        longest = max(held, key=len)
        longest[-max(1, len(longest) // 10) :] = True
    if all(chosen.all() for chosen in held):
        raise InputError("training needs at least one drive besides those held out")

    pairs = list(zip(sensors, held, strict=True))
    drives = by_drive([images.select(chosen) for images, chosen in pairs])
    most = max(MOST_HELD_OUT // len(drives), 1)
    held_out = [ScoredScans(drive.evenly_spaced(most), drops_only=True) for drive in drives]
    if not all(scans.where.any() for scans in held_out):
        raise InputError("a held-out drive has almost no returns: name others with --hold-out")
    return [images.select(~chosen) for images, chosen in pairs if not chosen.all()], held_out
