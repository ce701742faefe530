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
from lidar_sim_ros.simulation.config import refuse_unused, with_config
from lidar_sim_ros.simulation.options import SensorSettings


@with_settings(ExternalSettings, SensorSettings, Weather, Physics, RayDropSettings)
def augment(
    data: Annotated[Path, typer.Argument(help=f"The clouds: {RECORDINGS}.", show_default=False)],
    output: Annotated[Path, typer.Option("--output", "-o", help="The same kind of thing as DATA.")],
    *,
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
    asked = given(values)
    values = with_config(config, asked)
    external = ExternalSettings.pick(values)
    options = SensorSettings.pick(values)
    weather = Weather.pick(values)
    physics = Physics.pick(values)
    dropping = RayDropSettings.pick(values)
    if unused := asked.keys() & {"field_of_view", "rate"}:
        raise InputError(f"{min(unused)} would have no effect: a cloud brings its own rays")
    sensor = Sensor.named(options.sensor)
    if external.source == "recorded":
        refuse_unused(asked, [RayDropSettings], "only --source ideal gets ray-drop")
    ray_drop = RayDrop.from_settings(dropping) if external.source == "ideal" else None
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
                ray_drop=ray_drop or False,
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
