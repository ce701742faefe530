"""Random views of the training scans. The data has few places, so each view stands in for another robot."""

from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.io.recording.hole_causes import distinct_views, surface_pixels
from lidar_sim_ros.io.recording.range_images import RangeImages
from lidar_sim_ros.raydrop.holes import to_inverse
from lidar_sim_ros.raydrop.range_image import COLUMNS
from lidar_sim_ros.raydrop.real_scans import intensity_ranks

STRETCH = 0.3  # the most, as a logarithm, that a scan is widened or narrowed
FEWEST_ROWS = 0.6  # of a view's rows must be the sensor's own; the rest repeat its last
NEW_SCENE = 0.5  # the fraction of the returns that must move for a scan to show other things
FULL_SCAN = 64  # beams; a place that was seen with fewer counts for less


class View(NamedTuple):
    """Each image is rows x COLUMNS."""

    inverse: Array  # float32 of 1 / range; 0 where nothing returned
    rank: Array  # float32, from `intensity_ranks`
    surface: Array  # bool: where a hole is a drop
    elevation: Array  # rows float32, in radians


class _Place(NamedTuple):
    sensor: int  # an index into the sensors
    scans: Array  # indices of its scans
    weight: float


class Views:
    """Draws views of some sensors' scans. A place counts by how much it shows, not by its number of scans."""

    def __init__(self, sensors: list[RangeImages]) -> None:
        self.sensors = sensors
        self._ranks = [intensity_ranks(images).astype(np.float16) for images in sensors]
        self._surfaces = [surface_pixels(images) for images in sensors]
        self._places = []
        for number, images in enumerate(sensors):
            for place in np.unique(images.place):
                scans = np.flatnonzero(images.place == place)
                shown = self._surfaces[number][scans].mean() * min(len(images.elevation) / FULL_SCAN, 1.5)
                views = len(distinct_views(images.range[scans], NEW_SCENE))
                # The places of one drive share their unit's habits.
                siblings = len(np.unique(images.place[images.drive == images.drive[scans[0]]]))
                weight = (shown * views / siblings) ** 0.5
                self._places.append(_Place(number, scans, weight + 1e-6))
        self._beams = np.array([len(sensors[place.sensor].elevation) for place in self._places])
        self._weights = np.array([place.weight for place in self._places])

    @property
    def main_sensor(self) -> RangeImages:
        """The sensor that most views come from."""
        return self.sensors[np.bincount([place.sensor for place in self._places], self._weights).argmax()]

    def can_fill(self, rows: int) -> bool:
        """Whether some sensor has beams enough for views of this height."""
        return bool(self._beams.max() >= FEWEST_ROWS * rows)

    def draw(self, rng: np.random.Generator, rows: int, count: int = 1) -> list[View]:
        """Views of one place along the same beams. Each joins two halves, stretched and perhaps mirrored."""
        weights = self._weights * (self._beams >= min(FEWEST_ROWS * rows, self._beams.max()))
        place = self._places[rng.choice(len(weights), p=weights / weights.sum())]
        images = self.sensors[place.sensor]
        beams, is_own = _choose_beams(rng, len(images.elevation), rows)
        views = []
        for _ in range(count):
            halves = [(rng.choice(place.scans), _half_turn(rng, images.range.shape[2])) for _ in range(2)]
            shift = rng.integers(COLUMNS)
            metres, rank, surface = (
                np.roll(np.hstack([x[scan, beams][:, columns] for scan, columns in halves]), shift, 1)
                for x in (images.range, self._ranks[place.sensor], self._surfaces[place.sensor])
            )
            surface &= is_own[:, None]
            views.append(View(to_inverse(metres), rank.astype(np.float32), surface, images.elevation[beams]))
        return views


def _choose_beams(rng: np.random.Generator, beams: int, rows: int) -> tuple[Array, Array]:
    """Evenly spaced beams, and for each whether it is more than a repeat of the last."""
    step = int(rng.integers(1, max(beams // rows, 1) + 1))
    first = rng.integers(max(beams - (rows - 1) * step, 1))
    chosen = first + step * np.arange(rows)
    return chosen.clip(max=beams - 1), chosen < beams


def _half_turn(rng: np.random.Generator, columns: int) -> Array:
    """The columns of a scan that fill half a view."""
    step = rng.choice([-1, 1]) * np.exp(rng.uniform(-STRETCH, STRETCH)) * columns / COLUMNS
    return np.floor(rng.uniform(0, columns) + step * np.arange(COLUMNS // 2)).astype(int) % columns
