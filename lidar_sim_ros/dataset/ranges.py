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
    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> "Span":
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("a range must not fall, and with `log` it must start above 0")
        return self

    def at(self, share: float, whole: bool) -> float:
        high = self.high + whole
        value = self.low * (high / self.low) ** share if self.log else self.low + (high - self.low) * share
        return min(math.floor(value), int(self.high)) if whole else min(value, self.high)


def _parsed(value: Any) -> Span | tuple | Any:
    """A Span, a tuple of choices, or the value itself."""
    if isinstance(value, list) and value and all(isinstance(x, str) and not _is_number(x) for x in value):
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


def _is_number(text: str) -> bool:
    return (
        text.lstrip("+-.")[:1].isdigit() and text.replace("e", "").replace(".", "").replace("-", "").isdigit()
    )


def drawn(value: Any, rng: np.random.Generator, whole: bool = False) -> Any:
    """One value. Each number of a list, such as a pose, is drawn for itself."""
    match parsed := _parsed(value):
        case Span():
            return parsed.at(rng.random(), whole)
        case tuple():
            return drawn(parsed[rng.integers(len(parsed))], rng, whole)
        case list():
            return [drawn(part, rng, whole) for part in parsed]
    return parsed


def check_extent(value: Any) -> None:
    """YAML's aliases can make a small file a vast or an endless value."""
    parts = [value]
    for part in parts:
        parts += part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
        if len(parts) > MOST_VALUES:
            raise InputError(f"the settings hold more than {MOST_VALUES:,} values")


def extremes(value: Any, whole: bool = False) -> list[Any]:
    """Every choice, and both ends of every range."""
    match parsed := _parsed(value):
        case Span():
            return [parsed.at(0, whole), parsed.at(1, whole)]
        case tuple():
            return [end for choice in parsed for end in extremes(choice, whole)]
        case list():
            parts = [extremes(part, whole) for part in parsed]
            return [[part[k % len(part)] for part in parts] for k in range(max(map(len, parts), default=1))]
    return [parsed]


def each_text(value: Any, change: Callable[[str], Any]) -> Any:
    """The same choices, with each text changed."""
    if isinstance(value, dict):
        return {key: each_text(part, change) for key, part in value.items()}
    if isinstance(value, list):
        return [each_text(part, change) for part in value]
    return change(value) if isinstance(value, str) else value
