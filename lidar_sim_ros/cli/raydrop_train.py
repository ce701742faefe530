"""`lidar-sim raydrop train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from lidar_sim_ros.cli.shared import Topic, data_argument, given, progress_bar, with_settings
from lidar_sim_ros.raydrop.options import MODEL, TrainingSettings


@with_settings(TrainingSettings)
def train(
    data: Annotated[Path, data_argument("Real scans")],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            help="The folder for the run's model and checkpoint. The same command resumes the run.",
        ),
    ],
    *,
    topic: Topic = "",
    **values: Any,
) -> None:
    """Train a ray-drop model on a sensor's real scans."""
    settings = TrainingSettings(**given(values))
    from lidar_sim_ros.raydrop.learning.sources import load_images
    from lidar_sim_ros.raydrop.learning.training import SAMPLES, Trainer

    trainer = Trainer(load_images(data, topic), output, settings)
    with progress_bar(disable=not trainer.group.is_leader) as progress:
        task = progress.add_task("Images seen", total=trainer.total_images, completed=trainer.gan.images_seen)
        for images_seen, losses, score in trainer.train():
            progress.update(task, completed=images_seen)
            if score is not None:
                figures = ", ".join(f"{name} {value:.3f}" for name, value in losses.items())
                progress.console.print(
                    f"{images_seen} images: held-out NLL {score:.4f}; {figures}",
                    highlight=False,
                    soft_wrap=True,
                )
    if trainer.group.is_leader:
        typer.echo(f"model: {output / MODEL}\npictures: {output / SAMPLES}")
