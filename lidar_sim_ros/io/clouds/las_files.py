"""LAS and LAZ clouds."""

from pathlib import Path

import numpy as np

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.clouds import fields
from lidar_sim_ros.io.clouds.external import ChangedCloud
from lidar_sim_ros.io.clouds.stored_cloud import (
    NotACloudError,
    StoredCloud,
    check_count,
)

LAS_INTENSITY_STEP = 256  # of our own files, for each percent of reflectance: LAS fills 16 bits
LAS_NOISE = 7  # a class
_OWN_LAS_DIMENSIONS = {"ring", "label", "instance"}
_LAS_EXTRAS = (*fields.RING, *fields.RANGE, fields.CALIBRATED)


def read_las(path: Path) -> StoredCloud:
    import laspy  # slow to import

    try:
        las = laspy.read(path)
    except laspy.LaspyException as error:
        with path.open("rb") as file:
            is_las = file.read(4) == b"LASF"  # well logs have the same suffix
        raise (InputError if is_las else NotACloudError)(str(error)) from error
    check_count(las.points, las.header.point_count)
    extras = set(las.point_format.extra_dimension_names)
    names = ["x", "y", "z", "intensity", *sorted(n for n in extras if fields.plain(n) in _LAS_EXTRAS)]
    columns = {name: np.asarray(las[name]) for name in names}
    layout = np.dtype([(name, column.dtype) for name, column in columns.items()])
    records = np.asarray(np.rec.fromarrays(list(columns.values()), layout))
    is_own = extras >= _OWN_LAS_DIMENSIONS

    def save(cloud: ChangedCloud, target: Path) -> None:
        las.points = las.points[cloud.kept]
        clutter = cloud.clutter[cloud.kept]
        for name in names if cloud.records.size else ():
            las[name] = cloud.records[name].ravel()
        if clutter.any():
            las.classification = np.where(clutter, LAS_NOISE, las.classification)
        if is_own:
            las["label"] = np.where(clutter, clutter, las["label"])
            las["instance"] = np.where(clutter, -1, las["instance"])
        las.write(target)

    # LAS asks for intensities that fill 16 bits, but many files keep their sensor's 8 or 12.
    fills_16_bits = records["intensity"].max(initial=0) >= 2**15
    scale = 100 * LAS_INTENSITY_STEP if is_own else 2**16 - 1 if fills_16_bits else None
    return StoredCloud(records[None], save, scale)
