"""Reads other people's clouds: KITTI and nuScenes .bin, .pcd, and PointCloud2 topics in bags."""

import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.errors import InputError, unknown
from lidar_sim_ros.formats.points import DATATYPES

RING_FIELDS = "ring", "channel", "laser_id"
_CLOUD = "sensor_msgs/msg/PointCloud2"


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
    try:
        return _from_records(_read_pcd(path) if path.suffix.lower() == ".pcd" else _read_bin(path))
    except (OSError, ValueError, RuntimeError, struct.error) as error:
        raise InputError(f"cannot read {path}: {str(error).splitlines()[0]}") from error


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
            topics = {name: info for name, info in bag.topics.items() if info.msgtype == _CLOUD}
            if not topics:
                raise InputError(
                    f"{path} has no PointCloud2 topic; decode raw packets with the sensor's driver first"
                )
            if not topic and len(topics) > 1:
                raise InputError(
                    f"{path} has several PointCloud2 topics: pass --topic with one of {', '.join(topics)}"
                )
            name = "/" + topic.lstrip("/") if topic else next(iter(topics))
            if name not in topics:
                raise unknown("topic", name, topics)
            step = max(1, -(-topics[name].msgcount // most))
            for index, (connection, _, raw) in enumerate(bag.messages(topics[name].connections)):
                if index % step == 0:
                    yield _from_records(_message_records(bag.deserialize(raw, connection.msgtype)))
    except (AnyReaderError, ReaderError) as error:
        raise InputError(f"cannot read the bag {path}: {error}") from error


def _message_records(message: Any) -> Array:
    codes, fields = {number: code for code, number in DATATYPES.items()}, message.fields
    try:
        formats = ["<>"[message.is_bigendian] + codes[field.datatype] for field in fields]
        names, offsets = [field.name for field in fields], [field.offset for field in fields]
        layout = np.dtype(
            {"names": names, "formats": formats, "offsets": offsets, "itemsize": message.point_step}
        )
        strides = message.row_step or message.width * message.point_step, message.point_step
        return np.ndarray((message.height, message.width), layout, message.data, strides=strides)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"a cloud's fields do not describe its data: {error}") from error


def _read_pcd(path: Path) -> Array:
    from pypcd4 import PointCloud  # slow to import

    cloud = PointCloud.from_path(path)
    return cloud.pc_data.reshape(max(1, cloud.metadata.height), -1)


def _read_bin(path: Path) -> Array:
    names = ["x", "y", "z", "intensity", "ring"][: 5 if path.name.lower().endswith(".pcd.bin") else 4]
    if path.stat().st_size % (4 * len(names)):
        raise InputError(f"its size does not fit float32 {' '.join(names)}")
    return np.fromfile(path, [(name, "<f4") for name in names])[None]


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
