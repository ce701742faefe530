"""`lidar-sim raydrop train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from lidar_sim_ros.cli.shared import Topic, data_argument, given, progress_bar, with_settings
from lidar_sim_ros.raydrop.options import MODEL, TrainingSettings


@with_settings(TrainingSettings)
def train(
    data: Annotated[list[Path], data_argument("Real scans, of one sensor or of several")],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            help="The folder for the run's model and checkpoint. The same command resumes the run.",
        ),
    ],
    *,
    simulated: Annotated[
        Path | None,
        typer.Option(help="Simulated scans without ray-drop, such as a data set. They teach geometry only."),
    ] = None,
    topic: Topic = "",
    **values: Any,
) -> None:
    """Train a ray-drop model on real scans."""
    settings = TrainingSettings(**given(values))
    from lidar_sim_ros.raydrop.learning.data import TrainingData
    from lidar_sim_ros.raydrop.learning.training import SAMPLES, Trainer

    trainer = Trainer(TrainingData.read(data, simulated, topic), output, settings)
    with progress_bar(disable=not trainer.group.is_leader) as progress:
        task = progress.add_task("Steps", total=trainer.preset.steps, completed=trainer.gan.step)
        for step, losses, score in trainer.train():
            progress.update(task, completed=step)
            if score is not None:
                figures = ", ".join(f"{name} {value:.3f}" for name, value in losses.items())
                progress.console.print(
                    f"Step {step}: held-out NLL {score:.4f}; {figures}",
                    highlight=False,
                    soft_wrap=True,
                )
    if trainer.group.is_leader:
        typer.echo(f"model: {output / MODEL}\npictures: {output / SAMPLES}")
