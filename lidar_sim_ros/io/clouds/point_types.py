"""The layouts that `point_type` chooses among."""

from typing import Literal

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.core.settings import Settings, setting
from lidar_sim_ros.io.clouds import vendor_points as vendor
from lidar_sim_ros.io.clouds.fields import as_bytes
from lidar_sim_ros.io.clouds.points import POINT, Listing, Order, list_points, pack_points
from lidar_sim_ros.sensor.head import Head

TRUTH = np.dtype(
    [
        *POINT.descr,
        ("label", "<u2"),
        ("instance", "<i4"),
        ("true_range", "<f4"),
        ("loss", "u1"),
        ("echo", "u1"),
    ]
)


class OutputSettings(Settings):
    """The layout of the clouds that are published and written."""

    point_type: Literal[
        "xyzirt",
        "labelled",
        "truth",
        "velodyne",
        "ouster",
        "ouster_ring8",
        "hesai",
        "livox",
        "autoware",
        "nebula",
    ] = setting(
        "xyzirt",
        "The fields of each point: the plain `xyzirt`, those with the ground truth added, or a driver's.",
    )
    organized: bool | None = setting(
        None,
        "Keep the cloud as a grid, with NaN for misses. "
        "If unset, only the point types `velodyne` and `ouster` do, as their drivers do.",
    )
    os_lidar: bool = setting(
        True, "Give Ouster clouds in the frame `os_lidar`, which faces backwards, as Ouster's driver does."
    )

    @property
    def is_organized(self) -> bool:
        """Whether clouds keep their grid."""
        if self.organized is None:
            return self.point_type in ("velodyne", "ouster")
        return self.organized

    @property
    def is_ouster(self) -> bool:
        """Whether points have one of Ouster's layouts."""
        return self.point_type.startswith("ouster")

    @property
    def is_in_os_lidar(self) -> bool:
        """Whether points are in the frame os_lidar, which is half a turn from the sensor's."""
        return self.is_ouster and self.os_lidar

    def pack(self, scan: Scan, head: Head | None = None, stamp_ns: int = 0) -> Array:
        """A scan's cloud in this layout.

        Args:
            scan: The scan, on any device.
            head: The sensor's head, if it has one. It aligns the rows, and gives the vendors' beam numbers.
            stamp_ns: The start of the sweep in nanoseconds, for the layouts that hold absolute times.

        Returns:
            A record array: flat and in firing order, or rows x columns if the cloud is organised.
        """
        beams, columns = scan.rays.shape
        if self.point_type in ("ouster_ring8", "livox") and beams > 256:
            raise InputError(f"point_type {self.point_type} numbers at most 256 beams, not {beams}")
        if self.point_type == "xyzirt" and not self.is_organized:
            return pack_points(scan)
        scan = scan.on_host()
        if not self.is_organized:
            listing = list_points(scan, echoes_with_misses=1 if self.point_type == "truth" else 0)
            return self._convert(listing, scan, head, stamp_ns)
        order: Order = "firings" if self.point_type == "velodyne" and beams > 1 else "beams"
        listing = list_points(scan, order=order, echoes_with_misses=len(scan.echoes.range), head=head)
        width = beams if order == "firings" else columns
        return self._convert(listing, scan, head, stamp_ns).reshape(-1, width)

    def _convert(self, listing: Listing, scan: Scan, head: Head | None, stamp_ns: int) -> Array:
        match self.point_type:
            case "ouster":
                return vendor.ouster_points(listing, scan, head, vendor.OUSTER, turned=self.os_lidar)
            case "ouster_ring8":
                return vendor.ouster_points(listing, scan, head, vendor.OUSTER_RING8, turned=self.os_lidar)
            case "livox":
                return vendor.livox_points(listing, stamp_ns)
            case "hesai":
                return vendor.hesai_points(listing, scan, head, stamp_ns)
            case "autoware" | "nebula":
                return vendor.autoware_points(listing, scan, self.point_type)
            case "velodyne":
                return vendor.velodyne_points(listing)
            case "labelled" | "truth":
                return _with_truth(listing, scan)
        return listing.points


class ExtraSettings(Settings):
    """The topics that are published beside the cloud."""

    laser_scan: bool | None = setting(
        None,
        "Also publish the most level beam as a LaserScan on the topic `scan`. "
        "If unset, only a planar scanner does.",
    )
    images: bool = setting(False, "Also publish each scan on the topics `range_image` and `intensity_image`.")


def _with_truth(listing: Listing, scan: Scan) -> Array:
    records = np.empty(len(listing.points), TRUTH)
    as_bytes(records)[:, : POINT.itemsize] = as_bytes(listing.points)
    true_range, label, object_id = scan.truth()
    records["true_range"] = true_range.take(listing.echo)
    records["label"] = label.take(listing.echo)
    records["instance"] = object_id.take(listing.echo)
    echo_number, ray = np.divmod(listing.echo, len(scan.rays))
    records["echo"] = echo_number
    records["loss"] = scan.loss.take(ray)
    return records
