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

WIDTH, HEIGHT, STRIP = 1400, 640, 170  # pixels
FOCAL = 950


class _View:
    """A pinhole camera with a depth buffer, so that a drive of any length takes the same memory."""

    def __init__(self, first: Sweep) -> None:
        points = first.scan.points()
        size = np.percentile(np.linalg.norm(points, axis=1), 80) if len(points) else 1.0
        camera = first.start_pose @ pose_from_rpy(
            -1.25 * size, -0.2 * size, 0.72 * size, pitch=0.45, yaw=0.13
        )
        self.from_world = np.linalg.inv(camera)
        heights = transform(first.start_pose, points)[:, 2] if len(points) else np.zeros(1)
        self.low, self.high = np.percentile(heights, [2, 99]) + np.array([0, 1e-3])
        self.depth, self.image = (
            np.full(HEIGHT * WIDTH, np.inf),
            np.tile(to_rgb(BACKGROUND), (HEIGHT * WIDTH, 1)),
        )

    def add(self, sweep: Sweep) -> None:
        points = pack_points(sweep.scan)
        local, share = (
            np.column_stack([points[axis] for axis in "xyz"]),
            points["time"] * 1e9 / (sweep.end_ns - sweep.start_ns),
        )
        start, end = transform(sweep.start_pose, local), transform(sweep.end_pose, local)
        world = start + share[:, None] * (end - start)
        ahead, left, up = transform(self.from_world, world).T
        column, row = (
            np.floor(size / 2 - FOCAL * x / np.maximum(ahead, 1e-6))
            for size, x in ((WIDTH, left), (HEIGHT, up))
        )
        seen = np.flatnonzero((ahead > 0) & (column >= 0) & (column < WIDTH) & (row >= 0) & (row < HEIGHT))
        seen = seen[np.argsort(-ahead[seen])]  # the nearest is written last
        pixel = (row[seen] * WIDTH + column[seen]).astype(int)
        nearer = ahead[seen] < self.depth[pixel]
        seen, pixel = seen[nearer], pixel[nearer]
        hue = colormaps["turbo"](
            0.15 + 0.7 * np.clip((world[seen, 2] - self.low) / (self.high - self.low), 0, 1)
        )[:, :3]
        brightness = np.sqrt(np.clip(points["intensity"][seen] / 30, 0, 1))[:, None]
        self.depth[pixel], self.image[pixel] = ahead[seen], hue * (0.15 + 0.85 * brightness)


def _straightened(scan: Scan) -> Array:
    """The range image with each beam's azimuth offset taken out."""
    azimuth = np.arctan2(scan.directions[..., 1], scan.directions[..., 0])
    return np.take_along_axis(scan.range, np.argsort(-azimuth, axis=1), axis=1)


def write_picture(path: Path, sweeps: Iterable[Sweep]) -> None:
    """Colour is height and brightness is intensity."""
    first = next(sweeps := iter(sweeps))
    view = _View(first)
    for sweep in itertools.chain([first], sweeps):
        view.add(sweep)
    figure = Figure((WIDTH / 100, (HEIGHT + STRIP) / 100), dpi=100, facecolor=BACKGROUND)
    figure.figimage((255 * view.image).astype(np.uint8).reshape(HEIGHT, WIDTH, 3), yo=STRIP)
    axes = figure.add_axes((0.005, 0.008, 0.99, (STRIP - 32) / (HEIGHT + STRIP)))
    draw_panel(
        axes,
        Panel(
            "Range image of the first scan, from the rear and clockwise; dark is no return",
            _straightened(first.scan),
        ),
    )
    figure.savefig(path, format="png")
