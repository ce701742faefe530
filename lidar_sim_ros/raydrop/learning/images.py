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
    source: Array  # the name of each scan's drive
    domain: Domain

    def __len__(self) -> int:
        return len(self.range)

    @property
    def beams(self) -> int:
        """The rows that are real. Padding repeats the last one's elevation."""
        return int(np.argmax(self.domain.elevation == self.domain.elevation[-1])) + 1

    def select(self, chosen: Array) -> RangeImages:
        return replace(self, range=self.range[chosen], source=self.source[chosen])

    def holes(self) -> Array:
        """Where nothing returned, outside the vehicle's shadow."""
        return (self.range == 0) & ~self.domain.shadow

    def sensor(self) -> Sensor:
        """A sensor with one ray a pixel."""
        return Sensor.grid(
            np.degrees(self.domain.elevation), self.range.shape[2], OWN_REACH * self.domain.farthest
        )

    def directions(self) -> Array:
        return self.sensor().rays.direction.reshape(*self.range.shape[1:], 3)
