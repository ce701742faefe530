"""The base of every settings class. ROS parameters, options, files and the reference page come from them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lidar_sim_ros.errors import InputError, unknown

S = TypeVar("S", bound="Settings")


def setting(default: Any, text: str, **limits: Any) -> Any:
    """Declare a setting. `text` gives its meaning and unit; a default of ... makes it required."""
    return Field(default, description=text, **limits)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    def __init__(self, /, **values: Any) -> None:
        for name in values:
            if name not in type(self).model_fields:
                raise unknown("setting", name, type(self).model_fields)
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            name, problem = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
            given = "" if isinstance(first["input"], dict) else f" (got {first['input']!r:.60})"
            raise InputError(f"{name}: {problem[0].lower()}{problem[1:]}{given}".removeprefix(": ")) from None

    @classmethod
    def pick(cls: type[S], values: Mapping[str, Any]) -> S:
        """Build from those of `values` that belong to this class."""
        return cls(**{name: value for name, value in values.items() if name in cls.model_fields})

    def changed(self: S, changes: Mapping[str, Any]) -> S:
        """A copy with those of `changes` that belong to this class."""
        return self.pick({**dict(self), **changes})


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file."""
    try:
        content = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold lines of the form 'name: value'")
    return {str(name): value for name, value in content.items()}
