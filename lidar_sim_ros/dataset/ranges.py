"""Settings that vary: `{from: A, to: B}`, `{one_of: [...]}`, or a list of names."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import model_validator

from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.settings import Settings

MOST_VALUES = 100_000
_KEYS = "from", "to", "log", "one_of"


class Span(Settings):
    """A range of numbers, spaced evenly or, with `log`, evenly in the logarithm."""

    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> "Span":
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("a range must not fall, and with `log` it must start above 0")
        return self

    def at(self, fraction: float, *, integer: bool) -> float:
        """The value at a `fraction` from 0 to 1 of the way up. With `integer`, a whole number."""
        high = self.high + 1 if integer else self.high  # so that rounding down gives the top its turn too
        if self.log:
            value = self.low * (high / self.low) ** fraction
        else:
            value = self.low + (high - self.low) * fraction
        return min(math.floor(value), int(self.high)) if integer else min(value, self.high)


def _parsed(value: Any) -> Span | tuple | Any:
    """A Span, a tuple of choices, a list of parts such as a pose's numbers, or else the value itself."""
    if isinstance(value, list) and value and all(map(_is_name, value)):
        return tuple(value)
    if not isinstance(value, dict):
        return list(value) if isinstance(value, tuple) else value
    for key in value:
        if key not in _KEYS:
            raise unknown("key of a range", str(key), _KEYS)
    if set(value) == {"one_of"} and isinstance(value["one_of"], list) and value["one_of"]:
        return tuple(value["one_of"])
    if set(value) - {"log"} != {"from", "to"}:
        raise InputError("write {from: A, to: B} or {one_of: [A, B, C]}")
    return Span(low=value["from"], high=value["to"], log=value.get("log", False))


def _is_name(value: Any) -> bool:
    """YAML gives a number such as 1e-3 as text, so not all text is a name."""
    if not isinstance(value, str):
        return False
    starts_with_digit = value.lstrip("+-.")[:1].isdigit()
    digits = value.replace("e", "").replace(".", "").replace("-", "")
    return not (starts_with_digit and digits.isdigit())


def draw(value: Any, rng: np.random.Generator, *, integer: bool = False) -> Any:
    """Draw one value. Each number of a list, such as a pose, is drawn separately.

    Args:
        value: A setting as it was written: fixed, or a range.
        rng: The source of the draws.
        integer: Whether the setting is a whole number.
    """
    match parsed := _parsed(value):
        case Span():
            return parsed.at(rng.random(), integer=integer)
        case tuple():
            return draw(parsed[rng.integers(len(parsed))], rng, integer=integer)
        case list():
            return [draw(part, rng, integer=integer) for part in parsed]
    return parsed


def extremes(value: Any, *, integer: bool = False) -> list[Any]:
    """Every choice and both ends of every range. The arguments are those of `draw`."""
    match parsed := _parsed(value):
        case Span():
            return [parsed.at(0, integer=integer), parsed.at(1, integer=integer)]
        case tuple():
            return [end for choice in parsed for end in extremes(choice, integer=integer)]
        case list():
            # Each part's extremes appear once. All their combinations would be too many.
            parts = [extremes(part, integer=integer) for part in parsed]
            longest = max(map(len, parts), default=1)
            return [[part[k % len(part)] for part in parts] for k in range(longest)]
    return [parsed]


def check_size(value: Any) -> None:
    """Refuse a vast or an endless value, which YAML's aliases can make of a small file."""
    parts = [value]
    for part in parts:  # the list grows as it is read
        if isinstance(part, dict):
            parts.extend(part.values())
        elif isinstance(part, list):
            parts.extend(part)
        if len(parts) > MOST_VALUES:
            raise InputError(f"the settings hold more than {MOST_VALUES:,} values")


def map_strings(value: Any, change: Callable[[str], Any]) -> Any:
    """The same value or range, with each string in it passed through `change`."""
    if isinstance(value, dict):
        return {key: map_strings(part, change) for key, part in value.items()}
    if isinstance(value, list):
        return [map_strings(part, change) for part in value]
    return change(value) if isinstance(value, str) else value
