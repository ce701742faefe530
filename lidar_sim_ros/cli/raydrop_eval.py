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
    *,
    train: Annotated[
        Path | None,
        typer.Option(help="The scans that the baselines learn from. By default, `train` beside DATA."),
    ] = None,
    model: ModelFile = None,
    compare: Annotated[
        list[Path] | None,
        typer.Option(help="A further model whose masks are scored too. It may be given several times."),
    ] = None,
    topic: Topic = "",
    **values: Any,
) -> None:
    """Score a model's masks, generated scans, upsampling and restoration beside the baselines."""
    settings = EvaluationSettings(**given(values))
    scored = Model.load(model or SHIPPED)
    others = {str(path): Model.load(path) for path in compare or []}
    from lidar_sim_ros.raydrop.learning.evaluation import Evaluation
    from lidar_sim_ros.raydrop.learning.sources import load_images

    test = load_images(data, topic)
    train = train or data.resolve().parent / "train"
    if not train.exists():
        raise InputError(f"the baselines need training scans, and {train} does not exist: pass --train")
    evaluation = Evaluation(scored, test, load_images(train, topic), settings, _track)
    for title, header, rows in evaluation.tables(others):
        typer.echo(f"{title}\n\n{_markdown_table(header, rows)}\n")


def _markdown_table(header: list[str], rows: list[tuple]) -> str:
    """Each row is a name and then numbers."""
    body = [[name, *(f"{value:.4f}" for value in values)] for name, *values in rows]
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    rule = ["-" * width for width in widths]
    lines = []
    for row in (header, rule, *body):
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _track(work: Iterable, label: str) -> Iterable:
    with progress_bar() as progress:
        yield from progress.track(work, description=label)
