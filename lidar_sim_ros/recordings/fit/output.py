"""The files that `lidar-sim fit` writes."""

import textwrap
from pathlib import Path

import yaml

from lidar_sim_ros.io.plots.panels import Panel, save_panels
from lidar_sim_ros.recordings.fit.fitting import Fit
from lidar_sim_ros.recordings.pictures import scan_panels


def write_sensor_file(fit: Fit, path: Path) -> None:
    """The summary goes first, as a comment."""
    lines = ["Written by `lidar-sim fit`.", *fit.summary]
    comment = "".join(f"# {part}\n" for line in lines for part in textwrap.wrap(line, 108))
    path.write_text(
        comment + yaml.safe_dump(fit.keys, sort_keys=False, default_flow_style=None, width=104), "utf-8"
    )


def write_picture(fit: Fit, path: Path) -> None:
    pairs = [("Recorded", fit.real[len(fit.real) // 2])]
    if fit.simulated:
        pairs.append(("A random street with the fitted sensor", fit.simulated[0]))
    panels = scan_panels(pairs)
    if fit.mask.any():
        panels.append(Panel("The ego mask: light rays are blanked", fit.mask, is_range=False))
    save_panels(panels, path)
