"""`lidar-sim augment`: weather for somebody else's clouds."""

from pathlib import Path
from typing import Annotated, Any

import typer

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.cli.shared import Config, Overwrite, given, progress_bar, with_settings
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.io.clouds.bin_files import FEWEST_COLUMNS
from lidar_sim_ros.io.clouds.external import ChangedCloud, ExternalSettings
from lidar_sim_ros.io.recording.entries import RECORDINGS, is_cloud_file
from lidar_sim_ros.io.recording.rewriting import Rewriter
from lidar_sim_ros.raydrop.options import RayDropSettings
from lidar_sim_ros.raydrop.stage import RayDrop
from lidar_sim_ros.sensor.sensor import Sensor
from lidar_sim_ros.simulation.augmenter import Augmenter
from lidar_sim_ros.simulation.options import SensorSettings, refuse_unused, with_config


@with_settings(ExternalSettings, SensorSettings, Weather, Physics, RayDropSettings)
def augment(
    data: Annotated[Path, typer.Argument(help=f"The clouds: {RECORDINGS}.", show_default=False)],
    output: Annotated[Path, typer.Option("--output", "-o", help="The same kind of thing as DATA.")],
    topic: Annotated[
        list[str] | None, typer.Option(help="A cloud topic to change; if unset, those that are a LiDAR's.")
    ] = None,
    columns: Annotated[
        int, typer.Option(help="Floats in each row of a .bin; if unset, its values tell.", show_default=False)
    ] = 0,
    config: Config = "",
    overwrite: Overwrite = False,
    **values: Any,
) -> None:
    """Put weather on recorded clouds, or weather, noise and ray-drop on an ideal simulator's."""
    asked, values = given(values), with_config(config, given(values))
    external, options, weather = (
        ExternalSettings.pick(values),
        SensorSettings.pick(values),
        Weather.pick(values),
    )
    physics, dropping, sensor = (
        Physics.pick(values),
        RayDropSettings.pick(values),
        Sensor.named(options.sensor),
    )
    if "field_of_view" in asked:
        raise InputError("field_of_view would have no effect: a cloud brings its own rays")
    if external.source == "recorded":
        refuse_unused(asked, [RayDropSettings], "only --source ideal gets ray-drop")
    ray_drop = (external.source == "ideal" and RayDrop.from_settings(dropping)) or False
    if columns and columns < FEWEST_COLUMNS:
        raise InputError(f"columns must be at least {FEWEST_COLUMNS}, for x, y and z")
    streams: dict[str, Augmenter] = {}

    def change(stream: str, records: Array, intensity_scale: float | None) -> ChangedCloud:
        if stream not in streams:
            streams[stream] = Augmenter(
                sensor,
                weather,
                source=external.source,
                intensity_scale=external.intensity_scale or intensity_scale,
                physics=physics,
                ray_drop=ray_drop,
                seed=options.seed,
                threads=options.threads,
            )
        return streams[stream].change(records)

    with progress_bar(disable=is_cloud_file(data)) as progress:
        task = progress.add_task("Copying", total=None)
        rewriter = Rewriter(
            change,
            lambda done, total: progress.update(task, completed=done, total=total),
            topics=topic or [],
            columns=columns,
        )
        rewriter.rewrite(data, output, overwrite=overwrite)
    count = sum(stream.next_frame for stream in streams.values())
    note = ", unchanged since no weather is set" if weather.is_clear and external.source == "recorded" else ""
    typer.echo(f"{output}: {count} cloud{'s' * (count != 1)}{note}")
