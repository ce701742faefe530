"""Range images and other maps, drawn one above another."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from lidar_sim_ros.compute.arrays import Array

BACKGROUND = "#0d1117"
TEXT = "#c9d1d9"


class Panel(NamedTuple):
    """One titled image."""

    title: str
    image: Array  # rows x columns: metres, where 0, inf and NaN mean no return; or else values from 0 to 1
    is_range: bool = True
    colours: str = "magma"  # the colour map of an image that is not of ranges


def draw_panel(axes: Axes, panel: Panel) -> None:
    """Draw ranges on a logarithmic scale from 1 to 100 m, or other values from 0 to 1."""
    if panel.is_range:
        image = np.ma.masked_less_equal(np.ma.masked_invalid(panel.image), 0)
        axes.imshow(image, "turbo", LogNorm(1, 100), aspect="auto", interpolation="nearest")
    else:
        axes.imshow(panel.image, panel.colours, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    axes.set_title(panel.title, color=TEXT, fontsize=9, loc="left", pad=3, parse_math=False)
    axes.set_axis_off()


def save_panels(panels: Sequence[Panel], target: Path | BinaryIO) -> None:
    """Write the panels as one PNG, to a path or an open file."""
    figure = Figure((11, 1.5 * len(panels)), facecolor=BACKGROUND, layout="constrained")
    for axes, panel in zip(figure.subplots(len(panels), squeeze=False)[:, 0], panels, strict=True):
        draw_panel(axes, panel)
    figure.savefig(target, dpi=100, format="png")
