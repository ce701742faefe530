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
    ] = setting("xyzirt", "The cloud's fields: ours, ours with each point's truth, or a driver's.")
    organized: bool | None = setting(
        None, "Keep the grid, with NaN for misses. Unset, only `velodyne` and `ouster` do, as their drivers."
    )
    os_lidar: bool = setting(True, "Give Ouster clouds in the turned frame `os_lidar`, as the driver does.")

    @property
    def is_organized(self) -> bool:
        return self.point_type in ("velodyne", "ouster") if self.organized is None else self.organized

    @property
    def is_ouster(self) -> bool:
        return self.point_type.startswith("ouster")

    @property
    def is_turned(self) -> bool:
        return self.is_ouster and self.os_lidar

    def pack(self, scan: Scan, head: Head | None = None, stamp_ns: int = 0) -> Array:
        """The cloud as a record array: flat and in firing order, or rows x columns if organised."""
        kind, (beams, columns) = self.point_type, scan.rays.shape
        if kind in ("ouster_ring8", "livox") and beams > 256:
            raise InputError(f"point_type {kind} numbers at most 256 beams, not {beams}")
        if kind == "xyzirt" and not self.is_organized:
            return pack_points(scan)
        scan = scan.on_host()
        if self.is_organized:
            order: Order = "firings" if kind == "velodyne" and beams > 1 else "beams"
            listing = list_points(scan, order, len(scan.echoes.range), head)
            return self._laid_out(listing, scan, head, stamp_ns).reshape(
                -1, beams if order == "firings" else columns
            )
        return self._laid_out(list_points(scan, misses=int(kind == "truth")), scan, head, stamp_ns)

    def _laid_out(self, listing: Listing, scan: Scan, head: Head | None, stamp_ns: int) -> Array:
        kind, points = self.point_type, listing.points
        if self.is_ouster:
            layout = vendor.OUSTER if kind == "ouster" else vendor.OUSTER_RING8
            return vendor.ouster_points(listing, scan, head, layout, turned=self.os_lidar)
        if kind == "livox":
            return vendor.livox_points(listing, stamp_ns)
        if kind == "hesai":
            return vendor.hesai_points(listing, scan, head, stamp_ns)
        if kind in ("autoware", "nebula"):
            return vendor.autoware_points(listing, scan, kind)
        if kind == "velodyne":
            points["intensity"] = np.where(
                np.isnan(points["x"]), np.float32("nan"), np.rint(points["intensity"])
            )
        return _with_truth(listing, scan) if kind in ("labelled", "truth") else points


class ExtraSettings(Settings):
    laser_scan: bool | None = setting(
        None, "Also publish the most level beam as a LaserScan on `scan`. Unset, only a planar scanner does."
    )
    images: bool = setting(False, "Also publish `range_image` and `intensity_image`.")


def _with_truth(listing: Listing, scan: Scan) -> Array:
    records = np.empty(len(listing.points), TRUTH)
    as_bytes(records)[:, : POINT.itemsize] = as_bytes(listing.points)
    records["true_range"], records["label"], records["instance"] = (
        x.take(listing.echo) for x in scan.truth()
    )
    records["echo"], ray = np.divmod(listing.echo, len(scan.rays))
    records["loss"] = scan.loss.take(ray)
    return records
