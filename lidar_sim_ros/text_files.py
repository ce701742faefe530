"""YAML files and tables of numbers, as editors and spreadsheets save them."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.errors import InputError

LARGEST_YAML, LARGEST_TEXT = 32 * 2**20, 512 * 2**20  # bytes
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_COMMENT = re.compile(r"#(?![a-z/0]+[!?]|n/a).*")  # and not a spreadsheet's #DIV/0!


class _Loader(yaml.composer.Composer, yaml.CSafeLoader):  # type: ignore[misc]
    """libyaml's speed without its composer, which overflows the stack on deep nesting."""

    def __init__(self, raw: bytes) -> None:
        yaml.CSafeLoader.__init__(self, raw)
        yaml.composer.Composer.__init__(self)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """PyYAML would keep the last of a repeated key, and so lose a first `objects:` list."""
        node, seen = super().compose_mapping_node(anchor), set()
        for key in (key for key, _ in node.value if isinstance(key.value, str) and key.value != "<<"):
            if key.value in seen:
                raise ValueError(f"{key.value!r} is given again on line {key.start_mark.line + 1}")
            seen.add(key.value)
        return node


class Table(NamedTuple):
    heads: list[list[str]]  # the rows above the numbers, in lower case
    rows: list[str]
    delimiter: str | None

    def find(self, *patterns: str) -> list[int] | None:
        """A column for each pattern, by the last row of titles that has them all."""
        for titles in reversed(self.heads):
            places = [next((k for k, x in enumerate(titles) if re.search(p, x)), -1) for p in patterns]
            if min(places) >= 0 and len(set(places)) == len(places):
                return places
        return None

    def numbers(self, columns: list[int] | None = None) -> Array:
        if not self.rows:
            raise InputError("it has no rows of numbers")
        try:
            return np.loadtxt(self.rows, delimiter=self.delimiter, comments=None, usecols=columns, ndmin=2)
        except ValueError as error:
            raise InputError(f"its numbers are malformed: {str(error).split('; use')[0]}") from None


def read_text(path: Path) -> str:
    text = _read(path, LARGEST_TEXT).decode("utf-8-sig", "replace")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text: save it as that")
    return text


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file."""
    raw = _read(path, LARGEST_YAML)
    try:
        content = yaml.load(raw, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:  # an impossible date is a ValueError
        cause = " ".join(str(error).replace('in "<byte string>",', "at").split())
        raise InputError(f"{path} is not valid YAML: {cause}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold lines of the form 'name: value'")
    return {str(name): value for name, value in content.items()}


def read_table(path: Path) -> Table:
    """Numbers parted by semicolons, tabs, commas or spaces, after any lines of text."""
    lines = read_text(path).lower().replace('"', "").splitlines()
    start = next((k for k, line in enumerate(lines) if _holds_numbers(line)), len(lines))
    rows = [row for line in lines[start:] if (row := _COMMENT.sub("", line).rstrip(" \t,;"))]
    delimiter = next((mark for mark in ";\t," if rows and mark in rows[0].strip()), None)
    heads = [re.split("[;\t,]" if re.search("[;\t,]", x) else " +", x.lstrip("# ")) for x in lines[:start]]
    if delimiter != ",":
        rows = [row.replace(",", ".") for row in rows]  # a decimal comma
    return Table(heads, rows, None if delimiter == "\t" and " " in rows[0] else delimiter)


def _holds_numbers(line: str) -> bool:
    """Mostly, so that a first row with one bad cell is not taken for a title."""
    cells = re.findall(r"[^\s,;]+", _COMMENT.sub("", line))
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > max(1, len(cells) / 2)


def _read(path: Path, largest: int) -> bytes:
    try:
        if (size := path.stat().st_size) > largest:
            raise InputError(f"{path} has {size >> 20:,} MB; the limit for such a file is {largest >> 20} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
