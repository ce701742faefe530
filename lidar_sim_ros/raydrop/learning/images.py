"""Real range images to train and score on."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.raydrop.model import OWN_REACH, Domain
from lidar_sim_ros.sensor.sensor import Sensor


@dataclass(frozen=True, eq=False)
class RangeImages:
    range: Array  # scans x rows x columns, float32 metres; 0 where nothing returned
    source: Array  # scans str: the name of each scan's drive
    domain: Domain

    def __len__(self) -> int:
        return len(self.range)

    @property
    def beams(self) -> int:
        """The number of rows that are real beams. Padding repeats the last one's elevation."""
        return int(np.argmax(self.domain.elevation == self.domain.elevation[-1])) + 1

    def select(self, chosen: Array) -> RangeImages:
        return replace(self, range=self.range[chosen], source=self.source[chosen])

    def holes(self) -> Array:
        """Where nothing returned, outside the ego mask."""
        return (self.range == 0) & ~self.domain.ego_mask

    def sensor(self) -> Sensor:
        """A sensor with one ray a pixel."""
        return Sensor.grid(
            np.degrees(self.domain.elevation), self.range.shape[2], OWN_REACH * self.domain.farthest
        )

    def directions(self) -> Array:
        """Each pixel's ray, rows x columns x 3."""
        return self.sensor().rays.direction.reshape(*self.range.shape[1:], 3)
