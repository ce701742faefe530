"""`lidar-sim raydrop eval`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from lidar_sim_ros.cli.shared import ModelName, Topic, data_argument, given, progress_bar, with_settings
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.markdown import markdown_table
from lidar_sim_ros.raydrop.model import Model
from lidar_sim_ros.raydrop.options import EvaluationSettings


@with_settings(EvaluationSettings)
def evaluate(
    data: Annotated[Path, data_argument("Scans that training never saw")],
    *,
    train: Annotated[
        Path | None,
        typer.Option(help="The scans that the baselines learn from. By default, `train` beside DATA."),
    ] = None,
    model: ModelName = "",
    compare: Annotated[
        list[str] | None,
        typer.Option(help="A further model whose masks are scored too. It may be given several times."),
    ] = None,
    topic: Topic = "",
    **values: Any,
) -> None:
    """Score a model's masks, generated scans, upsampling and restoration beside the baselines."""
    settings = EvaluationSettings(**given(values))
    scored = Model.load(model)
    others = {name: Model.load(name) for name in compare or []}
    from lidar_sim_ros.io.recording.range_images import read_range_images
    from lidar_sim_ros.raydrop.learning.evaluation import Evaluation
    from lidar_sim_ros.raydrop.range_image import COLUMNS

    test = read_range_images(data, topic, columns=COLUMNS)
    train = train or data.resolve().parent / "train"
    if not train.exists():
        raise InputError(f"the baselines need training scans, and {train} does not exist: pass --train")
    evaluation = Evaluation(scored, test, read_range_images(train, topic, columns=COLUMNS), settings, _track)
    for title, header, rows in evaluation.tables(others):
        cells = [[name, *(f"{number:.4f}" for number in numbers)] for name, *numbers in rows]
        typer.echo(f"{title}\n\n{markdown_table(header, cells)}\n")


def _track(work: Iterable, label: str) -> Iterable:
    with progress_bar() as progress:
        yield from progress.track(work, description=label)
