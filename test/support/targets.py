"""Ideal scans with chosen ranges, for testing the physical stage alone."""

import numpy as np

from lidar_sim_ros import Loss, Physics, Scan, Sensor
from lidar_sim_ros.scene.materials import MATERIALS

EXACT = Physics(detection="threshold", range_noise=False)


def targets(ranges, material="default", cosine=1.0, **datasheet):
    """An ideal scan with one target a ray, and its sensor's datasheet."""
    sensor = Sensor.from_rays(
        np.ones((len(ranges), 3)), **{"max_range": 500, "range_at_80": 120, **datasheet}
    )
    scan = Scan.of_sky(sensor.rays)
    scan.hits.range[:] = ranges
    scan.hits.cos_incidence[:] = cosine
    scan.hits.material[:] = MATERIALS.id(material)
    scan.loss[np.isfinite(ranges)] = Loss.NONE
    return scan, sensor.datasheet
