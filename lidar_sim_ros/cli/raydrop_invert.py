"""`lidar-sim raydrop invert`, `upsample` and `restore`: pivotal tuning on one scan."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from lidar_sim_ros.cli.shared import ModelFile, Overwrite, Topic, data_argument, given, with_settings
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.inputs import as_input
from lidar_sim_ros.io.staging import check_file_target, staged
from lidar_sim_ros.raydrop.holes import to_inverse
from lidar_sim_ros.raydrop.model import SHIPPED, Model
from lidar_sim_ros.raydrop.options import TuningSettings

Data = Annotated[Path, data_argument("The scan")]
Output = Annotated[
    Path, typer.Option("--output", "-o", help="A .npz of range and drop probability, or a .png.")
]
Index = Annotated[int, typer.Option(help="Which scan, if DATA holds several.")]


@with_settings(TuningSettings)
def invert(
    data: Data,
    output: Output,
    index: Index = 0,
    model: ModelFile = None,
    topic: Topic = "",
    overwrite: Overwrite = False,
    **values: Any,
) -> None:
    """Fit the generator to a scan, for its hole-free ranges and its ray-drop map."""
    _tune(data, output, index, model, topic, overwrite, values)


@with_settings(TuningSettings)
def upsample(
    data: Data,
    output: Output,
    factor: Annotated[int, typer.Option(help="2 or 4 times the rows and the columns.")] = 2,
    index: Index = 0,
    model: ModelFile = None,
    topic: Topic = "",
    overwrite: Overwrite = False,
    **values: Any,
) -> None:
    """Fit the generator to a scan, and read it out at denser angles."""
    if factor not in (2, 4):
        raise InputError(f"factor must be 2 or 4, not {factor}")
    _tune(data, output, index, model, topic, overwrite, values, factor=factor)


@with_settings(TuningSettings)
def restore(
    data: Data,
    output: Output,
    keep: Annotated[
        str, typer.Option(help="What to restore from: all, rows (1 in 8) or points (10%).")
    ] = "all",
    index: Index = 0,
    model: ModelFile = None,
    topic: Topic = "",
    overwrite: Overwrite = False,
    **values: Any,
) -> None:
    """Fill what a scan lacks from the generator. Measured ranges stay as they are."""
    _tune(data, output, index, model, topic, overwrite, values, keep=keep)


def _tune(
    data: Path,
    output: Path,
    index: int,
    model: Path | None,
    topic: str,
    overwrite: bool,
    values: dict[str, Any],
    *,
    factor: int = 1,
    keep: str | None = None,
) -> None:
    settings = TuningSettings(**given(values))
    if output.suffix.lower() not in (".npz", ".png"):
        raise InputError(f"cannot write {output}: use .npz or .png")
    as_input(data)
    check_file_target(output, overwrite=overwrite)
    from lidar_sim_ros.io.plots.panels import Panel, save_panels
    from lidar_sim_ros.raydrop.learning.completion import CORRUPTIONS, anchored
    from lidar_sim_ros.raydrop.learning.sources import load_images
    from lidar_sim_ros.raydrop.learning.tuning import denser, pivotal_tuning

    if keep is not None and keep not in CORRUPTIONS:
        raise unknown("value of --keep", keep, CORRUPTIONS)
    images = load_images(data, topic)
    if not 0 <= index < len(images):
        raise InputError(f"index must be from 0 to {len(images) - 1}, not {index}")
    known, elevation = (
        images.range[index] * CORRUPTIONS[keep or "all"](images.range.shape[1:]),
        images.domain.elevation,
    )
    metres, drop = pivotal_tuning(
        Model.load(model or SHIPPED), to_inverse(known), elevation, factor=factor, settings=settings
    )
    metres = anchored(metres, to_inverse(known)) if keep or factor > 1 else metres
    metres = np.where(known > 0, known, metres) if keep else metres
    beams = images.beams  # the rows after them only pad the image
    known, metres, drop, elevation = (
        known[:beams],
        metres[: factor * beams],
        drop[: factor * beams],
        elevation[:beams],
    )
    with staged(output, overwrite=overwrite) as temporary, temporary.open("wb") as file:
        if output.suffix.lower() == ".npz":
            np.savez(
                file,
                format=1,
                input=known,
                range=metres,
                drop_probability=drop,
                elevation=denser(elevation, factor),
            )
        else:
            save_panels(
                [Panel("Input", known), Panel("Range", metres), Panel("Drop probability", drop, False)], file
            )
    typer.echo(f"{output}: {metres.shape[0]} x {metres.shape[1]}")
