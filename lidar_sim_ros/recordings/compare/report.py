"""The table and the pictures of a comparison."""

from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.markdown import markdown_table
from lidar_sim_ros.io.plots.panels import save_panels
from lidar_sim_ros.recordings import statistics
from lidar_sim_ros.recordings.compare.pairing import Pair, Samples
from lidar_sim_ros.recordings.pictures import scan_panels

HEADER = ["Statistic", "Real", "Simulated", "Told apart", "Real against real"]
FEWEST_SAMPLES = 2
REAL_COLOUR = "#1f77b4"
SIMULATED_COLOUR = "#ff7f0e"


class Row(NamedTuple):
    name: str
    real: Array  # the statistic of each sample that shows it; empty for the classifier
    simulated: Array
    accuracy: float  # from 0.5 for chance to 1; NaN if it cannot be told
    floor: float  # the same between two halves of the real places


def threshold_accuracy(first: Array, second: Array) -> float:
    """The balanced accuracy of the best threshold between two sets of numbers."""
    if min(len(first), len(second)) < FEWEST_SAMPLES:
        return np.nan
    thresholds = np.union1d(first, second)
    below = [np.searchsorted(np.sort(x), thresholds, "right") / len(x) for x in (first, second)]
    return float(0.5 + np.abs(below[0] - below[1]).max() / 2)


def compare(pair: Pair) -> list[Row]:
    """A row for each statistic, and for the classifier if scikit-learn is installed."""
    has_intensity = all(any(x.intensity.any() for x in side.images) for side in (pair.real, pair.simulated))
    halves = pair.real.halves()
    rows = []
    for name, statistic in ((statistics.OF_INTENSITY if has_intensity else {}) | statistics.OF_RANGE).items():
        real, simulated, *of_halves = (
            _values(statistic, side) for side in (pair.real, pair.simulated, *halves)
        )
        rows.append(
            Row(name, real, simulated, threshold_accuracy(real, simulated), threshold_accuracy(*of_halves))
        )
    if find_spec("sklearn"):
        from lidar_sim_ros.recordings.compare.classifier import patch_accuracy

        kinds = {"Patch classifier, range only": False} | (
            {"Patch classifier": True} if has_intensity else {}
        )
        for name, with_intensity in kinds.items():
            accuracy = patch_accuracy(pair.real, pair.simulated, with_intensity=with_intensity)
            floor = patch_accuracy(*halves, with_intensity=with_intensity)
            rows.append(Row(name, np.zeros(0), np.zeros(0), accuracy, floor))
    return rows


def _values(statistic: statistics.Statistic, samples: Samples) -> Array:
    values = np.array([statistic(image) for image in samples.images])
    values = values[np.isfinite(values)]
    return values.round() if statistic is statistics.median_intensity else values  # as for the classifier


def as_text(pair: Pair, rows: list[Row]) -> str:
    """Markdown."""
    unit = "sectors" if pair.in_sectors else "scans"
    sizes = [f"{len(side.images)} {unit} in {len(np.unique(side.places))} groups" for side in pair[:2]]
    cells = [
        [row.name, _spread(row.real), _spread(row.simulated), _percent(row.accuracy), _percent(row.floor)]
        for row in rows
    ]
    notes = [
        "Values are medians, with the range of the middle half in brackets.",
        '"Told apart" is the accuracy of the best threshold or of the classifier; 50% is chance.',
        '"Real against real" is the same between two halves of the real groups: it is the floor.',
    ]
    if not find_spec("sklearn"):
        notes.append('The patch classifier needs scikit-learn: pip install ".[compare]"')
    head = f"Real: {sizes[0]}. Simulated: {sizes[1]}. Compared on {len(pair.real.scans[0].range)} beams."
    return "\n\n".join([head, markdown_table(HEADER, cells), "\n".join(notes)]) + "\n"


def _spread(values: Array) -> str:
    if not len(values):
        return ""
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
    return f"{median:.3g} ({low:.3g} to {high:.3g})"


def _percent(fraction: float) -> str:
    return f"{fraction:.0%}" if np.isfinite(fraction) else "too few"


def draw_scans(pair: Pair, path: Path) -> None:
    """Two scans of each recording, as range and intensity images."""
    panels = []
    for third in (1, 2):
        real, simulated = (side.scans[len(side.scans) * third // 3] for side in (pair.real, pair.simulated))
        panels += scan_panels([("Real", real), ("Simulated", simulated)])
        if len(pair.real.scans) == len(pair.simulated.scans) == 1:
            break
    save_panels(panels, path)


def draw_statistics(rows: list[Row], path: Path) -> None:
    """A histogram of each statistic."""
    shown = [row for row in rows if len(row.real) and len(row.simulated)]
    figure = Figure((12, 2.4 * (len(shown) // 4 + 1)), layout="constrained")
    for number, row in enumerate(shown, 1):
        axes = figure.add_subplot(len(shown) // 4 + 1, 4, number)
        bins = np.histogram_bin_edges(np.concatenate([row.real, row.simulated]), 24).tolist()
        axes.hist(row.real, bins, density=True, alpha=0.6, color=REAL_COLOUR, label="Real")
        axes.hist(row.simulated, bins, density=True, alpha=0.6, color=SIMULATED_COLOUR, label="Simulated")
        axes.set_title(f"{row.name}: {_percent(row.accuracy)}", fontsize=9)
        axes.set_yticks([])
        if number == 1:
            axes.legend(fontsize=8)
    figure.savefig(path, dpi=100, format="png")
