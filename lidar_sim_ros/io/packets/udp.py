"""Packets on the network at the sensor's pace, and in a capture file."""

import logging
import queue
import socket
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.settings import Settings, setting
from lidar_sim_ros.io.packets.velodyne import PACKET, Packets

HOST, PORT = "127.0.0.1", 2368
BURST = 0.0005  # seconds: a packet that is due sooner than this is sent at once
SLACK = 0.02  # seconds that packets may be late before the schedule slips
CATCHING_UP = 0.8  # of the real time, while more than one sweep is waiting
LONGEST_GAP = 10.0  # seconds; beyond it, time has jumped


class PacketSettings(Settings):
    packets: bool = setting(False, "Also send a Velodyne's UDP packets.")
    udp_address: str = setting(f"{HOST}:{PORT}", "Where they go.")


class PacedSender:
    """Sends from a thread of its own. `send` blocks while `backlog` batches are waiting."""

    def __init__(self, address: str, backlog: int) -> None:
        try:
            url = urlsplit(f"//{address}")
            self.address = socket.gethostbyname(url.hostname or HOST), url.port or PORT
        except (ValueError, OSError) as error:
            raise InputError(f"cannot send to {address!r}, which must be HOST:PORT: {error}") from None
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, True)  # if the address is one
        self._queue: queue.Queue[Packets | None] = queue.Queue(backlog)
        self._failed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def send(self, packets: Packets) -> None:
        self._queue.put(packets)

    def close(self) -> None:
        """Wait until all is sent."""
        self._queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        due, previous = 0.0, 0
        with self._socket:
            for stamps, payload in iter(self._queue.get, None):
                pace = CATCHING_UP if self._queue.qsize() > 2 else 1
                due = max(due, time.monotonic() - SLACK) if previous else time.monotonic()
                previous = previous or int(stamps[0])
                for stamp, packet in zip(stamps.tolist(), payload, strict=True):
                    gap, previous = (stamp - previous) / 1e9, stamp
                    due += pace * gap if 0 < gap < LONGEST_GAP else 0
                    if (wait := due - time.monotonic()) > BURST:
                        time.sleep(wait)
                    self._send(packet.tobytes())

    def _send(self, payload: bytes) -> None:
        try:
            self._socket.sendto(payload, self.address)
        except OSError as error:
            if not self._failed:
                logging.getLogger(__name__).warning("packets to %s:%d are lost: %s", *self.address, error)
            self._failed = True


def write_pcap(path: Path, batches: Iterable[Packets]) -> None:
    from dpkt import ethernet, ip, pcap, udp

    datagram = udp.UDP(sport=PORT, dport=PORT, ulen=8 + PACKET.itemsize, data=bytes(PACKET.itemsize))
    host = socket.inet_aton(HOST)
    frame = ethernet.Ethernet(data=ip.IP(src=host, dst=host, p=ip.IP_PROTO_UDP, data=datagram))
    headers = bytes(frame)[: -PACKET.itemsize - 2] + bytes(2)  # a checksum of zero means none, as a sensor's
    with path.open("wb") as file:
        writer = pcap.Writer(file)
        for stamps, payload in batches:
            for stamp, packet in zip(stamps.tolist(), payload, strict=True):
                writer.writepkt(headers + packet.tobytes(), round(stamp, -3) / 1e9)
