"""Receives Velodyne packets, and compares what velodyne-decoder makes of them with our clouds."""

import socket
import time

import numpy as np
import velodyne_decoder as vd
from scipy.spatial import cKDTree

from support.bags import records, seconds, xyz


def listen(receiver):
    """Every packet with its time of arrival, until there is silence."""
    packets = []
    receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 23)
    receiver.settimeout(60)
    deadline = time.monotonic() + 120
    try:
        while True:
            assert time.monotonic() < deadline, "the packets never stop"
            payload = receiver.recv(2048)
            packets.append((time.monotonic(), payload))
            receiver.settimeout(1)
    except TimeoutError:
        return packets


def config(**members):
    """The decoder's settings, under which it drops no point."""
    return vd.Config(max_range=300, timestamp_first_packet=True, **members)


def assert_same_points(decoded, clouds, *, unit=0.004, slack=0.0, same_intensity=True):
    """Checks decoded scans against our PointCloud2 messages, and returns the decoded points.

    Each must agree within half a `unit` of range plus `slack`, both in metres, and within the few hundredths
    of a degree that the azimuths are rounded by.
    """
    theirs = np.concatenate([points for _, points in decoded])
    times = np.concatenate([stamp.device + points[:, 4].astype(float) for stamp, points in decoded])
    ours = np.concatenate([records(cloud)[0] for cloud in clouds])
    fired = np.concatenate([seconds(cloud) + records(cloud)["time"][0].astype(float) for cloud in clouds])
    assert len(theirs) == len(ours) > 1000
    key = np.c_[xyz(ours), 100 * ours["ring"].astype(float), 1e4 * fired]
    _, match = cKDTree(key).query(np.c_[theirs[:, :3], 100 * theirs[:, 6], 1e4 * times])
    if theirs[:, 6].max() > 64:  # it learns a VLS-128's rate of turn only from the second packet
        theirs, times, match = (x[times > times[0] + 170e-6] for x in (theirs, times, match))
    assert len(np.unique(match)) == len(match)
    error = np.linalg.norm(theirs[:, :3] - xyz(ours)[match], axis=1)
    metres = np.linalg.norm(theirs[:, :3], axis=1)
    assert (error <= unit / 2 + slack + np.radians(0.022) * metres).all()
    assert np.abs(times - fired[match]).max() < 4e-6
    if same_intensity:
        assert (theirs[:, 3] == np.rint(ours["intensity"][match])).all()
    return theirs
