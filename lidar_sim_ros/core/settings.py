"""The base of every settings class. ROS parameters, options, files and the reference page come from them."""

import re
import reprlib
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from lidar_sim_ros.core.errors import InputError, unknown

S = TypeVar("S", bound="Settings")
_SHORT = reprlib.Repr()  # YAML's aliases can make a small file a vast value
_SHORT.maxlevel, _SHORT.maxstring = 2, 60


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
            given = "" if isinstance(first["input"], dict) else f" (got {_SHORT.repr(first['input']):.60})"
            raise InputError(f"{name}: {problem[0].lower()}{problem[1:]}{given}".removeprefix(": ")) from None

    @field_validator("*", mode="before")
    @classmethod
    def _whole_with_exponent(cls, value: Any, field: ValidationInfo) -> Any:
        """YAML and the command line give 1e3 as text, which pydantic takes only for a float."""
        if isinstance(value, str) and cls.model_fields[field.field_name or ""].annotation is int:
            return float(value) if re.fullmatch(r"\d+(\.\d*)?[eE]\+?\d+", value) else value
        return value

    @classmethod
    def pick(cls: type[S], values: Mapping[str, Any]) -> S:
        """Build from those of `values` that belong to this class."""
        return cls(**{name: value for name, value in values.items() if name in cls.model_fields})

    def changed(self: S, changes: Mapping[str, Any]) -> S:
        """A copy with those of `changes` that belong to this class."""
        return self.pick({**dict(self), **changes})

    def in_force(self) -> dict[str, Any]:
        """The values by name. Setting them one at a time, in any order, gives these settings again."""
        return dict(self)
