"""Reads other people's clouds: KITTI and nuScenes .bin, .pcd, and PointCloud2 topics in bags."""

import zipfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.errors import InputError, unknown
from lidar_sim_ros.formats.cloud_messages import CLOUD_TYPE, records_of
from lidar_sim_ros.formats.stored_clouds import read_stored

RING_FIELDS = "ring", "channel", "laser_id"


class Cloud(NamedTuple):
    xyz: Array  # n x 3, the returns in the file's order
    ring: Array | None  # any numbers that tell the beams apart


def read_array(path: Path, name: str) -> Array:
    """One array of a .npz file."""
    try:
        with np.load(path) as arrays:
            return arrays[name]
    except KeyError:
        raise InputError(f"{path} has no array named {name!r}") from None
    except (OSError, EOFError, ValueError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def read_cloud(path: Path) -> Cloud:
    return _from_records(read_stored(path).records)


def cloud_topics(bag: Path, kinds: Mapping[str, str | None], wanted: Collection[str]) -> list[str]:
    """The `wanted` cloud topics of a bag, or all of them. `kinds` gives every topic's message type."""
    clouds = [topic for topic, kind in kinds.items() if kind == CLOUD_TYPE]
    if not clouds:
        raise InputError(
            f"{bag} has no PointCloud2 topic. If it holds raw packets, play it through the sensor's driver "
            "(for Velodyne, velodyne_pointcloud's transform node) and record the clouds"
        )
    by_name = {topic.lstrip("/"): topic for topic in clouds}
    for name in wanted:
        if name.lstrip("/") not in by_name:
            raise unknown("cloud topic", name, clouds)
    return [by_name[name.lstrip("/")] for name in wanted] or clouds


def is_bag(path: Path) -> bool:
    return (
        (path / "metadata.yaml").is_file()
        if path.is_dir()
        else path.suffix.lower() in (".db3", ".mcap", ".bag")
    )


def read_bag(path: Path, topic: str, most: int) -> Iterator[Cloud]:
    """The clouds of a topic, evenly thinned to `most`. `topic` may be empty if the bag has just one."""
    from rosbags.highlevel import AnyReader, AnyReaderError  # slow to import
    from rosbags.rosbag2 import ReaderError
    from rosbags.typesys import Stores, get_typestore

    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_JAZZY)) as bag:
            topics = bag.topics
            name, *more = cloud_topics(
                path, {n: t.msgtype for n, t in topics.items()}, [topic] if topic else []
            )
            if more:
                raise InputError(f"{path} has several clouds: pass --topic with {', '.join([name, *more])}")
            step = max(1, -(-topics[name].msgcount // most))
            for index, (connection, _, raw) in enumerate(bag.messages(topics[name].connections)):
                if index % step == 0:
                    yield _from_records(records_of(bag.deserialize(raw, connection.msgtype)))
    except (AnyReaderError, ReaderError) as error:
        raise InputError(f"cannot read the bag {path}: {error}") from error


def _from_records(records: Array) -> Cloud:
    names = records.dtype.names or ()
    if not {"x", "y", "z"} <= set(names):
        raise InputError(f"a cloud needs the fields x, y and z, but has {', '.join(names)}")
    ring = next((records[name] for name in RING_FIELDS if name in names), None)
    if ring is None and len(records) > 1:  # organised: the shorter side counts the beams
        ring = np.indices(records.shape)[int(np.argmin(records.shape))]
    xyz = np.stack([records[axis].ravel() for axis in "xyz"], axis=1).astype(np.float32)
    returned = np.isfinite(xyz).all(axis=1) & xyz.any(axis=1)
    return Cloud(xyz[returned], None if ring is None else ring.ravel()[returned].astype(np.int64))
