"""`lidar-sim augment`: weather for somebody else's clouds."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import typer

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.augmenter import Augmenter
from lidar_sim_ros.cli.shared import Config, Overwrite, given, progress_bar, with_settings
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.formats.foreign import ForeignSettings
from lidar_sim_ros.formats.output import check_target
from lidar_sim_ros.formats.staging import refuse_own_input, staged, staged_in
from lidar_sim_ros.formats.stored_clouds import READERS, read_stored
from lidar_sim_ros.options import SensorSettings, refuse_unused, with_config
from lidar_sim_ros.raydrop.options import RayDropSettings
from lidar_sim_ros.raydrop.stage import RayDrop
from lidar_sim_ros.sensor.sensor import Sensor


@with_settings(ForeignSettings, SensorSettings, Weather, Physics, RayDropSettings)
def augment(
    data: Annotated[
        Path,
        typer.Argument(help="A rosbag2 folder, an .mcap, a .pcd, .ply or .bin, or a folder of those three."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The same kind of thing as DATA.")],
    topic: Annotated[
        list[str] | None, typer.Option(help="A cloud topic to change; all of them if unset.")
    ] = None,
    config: Config = "",
    overwrite: Overwrite = False,
    **values: Any,
) -> None:
    """Put weather on recorded clouds, or weather, noise and ray-drop on an ideal simulator's."""
    asked, values = given(values), with_config(config, given(values))
    foreign, options, weather = (
        ForeignSettings.pick(values),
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
    if foreign.source == "recorded":
        refuse_unused(asked, [RayDropSettings], "only --source ideal gets ray-drop")
    ray_drop = (foreign.source == "ideal" and RayDrop.from_settings(dropping)) or False
    streams: dict[str, Augmenter] = defaultdict(
        lambda: Augmenter(
            sensor,
            weather,
            **dict(foreign),
            physics=physics,
            ray_drop=ray_drop,
            seed=options.seed,
            threads=options.threads,
        )
    )

    def change(stream: str, records: Array) -> Array:
        return streams[stream].augment(records)

    if not data.exists():
        raise InputError(f"{data} does not exist")
    refuse_own_input(data, output)
    if data.is_dir() and output.suffix.lower() in (*READERS, ".mcap"):
        raise InputError(f"a folder gives a folder: name the output without {output.suffix}")
    if data.is_file() and output.suffix.lower() != data.suffix.lower():
        raise InputError(f"a cloud keeps its format: name the output *{data.suffix}")
    with progress_bar(disable=data.suffix.lower() in READERS) as progress:
        if (data / "metadata.yaml").is_file() or data.suffix.lower() == ".mcap":
            from lidar_sim_ros.formats.bag_copy import copy_bag  # slow to import

            check_target(output, is_bag=data.is_dir(), overwrite=overwrite)
            with staged(output, overwrite=overwrite) as temporary:
                copy_bag(
                    data,
                    temporary,
                    topic or [],
                    change,
                    lambda work, total: progress.track(work, total, description="Copying"),
                )
        else:
            folder = output if data.is_dir() else output.parent
            files = _files(data, output, overwrite)
            with staged_in(folder, overwrite=overwrite) as temporary:
                for source, target in progress.track(files, description="Clouds"):
                    cloud, place = read_stored(source), temporary / target.relative_to(folder)
                    place.parent.mkdir(parents=True, exist_ok=True)
                    try:
                        cloud.save(change(str(source.parent), cloud.records), place)
                    except InputError as error:
                        raise InputError(f"{source}: {error}") from None
    count = sum(stream.next_frame for stream in streams.values())
    note = ", unchanged since no weather is set" if weather.is_clear and foreign.source == "recorded" else ""
    typer.echo(f"{output}: {count} cloud{'s' * (count != 1)}{note}")


def _files(data: Path, output: Path, overwrite: bool) -> list[tuple[Path, Path]]:
    """Each cloud file and where it goes, all checked before any is written."""
    if output.resolve().is_relative_to(data.resolve()):
        raise InputError(f"{output} lies inside the input: choose another place")
    sources = sorted(data.rglob("[!.]*")) if data.is_dir() else [data]
    pairs = [(path, output / path.relative_to(data)) for path in sources if path.suffix.lower() in READERS]
    if not pairs:
        hint = "; `rosbags-convert` converts a ROS 1 bag" * (data.suffix.lower() == ".bag")
        raise InputError(f"{data} is not one rosbag2 or .mcap, and has no {', '.join(READERS)} clouds{hint}")
    for _, target in pairs:
        check_target(target, is_bag=False, overwrite=overwrite)
    return pairs
