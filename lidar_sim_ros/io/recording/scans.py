"""A recording's scans as bare points, for those who learn from them."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.bags.scan_topics import choose_topics, other_file
from lidar_sim_ros.io.clouds import fields
from lidar_sim_ros.io.clouds.external import check_sensor_frame
from lidar_sim_ros.io.clouds.reading import read_stored
from lidar_sim_ros.io.clouds.stored_cloud import NotACloudError


class Cloud(NamedTuple):
    xyz: Array  # n x 3, the returns in the file's order
    ring: Array | None  # any numbers that tell the beams apart


def read_cloud(path: Path) -> Cloud:
    return _from_records(read_stored(path).records, path)


def read_scan_in(folder: Path, path: Path) -> Cloud | None:
    """A cloud file that was found in a folder; None if it is a mesh, a map or a radar's."""
    try:
        records = read_stored(path).records
    except NotACloudError:
        return None
    return None if other_file(path.relative_to(folder), records) else _from_records(records, path)


def read_bag(path: Path, topic: str, most: int) -> Iterator[Cloud]:
    """The clouds of a topic, evenly thinned to `most`. `topic` may be empty if the bag has one LiDAR."""
    from lidar_sim_ros.io.bags.reading import open_bag  # slow to import

    with open_bag(path) as bag:
        name, *more = choose_topics(bag, [topic] if topic else [])
        if more:
            raise InputError(f"{path} has several clouds: pass --topic with {', '.join([name, *more])}")
        for cloud in bag.clouds(name, step=-(-bag.count(name) // most)):
            yield _from_records(cloud.records, path)


def _from_records(records: Array, path: Path) -> Cloud:
    try:
        xyz = np.stack([records[axis].ravel() for axis in fields.coordinates(records)], axis=1)
        check_sensor_frame(*xyz.T)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    ring = next((records[name] for name in fields.find(records, fields.RING)), None)
    if ring is None and len(records) > 1:  # organised: the shorter side counts the beams
        ring = np.indices(records.shape)[int(np.argmin(records.shape))]
    returned = np.isfinite(xyz).all(axis=1) & xyz.any(axis=1)
    return Cloud(
        xyz[returned].astype(np.float32), None if ring is None else ring.ravel()[returned].astype(int)
    )
