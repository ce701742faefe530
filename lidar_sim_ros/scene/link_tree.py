"""The TF frames of one robot: its links, and the sensors that hang from them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.scene.body import Body
from lidar_sim_ros.scene.robot_model import FIXED

_IDENTITY = np.eye(4)


class Attachment(NamedTuple):
    """Where a frame is fixed."""

    link: str | None  # None for the base
    pose: Array  # 4x4, on that link

    def on_base(self, link_poses: Mapping[str, Array]) -> Array:
        return self.pose if self.link is None else link_poses[self.link] @ self.pose


class Edge(NamedTuple):
    parent: str
    child: str
    pose: Array  # 4x4


class LinkTree:
    """The tree has the description's own shape, so that it agrees with robot_state_publisher's.

    Args:
        base_frame: The base's TF frame.
        body: The description, if there is one.
        sensors: By TF frame. A frame that is a link's too is published where its sensor is.

    Attributes:
        root: The frame that hangs from `odom`.
        root_pose: Its 4x4 pose on the base.
    """

    def __init__(self, base_frame: str, body: Body | None, sensors: Mapping[str, Attachment]) -> None:
        self._base_frame = base_frame
        self._body = body
        self._sensors = sensors
        self._offsets = {
            place.link: place.pose
            for frame, place in sensors.items()
            if body and place.link and body.link_of(frame) == place.link
        }
        joints = body.model.joints if body else {}
        self._moving = {link: joint for link, joint in joints.items() if joint.kind != FIXED}
        self._carriers = (
            {  # for each link, the names of the joints between it and the root
                link: [joint.name for joint in body.model.joints_above(link)] for link in body.rest
            }
            if body
            else {}
        )
        self.root = base_frame
        self.root_pose = _IDENTITY
        if body and body.link_of(base_frame):
            self.root = body.frame_of(body.model.root)
            self.root_pose = body.rest[body.model.root] @ self._offset(body.model.root)

    def has_frame(self, frame: str) -> bool:
        return (
            frame == self._base_frame
            or frame in self._sensors
            or bool(self._body and self._body.link_of(frame))
        )

    def fixed_edges(self) -> Iterator[Edge]:
        body = self._body
        if body and not body.link_of(self._base_frame):
            yield Edge(self._base_frame, body.frame_of(body.model.root), self._offset(body.model.root))
        for link, joint in body.model.joints.items() if body else ():
            if joint.kind == FIXED:
                yield self._joint_edge(link, None)
        for frame, place in self._sensors.items():
            if frame != self._base_frame and not (body and body.link_of(frame)):
                yield self.edge_to(frame, place)

    def moving_edges(self, positions: Mapping[str, float]) -> Iterator[Edge]:
        """Those of the joints whose positions are known, and of any that carries such a joint or a sensor."""
        known = {link: joint.position(positions) for link, joint in self._moving.items()}
        needed = [link for link, position in known.items() if position is not None]
        needed += [place.link for place in self._sensors.values() if place.link]
        carriers = {joint for link in needed for joint in self._carriers[link]}
        for link, joint in self._moving.items():
            if joint.name in carriers:
                yield self._joint_edge(link, known[link])

    def edge_to(self, frame: str, place: Attachment) -> Edge:
        """The edge that would hang a further frame in the tree."""
        if self._body is None or place.link is None:
            return Edge(self._base_frame, frame, place.pose)
        offset = self._offsets.get(place.link)
        pose = place.pose if offset is None else np.linalg.solve(offset, place.pose)
        return Edge(self._body.frame_of(place.link), frame, pose)

    def _joint_edge(self, link: str, position: float | None) -> Edge:
        assert self._body
        joint = self._body.model.joints[link]
        on_parent = Attachment(joint.parent, joint.link_pose(position) @ self._offset(link))
        return self.edge_to(self._body.frame_of(link), on_parent)

    def _offset(self, link: str) -> Array:
        return self._offsets.get(link, _IDENTITY)
