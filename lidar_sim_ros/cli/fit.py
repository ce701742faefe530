"""`lidar-sim fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from lidar_sim_ros.cli.shared import Overwrite, Topic, data_argument, given, with_settings
from lidar_sim_ros.io.staging import check_folder_target, staged_in
from lidar_sim_ros.recordings.fit.options import FitSettings

SENSOR_FILE = "sensor.yaml"
PICTURE = "fit.png"


@with_settings(FitSettings)
def fit(
    recording: Annotated[Path, data_argument("A few scans of your sensor")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help=f"The folder for {SENSOR_FILE} and {PICTURE}.")
    ],
    *,
    topic: Topic = "",
    overwrite: Overwrite = False,
    **values: Any,
) -> None:
    """Make a sensor file from real scans: its beams, its response, its ego mask and its drops."""
    settings = FitSettings(**given(values))
    check_folder_target(output, [SENSOR_FILE, PICTURE], overwrite=overwrite)
    from lidar_sim_ros.recordings.fit.fitting import fit_sensor
    from lidar_sim_ros.recordings.fit.output import write_picture, write_sensor_file

    found = fit_sensor(recording, settings, topic)
    with staged_in(output, overwrite=overwrite) as temporary:
        write_sensor_file(found, temporary / SENSOR_FILE)
        write_picture(found, temporary / PICTURE)
    typer.echo("\n".join([*found.summary, f"sensor: {output / SENSOR_FILE}", f"picture: {output / PICTURE}"]))
