"""What the commands share: options made from settings classes, and the progress bar."""

import inspect
import signal
from collections.abc import Callable
from typing import Annotated, Any

import typer
from pydantic.fields import FieldInfo
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from lidar_sim_ros.core.settings import Settings, choices, number_type
from lidar_sim_ros.io.recording.entries import RECORDINGS
from lidar_sim_ros.simulation.config import CONFIG_HELP

ENDINGS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
_METAVARS: dict[type | None, str] = {float: "NUMBER", int: "INTEGER"}
Command = Callable[..., None]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
Config = Annotated[str, typer.Option(help=CONFIG_HELP, show_default=False)]
ModelName = Annotated[
    str, typer.Option(help="A model file, or `kitti`. If unset, it is the default model.", show_default=False)
]
Topic = Annotated[str, typer.Option(help="The cloud topic, if a bag has several.", show_default=False)]


def with_settings(
    *kinds: type[Settings], defaults: dict[str, str] | None = None
) -> Callable[[Command], Command]:
    """Give a command one option for each setting. Its **values get None for those not given."""

    def decorate(command: Command) -> Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        fields = {
            name: field for kind in kinds for name, field in kind.model_fields.items() if name != "format"
        }
        made = [
            _option(name, field, (defaults or {}).get(name, field.default)) for name, field in fields.items()
        ]
        command.__signature__ = inspect.Signature([*own, *made])  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in (*own, *made)}
        return command

    return decorate


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _option(name: str, field: FieldInfo, default: Any) -> inspect.Parameter:
    # Values pass as text, so that the settings class words every refusal.
    kind: Any = bool if field.annotation in (bool, bool | None) else str
    metavar = _METAVARS.get(number_type(field))
    if choices(field):
        metavar = "|".join(map(str, choices(field)))
    elif name in ("pose", "base_pose", "mount", "imu_mount"):
        kind = tuple[str, str, str, str, str, str]
        metavar = "X Y Z ROLL PITCH YAW"
    elif name.endswith("_bias"):
        kind = tuple[str, str, str]
        metavar = "X Y Z"
    elif name == "field_of_view":
        kind = tuple[str, str]
        metavar = "FROM TO"
    note = "" if default in (None, "") else f"  [default: {default}]"
    option = typer.Option(help=f"{field.description}{note}", metavar=metavar, show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def progress_bar(*, disable: bool = False) -> Progress:
    return Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), disable=disable
    )


def data_argument(text: str) -> Any:
    return typer.Argument(help=f"{text}: {RECORDINGS}; or .npz range images.", show_default=False)
