"""`lidar-sim compare`."""

from pathlib import Path
from typing import Annotated

import typer

from lidar_sim_ros.cli.shared import Overwrite, Topic, data_argument
from lidar_sim_ros.io.staging import check_folder_target, staged_in

REPORT = "report.md"
SCANS = "scans.png"
STATISTICS = "statistics.png"


def compare(
    real: Annotated[Path, data_argument("The real scans")],
    simulated: Annotated[
        Path, typer.Argument(help="The simulated scans, or any others.", show_default=False)
    ],
    *,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help=f"A folder for {REPORT}, {SCANS} and {STATISTICS}.")
    ] = None,
    topic: Topic = "",
    simulated_topic: Annotated[
        str, typer.Option(help="The same for the second recording.", show_default=False)
    ] = "",
    overwrite: Overwrite = False,
) -> None:
    """Set two recordings side by side, and say what tells them apart."""
    if output:
        check_folder_target(output, [REPORT, SCANS, STATISTICS], overwrite=overwrite)
    from lidar_sim_ros.recordings.compare import report
    from lidar_sim_ros.recordings.compare.pairing import read_pair

    pair = read_pair(real, simulated, (topic, simulated_topic))
    rows = report.compare(pair)
    text = report.as_text(pair, rows)
    typer.echo(text, nl=False)
    if output:
        with staged_in(output, overwrite=overwrite) as temporary:
            (temporary / REPORT).write_text(text, "utf-8")
            report.draw_scans(pair, temporary / SCANS)
            report.draw_statistics(rows, temporary / STATISTICS)
        typer.echo(f"\npictures: {output / SCANS}, {output / STATISTICS}")
