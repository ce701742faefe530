"""`lidar-sim calibration`: the file that a Velodyne driver needs to decode our packets."""

from pathlib import Path
from typing import Annotated

import typer
import yaml

from lidar_sim_ros.cli.shared import Overwrite
from lidar_sim_ros.io.packets.velodyne import velodyne_head
from lidar_sim_ros.io.packets.velodyne_calibration import laser_entries
from lidar_sim_ros.io.staging import staged
from lidar_sim_ros.sensor.sensor import Sensor


def calibration(
    sensor: Annotated[
        str, typer.Argument(help="The name of a Velodyne preset, or a sensor file.", show_default=False)
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The YAML file to write.")],
    overwrite: Overwrite = False,
) -> None:
    """Write the calibration with which a Velodyne driver decodes this sensor's packets."""
    head, model = velodyne_head(Sensor.named(sensor))
    content = {
        "num_lasers": model.lasers,
        "distance_resolution": model.range_step,
        "lasers": laser_entries(head),
    }
    with staged(output, overwrite=overwrite) as temporary:
        temporary.write_text(yaml.safe_dump(content, sort_keys=False))
    typer.echo(f"{output}: {model.lasers} lasers")
