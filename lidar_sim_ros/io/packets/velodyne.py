"""Scans as the UDP packets of a Velodyne."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.io.packets.velodyne_calibration import hdl64e_status
from lidar_sim_ros.sensor.head import Head
from lidar_sim_ros.sensor.sensor import Sensor

BLOCKS = 12  # in a packet
SLOTS = 32  # returns in a block
_RETURN = np.dtype([("distance", "<u2"), ("intensity", "u1")])
_BLOCK = np.dtype([("flag", "<u2"), ("azimuth", "<u2"), ("returns", _RETURN, SLOTS)])
PACKET = np.dtype([("blocks", _BLOCK, BLOCKS), ("microseconds", "<u4"), ("factory", "u1", 2)])
_BANK_FLAGS = np.array([0xEEFF, 0xDDFF, 0xCCFF, 0xBBFF])
_MODE_BYTES = {"strongest": 0x37, "first": 0x37, "last": 0x38, "dual": 0x39}  # a Velodyne has no "first"
_HOUR_US = 3600 * 10**6
# The distances in metres at which an HDL-64E's two-point calibration is measured.
_FAR = 25.04
_NEAR_X = 2.4
_NEAR_Y = 1.93


class Model(NamedTuple):
    """What a Velodyne model's packets depend on."""

    lasers: int
    range_step: float  # metres for each count of a distance
    product_id: int  # 0 for the HDL-64E, which sends status bytes instead
    stamp_delay_ns: int = 0  # from a packet's first firing to its stamp


MODELS = {
    "vlp16": Model(16, 0.002, 0x22),
    "vlp32c": Model(32, 0.004, 0x28),
    "hdl32e": Model(32, 0.002, 0x21),
    "hdl64e": Model(64, 0.002, 0),
    "vls128": Model(128, 0.004, 0xA1, 7000),
}


class Packets(NamedTuple):
    """A batch of n packets."""

    stamp_ns: Array  # n int64
    payload: Array  # n of PACKET


class _Firings(NamedTuple):
    """n firings of all lasers."""

    stamp_ns: Array  # n int64
    azimuth: Array  # n float64, in hundredths of a degree, clockwise
    returns: Array  # n x echoes x lasers, of _RETURN; of two echoes, the farther comes first

    @property
    def per_packet(self) -> int:
        return BLOCKS * SLOTS // self.returns[0].size

    def part(self, which: slice) -> "_Firings":
        return _Firings._make(array[which] for array in self)

    def followed_by(self, later: "_Firings") -> "_Firings":
        return _Firings._make(map(np.concatenate, zip(self, later, strict=True)))


def velodyne_head(sensor: Sensor) -> tuple[Head, Model]:
    """A sensor's head and its Velodyne model, or an InputError if it is no Velodyne."""
    head = sensor.head
    model = MODELS.get(sensor.datasheet.velodyne_model)
    if not (head and model):
        raise InputError(
            f"only a Velodyne has these: choose a sensor from {', '.join(MODELS)}, or its calibration"
        )
    if len(head.laser) != model.lasers or head.step > 0:
        raise InputError(f"a {sensor.datasheet.velodyne_model} has {model.lasers} lasers and turns clockwise")
    return head, model


class PacketEncoder:
    """Turns one sensor's scans into packets.

    A turn does not fill a whole number of packets, so a sweep's last firings wait for the next sweep.

    Args:
        sensor: A Velodyne.
    """

    def __init__(self, sensor: Sensor) -> None:
        self._head, self._model = velodyne_head(sensor)
        self._beam_of_laser = np.argsort(self._head.laser)
        self._return_mode = "strongest"
        self._packets_made = 0
        self._waiting: _Firings | None = None

    def encode(self, scan: Scan, stamp_ns: int) -> Iterator[Packets]:
        """Yield the packets that a scan completes.

        Args:
            scan: The next scan, on the CPU.
            stamp_ns: The start of its sweep, in nanoseconds.
        """
        head = self._head
        if scan.rays.shape != (self._model.lasers, head.columns):
            raise InputError("the scan is another sensor's: give every stage the same `sensor`")
        column = np.arange(head.columns)
        firings = _Firings(
            stamp_ns=stamp_ns + np.rint(column * head.interval * 1e9).astype(np.int64),
            azimuth=np.degrees(-head.bearing(column)) * 100,
            returns=self._returns(scan),
        )
        if self._waiting and self._continues(self._waiting, scan, stamp_ns):
            firings = self._waiting.followed_by(firings)
        else:
            yield from self.finish()
        self._return_mode = scan.return_mode

        count = len(firings.azimuth)
        whole = count - count % firings.per_packet
        self._waiting = firings.part(slice(whole, None)) if whole < count else None
        if whole:
            yield self._pack(firings.part(slice(whole)))

    def finish(self) -> Iterator[Packets]:
        """Yield a last packet of the waiting firings, if there are any, filled up with empty ones."""
        waiting = self._waiting
        if not waiting:
            return
        self._waiting = None
        steps = np.arange(1, 1 + waiting.per_packet - len(waiting.azimuth))
        empty = _Firings(
            stamp_ns=waiting.stamp_ns[-1] + steps * round(self._head.interval * 1e9),
            azimuth=waiting.azimuth[-1] - steps * np.degrees(self._head.step) * 100,
            returns=np.zeros((len(steps), *waiting.returns.shape[1:]), _RETURN),
        )
        yield self._pack(waiting.followed_by(empty))

    def _continues(self, waiting: _Firings, scan: Scan, stamp_ns: int) -> bool:
        """Whether a scan's first firings can share a packet with the waiting ones."""
        gap_ns = stamp_ns - waiting.stamp_ns[-1]
        return scan.return_mode == self._return_mode and 0 < gap_ns < 2e9 * self._head.interval

    def _returns(self, scan: Scan) -> Array:
        """Columns x echoes x lasers, of _RETURN."""
        head = self._head
        ranges = scan.echoes.range.reshape(-1, *scan.rays.shape)
        intensity = scan.echoes.intensity.reshape(ranges.shape)
        found = np.isfinite(ranges)
        ranges = np.where(found, ranges, np.float32(0))
        reading = ranges + head.range_offset.astype(np.float32)[:, None]
        if head.near_correction.any():
            reading -= _near_correction(ranges, scan.directions, head.near_correction) * (reading < _FAR)
        counts = np.rint(reading * np.float32(1 / self._model.range_step))
        found &= (counts > 0) & (counts <= 0xFFFF)
        counts = counts * found
        intensity = np.rint(intensity) * found
        if len(counts) == 2:  # the farther echo, then the other; a lone echo fills both
            farther = (counts[1] > counts[0])[None].astype(np.intp)
            other = np.where(found.all(axis=0), 1 - farther, farther)
            order = np.concatenate([farther, other])
            counts = np.take_along_axis(counts, order, 0)
            intensity = np.take_along_axis(intensity, order, 0)
        returns = np.empty((head.columns, *counts.shape[:2]), _RETURN)
        returns["distance"] = counts[:, self._beam_of_laser].transpose(2, 0, 1)
        returns["intensity"] = intensity[:, self._beam_of_laser].transpose(2, 0, 1)
        return returns

    def _pack(self, firings: _Firings) -> Packets:
        """The firings must fill a whole number of packets."""
        model = self._model
        _, echoes, lasers = firings.returns.shape
        slots = _slots(firings.per_packet, echoes, lasers)
        block_firing = slots[:, 0] // (echoes * lasers)
        block_bank = slots[:, 0] % lasers // SLOTS
        stamps = firings.stamp_ns[:: firings.per_packet] + model.stamp_delay_ns
        count = len(stamps)
        azimuth = np.rint(firings.azimuth) % 36000

        packets = np.zeros(count, PACKET)
        blocks = packets["blocks"][:, : len(slots)]
        blocks["flag"] = _BANK_FLAGS[block_bank]
        blocks["azimuth"] = azimuth.reshape(count, -1)[:, block_firing]
        blocks["returns"] = firings.returns.reshape(count, -1).take(slots, axis=1)
        packets["microseconds"] = (stamps + 500) // 1000 % _HOUR_US
        if model.product_id:
            packets["factory"] = _MODE_BYTES[self._return_mode], model.product_id
        else:
            status = hdl64e_status(self._head, self._return_mode, int(stamps[0]) // 10**9)
            packets["factory"] = status[(self._packets_made + np.arange(count)) % len(status)]
        self._packets_made += count
        return Packets(stamps, packets)


def _slots(firings: int, echoes: int, lasers: int) -> Array:
    """Blocks x slots: the index of each in one packet's firings x echoes x lasers."""
    index: Array = np.arange(firings * echoes * lasers).reshape(firings, echoes, lasers)
    if lasers == 16:  # a block holds two firings
        index = index.reshape(-1, 2, echoes, lasers).swapaxes(1, 2)
    elif lasers == 64:  # both banks of the strongest echo, then of the last
        index = index[:, ::-1]
    elif lasers == 128:  # both echoes of each bank
        index = index.reshape(firings, echoes, -1, SLOTS).swapaxes(1, 2)
    return index.reshape(-1, SLOTS)


def _near_correction(ranges: Array, direction: Array, corrections: Array) -> Array:
    """The metres that a decoder's two-point calibration will add along each ray. Its x is our y."""
    ahead, left, up = np.moveaxis(direction, 2, 0)
    in_x = corrections[:, :1] * (_FAR - np.abs(ranges * left)) / (_FAR - _NEAR_X)
    in_y = corrections[:, 1:] * (_FAR - np.abs(ranges * ahead)) / (_FAR - _NEAR_Y)
    return in_x * left**2 + in_y * ahead**2 + (in_x + in_y) / 2 * up**2
