"""`lidar-sim raydrop invert`, `upsample` and `restore`: pivotal tuning on one scan."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

from lidar_sim_ros.cli.shared import ModelName, Overwrite, Topic, data_argument, given, with_settings
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.inputs import as_input
from lidar_sim_ros.io.staging import check_file_target, staged
from lidar_sim_ros.raydrop.holes import to_inverse
from lidar_sim_ros.raydrop.model import Model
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
    model: str
    output: Path
    overwrite: bool


@with_settings(TuningSettings)
def invert(
    data: Data,
    output: Output,
    *,
    index: Index = 0,
    model: ModelName = "",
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
    model: ModelName = "",
    topic: Topic = "",
    overwrite: Overwrite = False,
    **values: Any,
) -> None:
    """Give a scan more rows and columns, with their ray-drop map."""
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
    model: ModelName = "",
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
    from scipy.special import expit

    from lidar_sim_ros.io.recording.range_images import one_sensor, read_range_images
    from lidar_sim_ros.raydrop.completion import CORRUPTIONS
    from lidar_sim_ros.raydrop.range_image import COLUMNS
    from lidar_sim_ros.raydrop.real_scans import filled_scans
    from lidar_sim_ros.raydrop.tuning import completed, denser, pivotal_tuning

    if keep is not None and keep not in CORRUPTIONS:
        raise unknown("value of --keep", keep, CORRUPTIONS)
    model = Model.load(files.model)
    images = one_sensor(read_range_images(files.data, files.topic, columns=COLUMNS), files.data)
    if not 0 <= files.scan_index < len(images):
        raise InputError(f"index must be from 0 to {len(images) - 1}, not {files.scan_index}")
    scan = images.select(np.array([files.scan_index])).with_columns(COLUMNS)
    known = scan.range[0] * CORRUPTIONS[keep or "all"](scan.range.shape[1:])

    if keep or factor > 1:
        metres, drop_logit = completed(model, to_inverse(known), scan.elevation, factor, settings)
    else:
        metres, drop_logit = pivotal_tuning(model, next(filled_scans(scan)), to_inverse(known), settings)
    if keep:
        metres = np.where(known > 0, known, metres)
    _write(files, known, metres, expit(drop_logit), denser(scan.elevation, factor))
    typer.echo(f"{files.output}: {len(metres)} x {metres.shape[1]}")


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
