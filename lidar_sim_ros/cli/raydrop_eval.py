"""`lidar-sim raydrop eval`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from lidar_sim_ros.cli.shared import ModelFile, Topic, data_argument, given, progress_bar, with_settings
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.raydrop.model import SHIPPED, Model
from lidar_sim_ros.raydrop.options import EvaluationSettings


@with_settings(EvaluationSettings)
def evaluate(
    data: Annotated[Path, data_argument("Scans that training never saw")],
    train: Annotated[
        Path | None, typer.Option(help="Scans for the baselines; `train` beside DATA if unset.")
    ] = None,
    model: ModelFile = None,
    compare: Annotated[list[Path] | None, typer.Option(help="A further model whose masks to score.")] = None,
    topic: Topic = "",
    **values: Any,
) -> None:
    """Score a model's masks, generated scans, upsampling and restoration beside the baselines."""
    settings, scored = EvaluationSettings(**given(values)), Model.load(model or SHIPPED)
    others = {str(path): Model.load(path) for path in compare or []}
    from lidar_sim_ros.raydrop.learning.evaluation import Evaluation
    from lidar_sim_ros.raydrop.learning.sources import load_images

    test, train = load_images(data, topic), train or data.resolve().parent / "train"
    if not train.exists():
        raise InputError(f"the baselines need training scans, and {train} does not exist: pass --train")
    for title, header, rows in Evaluation(scored, test, load_images(train, topic), settings, _track).tables(
        others
    ):
        cells = [header, *([row[0], *(f"{value:.4f}" for value in row[1:])] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        lines = (
            " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in cells
        )
        typer.echo("\n".join([title, "", *(f"| {line} |" for line in lines), ""]))


def _track(work: Iterable, label: str) -> Iterable:
    with progress_bar() as progress:
        yield from progress.track(work, description=label)
