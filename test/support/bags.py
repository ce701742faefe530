"""Reads a bag back with rosbags alone."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation, Slerp

CODES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"], start=1))


def read_bag(path):
    """Each topic's messages, but for the scene."""
    topics = defaultdict(list)
    with AnyReader([Path(path)]) as bag:
        for connection, _, raw in bag.messages([c for c in bag.connections if c.topic != "/scene"]):
            topics[connection.topic].append(bag.deserialize(raw, connection.msgtype))
    return topics


def seconds(message):
    """The stamp in a message's header."""
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def records(cloud):
    """A PointCloud2's points, height x width."""
    names, formats, offsets = zip(*((f.name, CODES[f.datatype], f.offset) for f in cloud.fields), strict=True)
    layout = np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": cloud.point_step})
    return np.frombuffer(cloud.data, layout).reshape(cloud.height, cloud.width)


def xyz(thing):
    """The coordinates in a record array, or in a vector message."""
    if isinstance(thing, np.ndarray):
        return np.stack([thing[axis] for axis in "xyz"], -1).astype(float)
    return np.array([thing.x, thing.y, thing.z])


def rotation(quaternion):
    return Rotation.from_quat([quaternion.x, quaternion.y, quaternion.z, quaternion.w])


def tf_pose(topics, frame, times):
    """Positions and rotations of a frame in the root of the TF tree."""
    edges = defaultdict(list)
    for edge in (e for message in topics["/tf"] + topics["/tf_static"] for e in message.transforms):
        edges[edge.child_frame_id].append(edge)
    position = np.zeros((len(times), 3))
    turn = Rotation.identity(len(times))
    while chain := edges[frame]:
        stamps = [seconds(e) for e in chain]
        moves = np.array([xyz(e.transform.translation) for e in chain])
        turns = Rotation.concatenate([rotation(e.transform.rotation) for e in chain])
        step = Slerp(stamps, turns)(times) if len(chain) > 1 else turns[0]
        position = step.apply(position) + np.transpose([np.interp(times, stamps, axis) for axis in moves.T])
        turn = step * turn
        frame = chain[0].header.frame_id
    return position, turn


def deskewed(topics, cloud):
    """The points of a cloud with a `time` field, in the world."""
    points = records(cloud).ravel()
    position, turn = tf_pose(topics, cloud.header.frame_id, seconds(cloud) + points["time"].astype(float))
    return position + turn.apply(xyz(points))
