"""What a view must know of a bag. Like `launching`, it imports ROS but none of our dependencies."""

import contextlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import rosbag2_py
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import LaserScan, PointCloud2
from sensor_msgs_py.point_cloud2 import read_points
from tf2_msgs.msg import TFMessage

from lidar_sim_ros.nodes.rviz_view import ShownSensor

CLOUD = "sensor_msgs/msg/PointCloud2"
SCAN = "sensor_msgs/msg/LaserScan"
OF_ANOTHER_CLOUD = "points2", "points_ideal", "points_attenuated", "classes"  # the last parts of topics
TF_MESSAGES = 200  # in which each moving frame has appeared
BRIGHT = 99  # the percentile of the first cloud's brightness at which the colour scale ends


class BagContents(NamedTuple):
    sensors: list[ShownSensor]
    robots: list[str]  # their namespaces
    fixed_frame: str  # the root of the first sensor's TF tree
    has_clock: bool
    namespace: str  # of the launch that was recorded


def read_contents(bag: Path) -> BagContents:
    """Raises RuntimeError if it is no bag, or has nothing to show."""
    if not bag.exists():
        raise RuntimeError(f"bag: {bag} does not exist")
    kinds = {topic.name: topic.type for topic in _open(bag).get_all_topics_and_types()}
    clouds = [name for name, kind in kinds.items() if kind == CLOUD]
    clouds = [name for name in clouds if PurePosixPath(name).name not in OF_ANOTHER_CLOUD] or clouds
    scans = {name: scan for name in kinds if kinds[name] == SCAN for scan in _first(bag, name, LaserScan, 1)}
    sensors = [
        _of_cloud(name, cloud, scans, kinds)
        for name in sorted(clouds)
        for cloud in _first(bag, name, PointCloud2, 1)
    ]
    sensors += [
        ShownSensor(_namespace(name), scan.header.frame_id, "", name, max_range=scan.range_max)
        for name, scan in scans.items()
        if name not in {sensor.scan for sensor in sensors}
    ]
    if not sensors:
        raise RuntimeError(f"bag: {bag} {_why_empty(set(kinds.values()))}")
    robots = [_namespace(name) for name in sorted(kinds) if name.endswith("/contacts")]
    namespace = next((_namespace(name) for name in kinds if name.endswith("/robot_markers")), "")
    sensors = [sensor._replace(is_live=False) for sensor in sensors]
    return BagContents(sensors, robots, _root(bag, sensors[0].frame), "/clock" in kinds, namespace.strip("/"))


def _why_empty(kinds: set[str]) -> str:
    if kinds and not any("/msg/" in kind for kind in kinds):
        return "is a ROS 1 bag, which ROS 2 cannot play: convert it with rosbags-convert"
    if not kinds or kinds & {CLOUD, SCAN}:
        return "has no cloud or scan that can be read: it is empty or damaged"
    return "holds no PointCloud2 and no LaserScan"


def _of_cloud(
    topic: str, cloud: PointCloud2, scans: dict[str, LaserScan], kinds: dict[str, str]
) -> ShownSensor:
    frame = cloud.header.frame_id
    shown = ShownSensor(_namespace(topic), frame, topic, "")
    shown = shown._replace(has_images=str(PurePosixPath(topic).with_name("range_image")) in kinds)
    for name, scan in scans.items():
        if scan.header.frame_id == frame:
            is_planar = cloud.width * cloud.height <= len(scan.ranges)
            shown = shown._replace(scan=name, is_planar=is_planar, max_range=scan.range_max)
    fields = [field.name for field in cloud.fields]
    channel = next((name for name in ("reflectivity", "intensity") if name in fields), "z")
    values = read_points(cloud)[channel]
    values = values[np.isfinite(values) & (values > 0)]
    brightest = float(np.percentile(values, BRIGHT)) if len(values) else shown.brightest
    return shown._replace(channel=channel, brightest=brightest)


def _root(bag: Path, frame: str) -> str:
    parents = {
        edge.child_frame_id.lstrip("/"): edge.header.frame_id.lstrip("/")
        for topic in ("/tf", "/tf_static")
        for message in _first(bag, topic, TFMessage, TF_MESSAGES)
        for edge in message.transforms
    }
    frame = frame.lstrip("/")
    while frame in parents:
        frame = parents.pop(frame)  # popped, so that a loop ends
    return frame


def _namespace(topic: str) -> str:
    return str(PurePosixPath(topic).parent).rstrip("/")


def _open(bag: Path) -> Any:
    compression = ""
    if (bag / "metadata.yaml").is_file():
        with contextlib.suppress(RuntimeError):  # the reader names the cause
            compression = rosbag2_py.Info().read_metadata(str(bag), "").compression_format
    reader = rosbag2_py.SequentialCompressionReader() if compression else rosbag2_py.SequentialReader()
    try:
        reader.open(rosbag2_py.StorageOptions(uri=str(bag)), rosbag2_py.ConverterOptions("", ""))
    except RuntimeError as error:
        raise RuntimeError(f"bag: {bag} is not a ROS 2 bag that can be read: {error}") from error
    return reader


def _first(bag: Path, topic: str, kind: type, count: int) -> Iterator[Any]:
    reader = _open(bag)
    if topic not in {each.name for each in reader.get_all_topics_and_types()}:
        return
    reader.set_filter(rosbag2_py.StorageFilter(topics=[topic]))
    for _ in range(count):
        if reader.has_next():
            _, raw, _ = reader.read_next()
            yield deserialize_message(raw, kind)
