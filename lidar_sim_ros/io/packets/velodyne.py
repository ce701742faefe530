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

BLOCKS, SLOTS = 12, 32
_RETURN = np.dtype([("distance", "<u2"), ("intensity", "u1")])
_BLOCK = np.dtype([("flag", "<u2"), ("azimuth", "<u2"), ("returns", _RETURN, SLOTS)])
PACKET = np.dtype([("blocks", _BLOCK, BLOCKS), ("microseconds", "<u4"), ("factory", "u1", 2)])
_BANK_FLAGS = np.array([0xEEFF, 0xDDFF, 0xCCFF, 0xBBFF])
_MODE_BYTES = {"last": 0x38, "dual": 0x39}  # else 0x37, the strongest
_HOUR_US = 3600 * 10**6
_FAR, _NEAR_X, _NEAR_Y = 25.04, 2.4, 1.93  # metres: where an HDL-64E's two-point calibration was measured


class Model(NamedTuple):
    lasers: int
    unit: float  # metres
    product: int  # 0 for the HDL-64E, which sends status bytes instead
    stamp_delay_ns: int = 0  # of the packet's stamp after its first firing


MODELS = {
    "vlp16": Model(16, 0.002, 0x22),
    "vlp32c": Model(32, 0.004, 0x28),
    "hdl32e": Model(32, 0.002, 0x21),
    "hdl64e": Model(64, 0.002, 0),
    "vls128": Model(128, 0.004, 0xA1, 7000),
}


class Packets(NamedTuple):
    stamp_ns: Array
    payload: Array  # of PACKET


class _Firings(NamedTuple):
    stamp_ns: Array
    azimuth: Array  # hundredths of a degree, clockwise
    returns: Array  # firings x echoes x lasers, of _RETURN; of two echoes the last comes first


def velodyne_head(sensor: Sensor) -> tuple[Head, Model]:
    head, model = sensor.head, MODELS.get(sensor.datasheet.velodyne_model)
    if not (head and model):
        raise InputError(
            f"only a Velodyne has these: choose a sensor from {', '.join(MODELS)}, or its calibration"
        )
    if len(head.laser) != model.lasers or head.step > 0:
        raise InputError(f"a {sensor.datasheet.velodyne_model} has {model.lasers} lasers and turns clockwise")
    return head, model


class PacketEncoder:
    """A turn is no whole number of packets, so a sweep's last firings wait for the next sweep."""

    def __init__(self, sensor: Sensor) -> None:
        self._head, self._model = velodyne_head(sensor)
        self._by_id, self._mode, self._sent = np.argsort(self._head.laser), "", 0
        self._waiting: _Firings | None = None

    def encode(self, scan: Scan, stamp_ns: int) -> Iterator[Packets]:
        head = self._head
        if scan.rays.shape != (self._model.lasers, head.columns):
            raise InputError("the scan is another sensor's: give every stage the same `sensor`")
        column = np.arange(head.columns)
        stamps = stamp_ns + np.rint(column * head.interval * 1e9).astype(np.int64)
        firings = _Firings(stamps, np.degrees(-head.bearing(column)) * 100, self._returns(scan))
        if (
            self._waiting
            and scan.return_mode == self._mode
            and 0 < stamp_ns - self._waiting.stamp_ns[-1] < 2e9 * head.interval
        ):
            firings = _Firings._make(map(np.concatenate, zip(self._waiting, firings, strict=True)))
        else:
            yield from self.finish()
        self._mode, whole = (
            scan.return_mode,
            len(firings.azimuth) - len(firings.azimuth) % _per_packet(firings),
        )
        self._waiting = _Firings._make(x[whole:] for x in firings) if whole < len(firings.azimuth) else None
        if whole:
            yield self._packed(_Firings._make(x[:whole] for x in firings))

    def finish(self) -> Iterator[Packets]:
        """The waiting firings, filled up with empty ones."""
        if waiting := self._waiting:
            self._waiting, more = None, np.arange(1, 1 + _per_packet(waiting) - len(waiting.azimuth))
            empty = _Firings(
                waiting.stamp_ns[-1] + more * round(self._head.interval * 1e9),
                waiting.azimuth[-1] - more * np.degrees(self._head.step) * 100,
                np.zeros((len(more), *waiting.returns.shape[1:]), _RETURN),
            )
            yield self._packed(_Firings._make(map(np.concatenate, zip(waiting, empty, strict=True))))

    def _returns(self, scan: Scan) -> Array:
        head, shape = self._head, (-1, *scan.rays.shape)
        metres, intensity = scan.echoes.range.reshape(shape), scan.echoes.intensity.reshape(shape)
        found = np.isfinite(metres)
        metres = np.where(found, metres, np.float32(0))
        raw = metres + head.range_offset.astype(np.float32)[:, None]
        if head.near_correction.any():
            raw -= _near_correction(metres, scan.directions, head.near_correction) * (raw < _FAR)
        raw = np.rint(raw * np.float32(1 / self._model.unit))
        found &= (raw > 0) & (raw <= 0xFFFF)
        raw, intensity = raw * found, np.rint(intensity) * found
        if len(raw) == 2:  # the last echo, then the other; a lone echo fills both
            last = (raw[1] > raw[0])[None].astype(np.intp)
            chosen = np.concatenate([last, np.where(found.all(axis=0), 1 - last, last)])
            raw, intensity = (np.take_along_axis(x, chosen, 0) for x in (raw, intensity))
        returns = np.empty((head.columns, *raw.shape[:2]), _RETURN)
        for name, values in (("distance", raw), ("intensity", intensity)):
            returns[name] = values[:, self._by_id].transpose(2, 0, 1)
        return returns

    def _packed(self, firings: _Firings) -> Packets:
        model, per_packet = self._model, _per_packet(firings)
        slots = _slots(per_packet, *firings.returns.shape[1:])
        first_firing, first_laser = slots[:, 0] // firings.returns[0].size, slots[:, 0] % model.lasers
        stamps = firings.stamp_ns[::per_packet] + model.stamp_delay_ns
        packets = np.zeros(len(stamps), PACKET)
        blocks, azimuth = packets["blocks"][:, : len(slots)], np.rint(firings.azimuth) % 36000
        blocks["flag"], blocks["azimuth"] = (
            _BANK_FLAGS[first_laser // SLOTS],
            azimuth.reshape(len(stamps), -1)[:, first_firing],
        )
        blocks["returns"] = firings.returns.reshape(len(stamps), -1).take(slots, axis=1)
        packets["microseconds"] = (stamps + 500) // 1000 % _HOUR_US
        if model.product:
            packets["factory"] = _MODE_BYTES.get(self._mode, 0x37), model.product
        else:
            status = hdl64e_status(self._head, self._mode, int(stamps[0]) // 10**9)
            packets["factory"] = status[(self._sent + np.arange(len(stamps))) % len(status)]
        self._sent += len(stamps)
        return Packets(stamps, packets)


def _per_packet(firings: _Firings) -> int:
    return BLOCKS * SLOTS // firings.returns[0].size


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


def _near_correction(metres: Array, direction: Array, corrections: Array) -> Array:
    """What a decoder's two-point calibration will add along the ray. It calls our y its x."""
    ahead, left, up = np.moveaxis(direction, 2, 0)
    across, along = (
        size[:, None] * (_FAR - np.abs(metres * part)) / (_FAR - near)
        for size, part, near in zip(corrections.T, (left, ahead), (_NEAR_X, _NEAR_Y), strict=True)
    )
    return across * left**2 + along * ahead**2 + (across + along) / 2 * up**2
