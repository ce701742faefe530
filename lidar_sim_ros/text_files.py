"""YAML files and tables of numbers, as editors and spreadsheets save them."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.errors import InputError

LARGEST_YAML, LARGEST_TEXT = 32 * 2**20, 512 * 2**20  # bytes
_NUMBER_FIRST = re.compile(r"^[ \t]*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?(?![^\s,;])", re.MULTILINE)


class _Loader(yaml.composer.Composer, yaml.CSafeLoader):  # type: ignore[misc]
    """libyaml's speed without its composer, which overflows the stack on deep nesting."""

    def __init__(self, raw: bytes) -> None:
        yaml.CSafeLoader.__init__(self, raw)
        yaml.composer.Composer.__init__(self)


class Table(NamedTuple):
    titles: list[str]  # of the last row before the numbers, in lower case
    rows: list[str]
    delimiter: str | None

    def numbers(self, columns: list[int] | None = None) -> Array:
        try:
            return np.loadtxt(self.rows, delimiter=self.delimiter, usecols=columns, ndmin=2)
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
    text = read_text(path).replace("\r", "\n").replace('"', "")
    start = found.start() if (found := _NUMBER_FIRST.search(text)) else len(text)
    head, first = text[:start].lower().strip(" \t\n,;").rpartition("\n")[2], text[start:].partition("\n")[0]
    delimiter = next((mark for mark in ";\t," if mark in (first or head).strip()), None)
    body = text[start:] if delimiter == "," else text[start:].replace(",", ".")  # a decimal comma
    rows = [row for line in body.splitlines() if (row := line.partition("#")[0].rstrip(" \t,;."))]
    parts = re.split("[;\t,]" if re.search("[;\t,]", head) else " +", head.lstrip("# "))
    return Table(
        [title.strip() for title in parts], rows, None if delimiter == "\t" and " " in first else delimiter
    )


def _read(path: Path, largest: int) -> bytes:
    try:
        if (size := path.stat().st_size) > largest:
            raise InputError(f"{path} has {size >> 20:,} MB; the limit for such a file is {largest >> 20} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
