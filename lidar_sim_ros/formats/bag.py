"""Sweeps as a rosbag2 folder, written without ROS."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Final

import numpy as np
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.formats.cloud_messages import CLOUD_TYPE, cloud_arguments, point_fields
from lidar_sim_ros.formats.marker_scene import scene_markers
from lidar_sim_ros.formats.markers import write_markers
from lidar_sim_ros.formats.point_types import OutputSettings
from lidar_sim_ros.formats.sweep import Sweep
from lidar_sim_ros.poses import quaternion_xyzw
from lidar_sim_ros.scene.scene import Scene

VERSION: Final = 8  # the newest whose metadata Humble can parse
LINGER_NS = 3 * 10**8  # the player quits at its last message, so that must not be a large cloud
STORE = get_typestore(Stores.ROS2_JAZZY)
_TF, _MARKERS = "tf2_msgs/msg/TFMessage", "visualization_msgs/msg/MarkerArray"


def write_bag(
    path: Path,
    sweeps: Iterable[Sweep],
    layout: OutputSettings,
    scene: Scene,
    world_frame: str,
    sensor_frame: str,
) -> None:
    """The clouds on /points, the sensor's true pose on /tf, and the scene on /scene."""
    with Writer(path, version=VERSION) as bag:

        def connect(topic: str, kind: str, durability: QosDurability = QosDurability.VOLATILE) -> Any:
            never = QosTime(0, 0)
            qos = Qos(
                QosHistory.KEEP_LAST,
                20,
                QosReliability.RELIABLE,
                durability,
                never,
                never,
                QosLiveliness.AUTOMATIC,
                never,
                False,
            )
            return bag.add_connection(topic, kind, typestore=STORE, offered_qos_profiles=[qos])

        points, tf = connect("/points", CLOUD_TYPE), connect("/tf", _TF)
        markers = connect("/scene", _MARKERS, QosDurability.TRANSIENT_LOCAL)
        frames, sweep = (world_frame, sensor_frame), None
        for sweep in sweeps:
            if sweep.scan.frame == 0:
                bag.write(markers, sweep.start_ns, write_markers(list(scene_markers(scene, world_frame))))
            bag.write(tf, sweep.start_ns, _transform(sweep.start_ns, sweep.start_pose, *frames))
            bag.write(
                points, sweep.end_ns + 1, _cloud(sweep, layout, sensor_frame)
            )  # after the pose at its end
        if sweep:
            bag.write(tf, sweep.end_ns + LINGER_NS, _transform(sweep.end_ns, sweep.end_pose, *frames))


def _make(kind: str, *values: Any, **named: Any) -> Any:
    return STORE.types[kind.replace("/", "/msg/")](*values, **named)


def _header(nanoseconds: int, frame: str) -> Any:
    return _make("std_msgs/Header", _make("builtin_interfaces/Time", *divmod(nanoseconds, 10**9)), frame)


def _transform(nanoseconds: int, pose: Array, parent: str, child: str) -> memoryview:
    parts = (
        _make("geometry_msgs/Vector3", *pose[:3, 3]),
        _make("geometry_msgs/Quaternion", *quaternion_xyzw(pose)),
    )
    edge = _make(
        "geometry_msgs/TransformStamped",
        _header(nanoseconds, parent),
        child,
        _make("geometry_msgs/Transform", *parts),
    )
    return STORE.serialize_cdr(_make("tf2_msgs/TFMessage", [edge]), _TF)


def _cloud(sweep: Sweep, layout: OutputSettings, frame: str) -> memoryview:
    points = layout.pack(sweep.scan)
    message = _make(
        "sensor_msgs/PointCloud2",
        header=_header(sweep.start_ns, frame),
        fields=[_make("sensor_msgs/PointField", **field) for field in point_fields(points.dtype)],
        data=points.view(np.uint8),
        **cloud_arguments(points, dense=layout.dense),
    )
    return STORE.serialize_cdr(message, CLOUD_TYPE)
