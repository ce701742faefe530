"""The layouts that `point_type` chooses among."""

from typing import Literal

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.formats.points import POINT, pack_points
from lidar_sim_ros.scan import Scan
from lidar_sim_ros.settings import Settings, setting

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
    point_type: Literal["xyzirt", "labelled", "truth"] = setting(
        "xyzirt", "The cloud's fields. `labelled` adds each point's truth; `truth` also keeps the lost rays."
    )

    @property
    def dense(self) -> bool:
        return self.point_type != "truth"

    def pack(self, scan: Scan) -> Array:
        """The cloud as a record array, in firing order."""
        points = pack_points(scan)
        if self.point_type == "xyzirt":
            return points
        order = scan.rays.firing_order
        returned = np.isfinite(scan.echoes.range[:, order]).T
        listed = returned.copy()
        listed[:, 0] |= not self.dense
        place, echo = np.nonzero(listed)
        ray, records = order[place], np.zeros(len(place), TRUTH)
        for name in ("x", "y", "z", "intensity"):
            records[name] = 0 if name == "intensity" else np.nan
            records[name][returned[listed]] = points[name]
        records["ring"], records["time"], records["loss"] = (
            scan.rays.ring[ray],
            scan.rays.time[ray],
            scan.loss[ray],
        )
        records["true_range"], records["label"], records["instance"] = (x[echo, ray] for x in scan.truth())
        records["echo"] = echo
        return records
