"""3D boxes round the vehicles, people and moving things that a scan's rays meet."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.labels import VEHICLES, Label
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.io.messages.markers import CUBE, DELETE_ALL, MARKERS_TYPE, Marker, write_markers
from lidar_sim_ros.io.messages.serialization import (
    Message,
    Topic,
    header,
    make,
    pose_message,
    pose_rows,
    vector,
)
from lidar_sim_ros.scene.body import FIRST_ID
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.scene import Scene

BOXES = Topic("ground_truth/boxes", "vision_msgs/msg/Detection3DArray")
BOX_MARKERS = Topic("ground_truth/box_markers", MARKERS_TYPE)
THINGS = {*VEHICLES, Label.PERSON, Label.BICYCLIST}
THINNEST = 0.01  # metres
_PERSON_COLOUR, _OTHER_COLOUR = (1, 0.45, 0.2, 0.3), (0.3, 1, 0.5, 0.25)


class Box(NamedTuple):
    item: SceneObject
    pose: list[float]  # its centre and quaternion, in the sensor's frame at the start of the sweep
    size: list[float]


def boxes_in(scan: Scan, scene: Scene, hit: Array | None = None) -> list[Box]:
    """Each follows its object's own axes. `scene` must be as it was for the scan.

    `hit` has the ids of the objects that count; unset, of all that a ray meets.
    """
    hit, places = scan.device.fetch([scan.hits.object.ravel()])[0] if hit is None else hit, scene.transforms
    seen = {*hit[:1].tolist(), *np.unique(hit[1:][hit[1:] != hit[:-1]]).tolist()}
    moving = np.c_[places.velocity, places.angular_velocity].any(axis=1).tolist()
    found = {
        row: item
        for row, item in enumerate(scene.members)
        if item.id in seen
        and (item.label in THINGS or moving[row] or item.name in scene.paths)
        and item.id < FIRST_ID
        and len(item.mesh)
    }
    low, high = np.array([item.mesh.bounds for item in found.values()]).reshape(-1, 2, 3).transpose(1, 0, 2)
    poses: Array = np.linalg.inv(scan.pose) @ places.pose[list(found)]
    poses[:, :3, 3] += np.einsum("nij,nj->ni", poses[:, :3, :3], (low + high) / 2)
    sizes = np.maximum(high - low, THINNEST).tolist()
    return [Box(*box) for box in zip(found.values(), pose_rows(poses), sizes, strict=True)]


def box_messages(
    boxes: list[Box], stamp_ns: int, sent_ns: int, frame: str, topics: list[Topic]
) -> Iterator[Message]:
    if BOXES in topics:
        stamped = header(stamp_ns, frame)
        yield BOXES.message(sent_ns, header=stamped, detections=[_detection(box, stamped) for box in boxes])
    if BOX_MARKERS in topics:
        markers = [
            Marker(
                frame,
                _class_of(item),
                item.id,
                CUBE,
                pose=tuple(pose),
                scale=tuple(size),
                colour=_PERSON_COLOUR if item.label == Label.PERSON else _OTHER_COLOUR,
                stamp_ns=stamp_ns,
            )
            for item, pose, size in boxes
        ]
        yield Message(BOX_MARKERS, sent_ns, write_markers([Marker(frame, action=DELETE_ALL), *markers]))


def _class_of(item: SceneObject) -> str:
    return Label(item.label or Label.OTHER_OBJECT).name.lower()


def _detection(box: Box, stamped: object) -> object:
    centre = pose_message(box.pose)
    result = make(
        "vision_msgs/msg/ObjectHypothesisWithPose",
        hypothesis=make("vision_msgs/msg/ObjectHypothesis", class_id=_class_of(box.item), score=1),
        pose=make("geometry_msgs/msg/PoseWithCovariance", pose=centre),
    )
    bbox = make("vision_msgs/msg/BoundingBox3D", center=centre, size=vector(box.size))
    return make(
        "vision_msgs/msg/Detection3D", header=stamped, results=[result], bbox=bbox, id=str(box.item.id)
    )
