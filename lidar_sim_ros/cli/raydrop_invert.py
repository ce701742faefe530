"""`lidar-sim raydrop invert`, `upsample` and `restore`: pivotal tuning on one scan."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

from lidar_sim_ros.cli.shared import ModelFile, Overwrite, Topic, data_argument, given, with_settings
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.inputs import as_input
from lidar_sim_ros.io.staging import check_file_target, staged
from lidar_sim_ros.raydrop.holes import to_inverse
from lidar_sim_ros.raydrop.model import SHIPPED, Model
from lidar_sim_ros.raydrop.options import TuningSettings

Data = Annotated[Path, data_argument("The scan")]
Output = Annotated[
    Path,
    typer.Option(
        "--output",
        "-o",
        help="The file to write: a .npz with ranges and drop probabilities, or a .png of them.",
    ),
]
Index = Annotated[int, typer.Option(help="The number of the scan to use, from 0, if DATA holds several.")]


class _Files(NamedTuple):
    """The options that the three commands have in common."""

    data: Path
    topic: str
    scan_index: int
    model: Path | None
    output: Path
    overwrite: bool


@with_settings(TuningSettings)
def invert(
    data: Data,
    output: Output,
    *,
    index: Index = 0,
    model: ModelFile = None,
    topic: Topic = "",
    overwrite: Overwrite = False,
    **values: Any,
) -> None:
    """Fit the generator to a scan, for its hole-free ranges and its ray-drop map."""
    _tune(_Files(data, topic, index, model, output, overwrite), values)


@with_settings(TuningSettings)
def upsample(
    data: Data,
    output: Output,
    *,
    factor: Annotated[
        int, typer.Option(help="The result has this many times the rows and the columns: 2 or 4.")
    ] = 2,
    index: Index = 0,
    model: ModelFile = None,
    topic: Topic = "",
    overwrite: Overwrite = False,
    **values: Any,
) -> None:
    """Fit the generator to a scan, and read it out at denser angles."""
    if factor not in (2, 4):
        raise InputError(f"factor must be 2 or 4, not {factor}")
    _tune(_Files(data, topic, index, model, output, overwrite), values, factor=factor)


@with_settings(TuningSettings)
def restore(
    data: Data,
    output: Output,
    *,
    keep: Annotated[
        str,
        typer.Option(
            help="The part of the scan to restore from: `all` of it, 1 in 8 `rows`, or 10% of the `points`."
        ),
    ] = "all",
    index: Index = 0,
    model: ModelFile = None,
    topic: Topic = "",
    overwrite: Overwrite = False,
    **values: Any,
) -> None:
    """Fill what a scan lacks from the generator. Measured ranges stay as they are."""
    _tune(_Files(data, topic, index, model, output, overwrite), values, keep=keep)


def _tune(files: _Files, values: dict[str, Any], *, factor: int = 1, keep: str | None = None) -> None:
    settings = TuningSettings(**given(values))
    if files.output.suffix.lower() not in (".npz", ".png"):
        raise InputError(f"cannot write {files.output}: use .npz or .png")
    as_input(files.data)
    check_file_target(files.output, overwrite=files.overwrite)
    from lidar_sim_ros.raydrop.learning.completion import CORRUPTIONS, anchored
    from lidar_sim_ros.raydrop.learning.sources import load_images
    from lidar_sim_ros.raydrop.tuning import denser, pivotal_tuning

    if keep is not None and keep not in CORRUPTIONS:
        raise unknown("value of --keep", keep, CORRUPTIONS)
    images = load_images(files.data, files.topic)
    if not 0 <= files.scan_index < len(images):
        raise InputError(f"index must be from 0 to {len(images) - 1}, not {files.scan_index}")
    known = images.range[files.scan_index] * CORRUPTIONS[keep or "all"](images.range.shape[1:])
    elevation = images.domain.elevation

    model = Model.load(files.model or SHIPPED)
    metres, drop = pivotal_tuning(model, to_inverse(known), elevation, factor=factor, settings=settings)
    if keep or factor > 1:
        metres = anchored(metres, to_inverse(known))
    if keep:
        metres = np.where(known > 0, known, metres)

    beams = images.beams  # the rows after them only pad the image
    rows = factor * beams
    _write(files, known[:beams], metres[:rows], drop[:rows], denser(elevation[:beams], factor))
    typer.echo(f"{files.output}: {rows} x {metres.shape[1]}")


def _write(files: _Files, known: Array, metres: Array, drop: Array, elevation: Array) -> None:
    from lidar_sim_ros.io.plots.panels import Panel, save_panels

    with staged(files.output, overwrite=files.overwrite) as temporary, temporary.open("wb") as file:
        if files.output.suffix.lower() == ".npz":
            np.savez(file, format=1, input=known, range=metres, drop_probability=drop, elevation=elevation)
        else:
            panels = [
                Panel("Input", known),
                Panel("Range", metres),
                Panel("Drop probability", drop, is_range=False),
            ]
            save_panels(panels, file)
