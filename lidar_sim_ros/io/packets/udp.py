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

HOST = "127.0.0.1"
PORT = 2368
BURST = 0.0005  # seconds: a packet that is due sooner than this is sent at once
SLACK = 0.02  # seconds that packets may be late before the schedule slips
CATCH_UP_PACE = 0.8  # the factor on the gaps between packets while more than two batches are waiting
LONGEST_GAP = 10.0  # seconds; beyond it, time has jumped


class PacketSettings(Settings):
    """Whether and where the sensor's raw packets are sent."""

    packets: bool = setting(False, "Also send each scan as a Velodyne's UDP packets.")
    udp_address: str = setting(f"{HOST}:{PORT}", "The HOST:PORT that the UDP packets are sent to.")


class PacedSender:
    """Sends packets from a thread of its own, spaced as their stamps are.

    Args:
        address: HOST:PORT. Either part may be left out.
        backlog: How many batches may be waiting before `send` blocks.
    """

    def __init__(self, address: str, backlog: int) -> None:
        try:
            url = urlsplit(f"//{address}")
            self.address = socket.gethostbyname(url.hostname or HOST), url.port or PORT
        except (ValueError, OSError) as error:
            raise InputError(f"cannot send to {address!r}, which must be HOST:PORT: {error}") from None
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, True)  # if the address is one
        self._queue: queue.Queue[Packets | None] = queue.Queue(backlog)
        self._has_warned = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def send(self, packets: Packets) -> None:
        """Queue a batch of packets."""
        self._queue.put(packets)

    def close(self) -> None:
        """Wait until all packets are sent, and end the thread."""
        self._queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        due = 0.0  # when the latest packet should leave, on the monotonic clock
        previous_ns = None
        with self._socket:
            for stamps, payload in iter(self._queue.get, None):
                pace = CATCH_UP_PACE if self._queue.qsize() > 2 else 1
                if previous_ns is None:
                    previous_ns = int(stamps[0])
                    due = time.monotonic()
                else:
                    due = max(due, time.monotonic() - SLACK)
                for stamp_ns, packet in zip(stamps.tolist(), payload, strict=True):
                    gap = (stamp_ns - previous_ns) / 1e9
                    previous_ns = stamp_ns
                    if 0 < gap < LONGEST_GAP:
                        due += pace * gap
                    wait = due - time.monotonic()
                    if wait > BURST:
                        time.sleep(wait)
                    self._send(packet.tobytes())

    def _send(self, payload: bytes) -> None:
        try:
            self._socket.sendto(payload, self.address)
        except OSError as error:
            if not self._has_warned:
                logging.getLogger(__name__).warning("packets to %s:%d are lost: %s", *self.address, error)
            self._has_warned = True


def write_pcap(path: Path, batches: Iterable[Packets]) -> None:
    """Write a capture file, in which the packets go from and to port 2368 of the local host."""
    from dpkt import ethernet, ip, pcap, udp  # slow to import

    datagram = udp.UDP(sport=PORT, dport=PORT, ulen=8 + PACKET.itemsize, data=bytes(PACKET.itemsize))
    host = socket.inet_aton(HOST)
    frame = ethernet.Ethernet(data=ip.IP(src=host, dst=host, p=ip.IP_PROTO_UDP, data=datagram))
    # The headers end in the UDP checksum. Zero means none, which is what a sensor sends.
    headers = bytes(frame)[: -PACKET.itemsize - 2] + bytes(2)
    with path.open("wb") as file:
        writer = pcap.Writer(file)
        for stamps, payload in batches:
            for stamp, packet in zip(stamps.tolist(), payload, strict=True):
                writer.writepkt(headers + packet.tobytes(), round(stamp, -3) / 1e9)
