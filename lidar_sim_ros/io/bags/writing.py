"""Sweeps and their ground truth as a rosbag2 folder, written without ROS."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Final

from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import Writer

from lidar_sim_ros.io.clouds.sweep import SensorOutput, Sweep
from lidar_sim_ros.io.messages.boxes import box_messages
from lidar_sim_ros.io.messages.ground_truth import GroundTruth
from lidar_sim_ros.io.messages.marker_scene import scene_markers
from lidar_sim_ros.io.messages.markers import MARKERS_TYPE, write_markers
from lidar_sim_ros.io.messages.scans import ScanMessages
from lidar_sim_ros.io.messages.serialization import STORE, Message, Topic
from lidar_sim_ros.io.messages.views import robot_markers

VERSION: Final = 8  # the newest whose metadata Humble can parse
LINGER_NS = 3 * 10**8  # the player quits at its last message, so that must not be a large cloud
SCENE = Topic("scene", MARKERS_TYPE, latched=True)


def write_bag(
    path: Path, sweeps: Iterable[Sweep], outputs: Sequence[SensorOutput], truth: GroundTruth
) -> None:
    """`sweeps` are those of all the sensors in `outputs`, in the order in which they end."""
    connections: dict[Topic, Any] = {}
    with Writer(path, version=VERSION) as bag:
        for topic, stamp_ns, raw in _messages(sweeps, outputs, truth):
            if topic not in connections:
                connections[topic] = bag.add_connection(
                    "/" + topic.name.lstrip("/"),
                    topic.kind,
                    typestore=STORE,
                    offered_qos_profiles=[_qos(topic)],
                )
            bag.write(connections[topic], stamp_ns, raw)


def _messages(
    sweeps: Iterable[Sweep], outputs: Sequence[SensorOutput], truth: GroundTruth
) -> Iterator[Message]:
    sensors = {output.name: (output, ScanMessages(output)) for output in outputs}
    for output, messages in sensors.values():
        messages.check(output.layout)
    origin_ns = truth.times.origin_ns
    markers = scene_markers(truth.scene, truth.frames.world_frame, truth.frames.prefix)
    yield from truth.static()
    yield Message(SCENE, origin_ns, write_markers(list(markers)))
    done_ns = -1
    for sweep in sweeps:
        output, messages = sensors[sweep.name]
        yield from truth.between(done_ns, sweep.end_ns - origin_ns)
        if done_ns < 0:  # once a viewer knows their frames
            yield robot_markers(truth.vehicles, sweep.end_ns)
        done_ns = sweep.end_ns - origin_ns
        yield from box_messages(sweep, output.frames.sensor_frame)
        yield from messages.of(sweep.scan, output.layout, sweep.start_ns, output.frames.sensor_frame)
    yield from truth.between(done_ns, done_ns + LINGER_NS)


def _qos(topic: Topic) -> Qos:
    never = QosTime(0, 0)
    return Qos(
        history=QosHistory.KEEP_LAST,
        depth=100,
        reliability=QosReliability.RELIABLE,
        durability=QosDurability.TRANSIENT_LOCAL if topic.latched else QosDurability.VOLATILE,
        deadline=never,
        lifespan=never,
        liveliness=QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=never,
        avoid_ros_namespace_conventions=False,
    )
