"""What a finished scan is published as: a cloud, a LaserScan and images."""

from collections.abc import Iterator

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.frames import FrameSettings
from lidar_sim_ros.core.scan import Loss, Scan
from lidar_sim_ros.io.clouds.fields import as_bytes
from lidar_sim_ros.io.clouds.point_types import ExtraSettings, OutputSettings
from lidar_sim_ros.io.clouds.points import destaggered
from lidar_sim_ros.io.messages.clouds import CLOUD_TYPE, cloud_arguments, point_fields
from lidar_sim_ros.io.messages.serialization import TF_STATIC, Message, Topic, edge, header, make
from lidar_sim_ros.sensor.head import Head, wrapped
from lidar_sim_ros.sensor.sensor import Sensor

POINTS, SECOND_POINTS = Topic("points", CLOUD_TYPE), Topic("points2", CLOUD_TYPE)
LASER_SCAN = Topic("scan", "sensor_msgs/msg/LaserScan")
RANGE_IMAGE, INTENSITY_IMAGE = (
    Topic(f"{name}_image", "sensor_msgs/msg/Image") for name in ("range", "intensity")
)
OS_LIDAR = "os_lidar"


class ScanMessages:
    def __init__(self, sensor: Sensor, extras: ExtraSettings, frames: FrameSettings) -> None:
        self._sensor, self._frames, self._told_turn = sensor, frames, False
        planar = bool(sensor.head) and sensor.rays.shape[0] == 1
        self.extra_topics = [LASER_SCAN] * (planar if extras.laser_scan is None else extras.laser_scan)
        self.extra_topics += [RANGE_IMAGE, INTENSITY_IMAGE] * extras.images
        if self.extra_topics and not sensor.head:
            raise InputError("laser_scan and images need a sensor whose rays form a grid")

    def check(self, layout: OutputSettings) -> None:
        if layout.is_turned and self._frames.sensor_frame == self._frames.prefix + OS_LIDAR:
            raise InputError(
                f"sensor_frame must be the sensor's own, such as os_sensor: {OS_LIDAR} hangs from it"
            )

    def of(self, scan: Scan, layout: OutputSettings, stamp_ns: int, frame: str) -> Iterator[Message]:
        """They are sent just after the sweep's end, so that a bag has the pose there first."""
        head, sent = self._sensor.head, stamp_ns + self._sensor.datasheet.period_ns + 1
        if head and scan.rays.shape != self._sensor.rays.shape:
            head = None  # the raycaster has another sensor
        cloud_frame = self._frames.prefix + OS_LIDAR if layout.is_turned else frame
        if layout.is_turned and not self._told_turn:
            self._told_turn, turn = True, (0, 0, head.height if head else 0, 0, 0, 1, 0)
            yield TF_STATIC.message(stamp_ns, transforms=[edge(header(stamp_ns, frame), cloud_frame, turn)])

        scan = scan.on_host() if self.extra_topics else scan
        records = layout.pack(scan, head, stamp_ns)
        clouds = (
            np.split(records, len(scan.echoes.range)) if layout.is_ouster and records.ndim == 2 else [records]
        )
        for topic, cloud in zip((POINTS, SECOND_POINTS), clouds, strict=False):
            whole = (cloud.ndim == 1 and layout.point_type != "truth") or (
                layout.is_ouster and not np.isnan(cloud["x"]).any()
            )
            yield topic.message(
                sent,
                header=header(stamp_ns, cloud_frame),
                fields=[make("sensor_msgs/msg/PointField", **field) for field in point_fields(cloud.dtype)],
                data=as_bytes(cloud).reshape(-1),
                **cloud_arguments(cloud, dense=whole),
            )
        if head and LASER_SCAN in self.extra_topics:
            yield LASER_SCAN.message(sent, **self._laser_scan(scan, head, stamp_ns, frame))
        if head and RANGE_IMAGE in self.extra_topics:
            grey = np.rint(scan.intensity).astype(np.uint8)
            for topic, image, encoding in (
                (RANGE_IMAGE, scan.range, "32FC1"),
                (INTENSITY_IMAGE, grey, "mono8"),
            ):
                fields = _image(destaggered(image, head), encoding)
                yield topic.message(sent, header=header(stamp_ns, frame), **fields)

    def _laser_scan(self, scan: Scan, head: Head, stamp_ns: int, frame: str) -> dict:
        """The beam nearest the horizon, by rising angle, with the values of REP 117."""
        beam, sheet, way = np.abs(head.elevation).argmin(), self._sensor.datasheet, int(np.sign(head.step))
        metres, loss = (
            scan.range[beam] * np.cos(head.elevation[beam]) + head.origin[beam, 0],
            scan.grid(scan.loss)[beam],
        )
        # Only open space may clear a costmap: an obstacle that gave no return is unknown.
        missing = np.select([loss == Loss.OPEN_SKY, loss == Loss.TOO_CLOSE], [np.inf, -np.inf], np.nan)
        first, span = (0 if way > 0 else head.columns - 1), abs(head.step) * (head.columns - 1)
        least = wrapped(head.bearing(first) + head.azimuth[beam] + span / 2) - span / 2
        return {
            "header": header(stamp_ns + round(1e9 * (first * head.interval + head.delay[beam])), frame),
            "angle_min": least,
            "angle_max": least + span,
            "angle_increment": abs(head.step),
            "time_increment": way * head.interval,
            "scan_time": sheet.period,
            "range_min": sheet.min_range,
            "range_max": sheet.max_range,
            "ranges": np.where(np.isfinite(metres), metres, missing)[::way].astype(np.float32),
            "intensities": np.ascontiguousarray(scan.intensity[beam, ::way]),
        }


def _image(pixels: Array, encoding: str) -> dict:
    height, width = pixels.shape
    data = np.ascontiguousarray(pixels).view(np.uint8).reshape(-1)
    return {"height": height, "width": width, "encoding": encoding, "step": len(data) // height, "data": data}
