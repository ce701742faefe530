"""Sweeps and their ground truth as a rosbag2 folder, written without ROS."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Final

from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import Writer

from lidar_sim_ros.io.clouds.sweep import Run, Sweep
from lidar_sim_ros.io.messages.boxes import BOX_MARKERS, BOXES, box_messages, boxes_in
from lidar_sim_ros.io.messages.ground_truth import GroundTruth
from lidar_sim_ros.io.messages.marker_scene import scene_markers
from lidar_sim_ros.io.messages.markers import MARKERS_TYPE, write_markers
from lidar_sim_ros.io.messages.scans import ScanMessages
from lidar_sim_ros.io.messages.serialization import STORE, Message, Topic
from lidar_sim_ros.io.messages.timetable import Timetable, first_stamp

VERSION: Final = 8  # the newest whose metadata Humble can parse
LINGER_NS = 3 * 10**8  # the player quits at its last message, so that must not be a large cloud
SCENE = Topic("scene", MARKERS_TYPE, latched=True)


def write_bag(path: Path, sweeps: Iterable[Sweep], run: Run) -> None:
    connections: dict[Topic, Any] = {}
    with Writer(path, version=VERSION) as bag:
        for topic, stamp_ns, raw in _messages(sweeps, run):
            if topic not in connections:
                connections[topic] = bag.add_connection(
                    "/" + topic.name.lstrip("/"),
                    topic.kind,
                    typestore=STORE,
                    offered_qos_profiles=[_qos(topic)],
                )
            bag.write(connections[topic], stamp_ns, raw)


def _messages(sweeps: Iterable[Sweep], run: Run) -> Iterator[Message]:
    frames, period_ns = run.frames, run.sensor.datasheet.period_ns
    times, clouds = Timetable(period_ns, first_stamp(period_ns)), ScanMessages(run.sensor, run.extras, frames)
    truth, done = GroundTruth(run.scene, run.ride, frames, run.edges, times), -1
    clouds.check(run.layout)
    yield from truth.static()
    yield Message(
        SCENE,
        times.origin_ns,
        write_markers(list(scene_markers(run.scene, frames.world_frame, frames.prefix))),
    )
    for scan, start_ns, end_ns, _, _ in sweeps:
        yield from truth.of(range(done + 1, (done := times.tick(end_ns)) + 1))
        boxes = boxes_in(scan, run.scene)
        yield from box_messages(boxes, start_ns, end_ns + 1, frames.sensor_frame, [BOXES, BOX_MARKERS])
        yield from clouds.of(scan, run.layout, start_ns, frames.sensor_frame)
    yield from truth.of(range(done + 1, times.tick(times.stamp(done) + LINGER_NS) + 1))


def _qos(topic: Topic) -> Qos:
    never, durability = (
        QosTime(0, 0),
        QosDurability.TRANSIENT_LOCAL if topic.latched else QosDurability.VOLATILE,
    )
    return Qos(
        QosHistory.KEEP_LAST,
        100,
        QosReliability.RELIABLE,
        durability,
        never,
        never,
        QosLiveliness.AUTOMATIC,
        never,
        False,
    )
