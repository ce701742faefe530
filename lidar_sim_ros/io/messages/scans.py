"""What a finished scan is published as: a cloud, a LaserScan and images."""

from collections.abc import Iterator

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.scan import Loss, Scan
from lidar_sim_ros.io.clouds.fields import as_bytes
from lidar_sim_ros.io.clouds.point_types import OutputSettings
from lidar_sim_ros.io.clouds.points import destaggered
from lidar_sim_ros.io.clouds.sweep import SensorOutput
from lidar_sim_ros.io.messages.clouds import CLOUD_TYPE, cloud_arguments, point_fields
from lidar_sim_ros.io.messages.serialization import TF_STATIC, Message, Topic, edge, header, make
from lidar_sim_ros.sensor.head import Head, wrapped

POINTS = Topic("points", CLOUD_TYPE)
SECOND_POINTS = Topic("points2", CLOUD_TYPE)
LASER_SCAN = Topic("scan", "sensor_msgs/msg/LaserScan")
RANGE_IMAGE = Topic("range_image", "sensor_msgs/msg/Image")
INTENSITY_IMAGE = Topic("intensity_image", RANGE_IMAGE.kind)
OS_LIDAR = "os_lidar"


class ScanMessages:
    """One sensor's messages. The layout comes with each scan, since it can change while a node runs."""

    def __init__(self, output: SensorOutput) -> None:
        self._name = output.name
        self._sensor = output.sensor
        self._frames = output.frames
        # A robot may carry several Ousters, so each named sensor has its own.
        parent = f"{output.frames.sensor_frame}/" if output.name else output.frames.prefix
        self._turned_frame = parent + OS_LIDAR
        self._has_sent_turn = False
        is_planar = bool(self._sensor.head) and self._sensor.rays.shape[0] == 1
        self._with_laser_scan = is_planar if output.extras.laser_scan is None else output.extras.laser_scan
        self._with_images = output.extras.images
        if self.extra_topics and not self._sensor.head:
            raise InputError("laser_scan and images need a sensor whose rays form a grid")

    @property
    def extra_topics(self) -> list[Topic]:
        topics = [LASER_SCAN] if self._with_laser_scan else []
        if self._with_images:
            topics += [RANGE_IMAGE, INTENSITY_IMAGE]
        return [topic.under(self._name) for topic in topics]

    def check(self, layout: OutputSettings) -> None:
        """Refuse a layout that does not go with this sensor."""
        if layout.is_in_os_lidar and self._frames.sensor_frame == self._turned_frame:
            raise InputError(
                f"sensor_frame must be the sensor's own, such as os_sensor: {OS_LIDAR} hangs from it"
            )

    def of(self, scan: Scan, layout: OutputSettings, stamp_ns: int, frame: str) -> Iterator[Message]:
        """They count as sent just after the sweep's end, so that a bag has the pose there first."""
        sent_ns = stamp_ns + self._sensor.datasheet.period_ns + 1
        is_own_grid = scan.rays.shape == self._sensor.rays.shape  # the raycaster may have another sensor
        head = self._sensor.head if is_own_grid else None
        if layout.is_in_os_lidar and not self._has_sent_turn:
            self._has_sent_turn = True
            half_turn = 0, 0, head.height if head else 0, 0, 0, 1, 0
            turned = edge(header(stamp_ns, frame), self._turned_frame, half_turn)
            yield TF_STATIC.message(stamp_ns, transforms=[turned])

        if self._with_laser_scan or self._with_images:
            scan = scan.on_host()
        cloud_header = header(stamp_ns, self._turned_frame if layout.is_in_os_lidar else frame)
        for topic, fields in _clouds(scan, layout, head, stamp_ns):
            yield topic.under(self._name).message(sent_ns, header=cloud_header, **fields)
        if head and self._with_laser_scan:
            fields = self._laser_scan(scan, head, stamp_ns, frame)
            yield LASER_SCAN.under(self._name).message(sent_ns, **fields)
        if head and self._with_images:
            for topic, fields in _images(scan, head):
                yield topic.under(self._name).message(sent_ns, header=header(stamp_ns, frame), **fields)

    def _laser_scan(self, scan: Scan, head: Head, stamp_ns: int, frame: str) -> dict:
        """The beam nearest the horizon, by rising angle, with the values of REP 117."""
        datasheet = self._sensor.datasheet
        beam = np.abs(head.elevation).argmin()
        direction = int(np.sign(head.step))
        metres = scan.range[beam] * np.cos(head.elevation[beam]) + head.origin[beam, 0]
        loss = scan.grid(scan.loss)[beam]
        # Only open space may clear a costmap: an obstacle that gave no return is unknown.
        missing = np.select([loss == Loss.OPEN_SKY, loss == Loss.TOO_CLOSE], [np.inf, -np.inf], np.nan)
        first = 0 if direction > 0 else head.columns - 1
        span = abs(head.step) * (head.columns - 1)
        least = wrapped(head.bearing(first) + head.azimuth[beam] + span / 2) - span / 2
        return {
            "header": header(stamp_ns + round(1e9 * (first * head.interval + head.delay[beam])), frame),
            "angle_min": least,
            "angle_max": least + span,
            "angle_increment": abs(head.step),
            "time_increment": direction * head.interval,
            "scan_time": datasheet.period,
            "range_min": datasheet.min_range,
            "range_max": datasheet.max_range,
            "ranges": np.where(np.isfinite(metres), metres, missing)[::direction].astype(np.float32),
            "intensities": np.ascontiguousarray(scan.intensity[beam, ::direction]),
        }


def _clouds(
    scan: Scan, layout: OutputSettings, head: Head | None, stamp_ns: int
) -> Iterator[tuple[Topic, dict]]:
    """An organised Ouster cloud has a topic for each return, as the driver's has."""
    records = layout.pack(scan, head, stamp_ns)
    is_split = layout.is_ouster and records.ndim == 2
    clouds = np.split(records, len(scan.echoes.range)) if is_split else [records]
    for topic, cloud in zip((POINTS, SECOND_POINTS), clouds, strict=False):
        has_only_returns = cloud.ndim == 1 and layout.point_type != "truth"
        is_dense = has_only_returns or (layout.is_ouster and not np.isnan(cloud["x"]).any())
        fields = [make("sensor_msgs/msg/PointField", **field) for field in point_fields(cloud.dtype)]
        data = as_bytes(cloud).reshape(-1)
        yield topic, {"fields": fields, "data": data, **cloud_arguments(cloud, dense=is_dense)}


def _images(scan: Scan, head: Head) -> Iterator[tuple[Topic, dict]]:
    grey = np.rint(scan.intensity).astype(np.uint8)
    yield RANGE_IMAGE, _image(destaggered(scan.range, head), "32FC1")
    yield INTENSITY_IMAGE, _image(destaggered(grey, head), "mono8")


def _image(pixels: Array, encoding: str) -> dict:
    height, width = pixels.shape
    data = np.ascontiguousarray(pixels).view(np.uint8).reshape(-1)
    return {"height": height, "width": width, "encoding": encoding, "step": len(data) // height, "data": data}
