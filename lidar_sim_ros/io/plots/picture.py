"""A picture of a drive: all its points from behind the start, above the first scan's range image."""

import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.poses import pose_from_rpy, transform
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.io.clouds.points import pack_points
from lidar_sim_ros.io.clouds.sweep import Sweep
from lidar_sim_ros.io.plots.panels import BACKGROUND, Panel, draw_panel

# In pixels.
WIDTH = 1400
VIEW_HEIGHT = 640
PANEL_HEIGHT = 170
FOCAL_LENGTH = 950
DPI = 100


def write_picture(path: Path, sweeps: Iterable[Sweep]) -> None:
    """Write a PNG of one or more sweeps. Colour is height and brightness is intensity."""
    sweeps = iter(sweeps)
    first = next(sweeps)
    view = _View(first)
    for sweep in itertools.chain([first], sweeps):
        view.add(sweep)
    height = VIEW_HEIGHT + PANEL_HEIGHT
    figure = Figure((WIDTH / DPI, height / DPI), dpi=DPI, facecolor=BACKGROUND)
    figure.figimage(view.image(), yo=PANEL_HEIGHT)
    axes = figure.add_axes((0.005, 0.008, 0.99, (PANEL_HEIGHT - 32) / height))
    title = "Range image of the first scan, from the rear and clockwise; dark is no return"
    draw_panel(axes, Panel(title, _sorted_by_azimuth(first.scan)))
    figure.savefig(path, format="png")


class _View:
    """A pinhole camera with a depth buffer, so that a drive of any length takes the same memory.

    The first sweep sets the camera's distance and the scale of colours.
    """

    def __init__(self, first: Sweep) -> None:
        points = first.scan.points()
        size = np.percentile(np.linalg.norm(points, axis=1), 80) if len(points) else 1.0
        behind_and_above = pose_from_rpy(-1.25 * size, -0.2 * size, 0.72 * size, pitch=0.45, yaw=0.13)
        self._from_world = np.linalg.inv(first.start_pose @ behind_and_above)
        heights = transform(first.start_pose, points)[:, 2] if len(points) else np.zeros(1)
        self._lowest, highest = np.percentile(heights, [2, 99])
        self._height_span = highest + 1e-3 - self._lowest  # never zero
        self._depth = np.full(VIEW_HEIGHT * WIDTH, np.inf)
        self._colour = np.tile(to_rgb(BACKGROUND), (VIEW_HEIGHT * WIDTH, 1))

    def add(self, sweep: Sweep) -> None:
        """Draw a sweep's points."""
        points = pack_points(sweep.scan)
        world = _in_world(points, sweep)
        ahead, left, up = transform(self._from_world, world).T
        depth = np.maximum(ahead, 1e-6)
        column = np.floor(WIDTH / 2 - FOCAL_LENGTH * left / depth)
        row = np.floor(VIEW_HEIGHT / 2 - FOCAL_LENGTH * up / depth)
        is_in_view = (ahead > 0) & (column >= 0) & (column < WIDTH) & (row >= 0) & (row < VIEW_HEIGHT)

        drawn = np.flatnonzero(is_in_view)
        drawn = drawn[np.argsort(-ahead[drawn])]  # the nearest is written last
        pixel = (row[drawn] * WIDTH + column[drawn]).astype(int)
        is_nearer = ahead[drawn] < self._depth[pixel]
        drawn = drawn[is_nearer]
        pixel = pixel[is_nearer]
        self._depth[pixel] = ahead[drawn]
        self._colour[pixel] = self._shade(world[drawn, 2], points["intensity"][drawn])

    def image(self) -> Array:
        """Rows x columns x 3 uint8."""
        return (255 * self._colour).astype(np.uint8).reshape(VIEW_HEIGHT, WIDTH, 3)

    def _shade(self, height: Array, intensity: Array) -> Array:
        level = np.clip((height - self._lowest) / self._height_span, 0, 1)
        hue = colormaps["turbo"](0.15 + 0.7 * level)[:, :3]
        brightness = np.sqrt(np.clip(intensity / 30, 0, 1))[:, None]
        return hue * (0.15 + 0.85 * brightness)


def _in_world(points: Array, sweep: Sweep) -> Array:
    """n x 3: each point, transformed by the sensor's pose at its own time."""
    local = np.column_stack([points[axis] for axis in "xyz"])
    fraction = points["time"] * 1e9 / (sweep.end_ns - sweep.start_ns)
    at_start = transform(sweep.start_pose, local)
    at_end = transform(sweep.end_pose, local)
    return at_start + fraction[:, None] * (at_end - at_start)


def _sorted_by_azimuth(scan: Scan) -> Array:
    """The range image with each beam's azimuth offset taken out."""
    azimuth = np.arctan2(scan.directions[..., 1], scan.directions[..., 0])
    return np.take_along_axis(scan.range, np.argsort(-azimuth, axis=1), axis=1)
