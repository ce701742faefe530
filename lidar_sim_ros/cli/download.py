"""`lidar-sim download`: a world's Fuel models."""

from typing import Annotated

import typer
from rich.console import Console
from rich.markup import escape
from rich.progress import DownloadColumn, Progress, TaskID

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.simulation.options import xacro_arguments


def download(
    world: Annotated[
        str,
        typer.Argument(help="An SDF, URDF or xacro file, or the URL of a Fuel model.", show_default=False),
    ],
    scene_arguments: Annotated[
        str, typer.Option(help="The arguments of a xacro file, as name:=value.", show_default=False)
    ] = "",
) -> None:
    """Fetch the models that a world takes from Gazebo's Fuel, into Gazebo's own cache."""
    from lidar_sim_ros.scene.loaders.sdf.download import Downloader  # the loaders are slow to import

    tasks: dict[str, TaskID] = {}
    with Progress(*Progress.get_default_columns(), DownloadColumn(), console=Console(stderr=True)) as bars:

        def report(model: str, done: int, size: int | None) -> None:
            if model not in tasks:
                tasks[model] = bars.add_task(escape(model), total=size)
            bars.update(tasks[model], completed=done)

        downloader = Downloader(report)
        downloader.download(world, xacro_arguments(scene_arguments))
    for folder in downloader.fetched:
        typer.echo(folder)
    if downloader.failures:
        raise InputError(f"could not download {'; '.join(downloader.failures)}")
    if not downloader.fetched:
        typer.echo(f"{world} lacks no model from Fuel")
