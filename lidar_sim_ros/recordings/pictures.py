"""Scans side by side."""

import numpy as np

from lidar_sim_ros.io.plots.panels import Panel
from lidar_sim_ros.recordings.statistics import Image


def scan_panels(scans: list[tuple[str, Image]]) -> list[Panel]:
    """The titled scans' ranges, and then their intensities on the first one's scale."""
    panels = [
        Panel(f"{title}: range, from blue at 1 m to red at 100 m; ahead is in the middle", image.range)
        for title, image in scans
    ]
    _, first = scans[0]
    if first.intensity.any():
        white = np.quantile(first.intensity[first.returned], 0.98) or first.intensity.max()
        for title, image in scans:
            shown = np.where(image.returned, image.intensity / white, np.nan)
            panels.append(
                Panel(f"{title}: intensity from 0 to {white:.3g}", shown, is_range=False, colours="cividis")
            )
    return panels
