"""Tables of numbers, as programs and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.text_files import read_text

Units = Mapping[str, float]  # by a unit's name, the factor that converts it to the main unit
SECONDS: Units = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s", "usec", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nsec", "nanoseconds"], 1e-9),
}
METRES: Units = {
    **dict.fromkeys(["m", "metre", "metres", "meter", "meters"], 1.0),
    **{"km": 1e3, "cm": 1e-2, "mm": 1e-3, "ft": 0.3048},
}
DEGREES: Units = {
    **dict.fromkeys(["deg", "degree", "degrees", "\N{DEGREE SIGN}"], 1.0),
    **dict.fromkeys(["rad", "radian", "radians"], math.degrees(1)),
}
_ALL_UNITS = {*SECONDS, *METRES, *DEGREES}
_TITLE_UNITS = _ALL_UNITS - {"sec", "secs", "nsec"}  # ROS splits a stamp into fields with those names
_DELIMITERS = ";\t,"
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?")
_NO_VALUE = r"#n/a|#nv|#[a-z/0]+[!?]|#{3,}(?=[,;\t])"  # a spreadsheet's errors, which are not comments
_LOST_NUMBER = re.compile(rf"{_NO_VALUE}|#+|[-+]?(nan|inf)|n/?a|null|none")
_COMMENT = re.compile(rf"(^|(?<=[\s,;]))(?!{_NO_VALUE})#.*")
_GROUPED = {  # by the thousands separator
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


class Title(NamedTuple):
    """A column's heading."""

    name: str  # its words in lower case, joined by "_"
    unit: str  # empty if it gives none


class Caption(NamedTuple):
    """A line above the numbers."""

    cells: list[str]
    spaced: bool  # only spaces separate its cells, so it may be a sentence
    comment: bool


@dataclass(frozen=True)
class Table:
    """The cells of a table file, as lower-case text."""

    titles: list[Title]  # empty if it has no row of titles
    rows: list[tuple[str, ...]]
    lines: list[int]  # where each row is in the file, from 1
    delimiter: str  # a space stands for any run of white space

    @property
    def width(self) -> int:
        """The number of cells in the first row."""
        return len(self.rows[0])

    def column(self, pattern: str) -> int | None:
        """The index of the column whose whole name matches the regular expression `pattern`, if any."""
        found = [k for k, title in enumerate(self.titles) if re.fullmatch(pattern, title.name)]
        if len(found) > 1:
            first, second = (self.titles[k].name for k in found[:2])
            raise InputError(f"its columns {first!r} and {second!r} are ambiguous: remove or rename one")
        return found[0] if found else None

    def listed_titles(self) -> str:
        """The columns' names, for an error message."""
        return ", ".join(title.name for title in self.titles[:40])

    def scale(self, column: int, units: Units) -> float:
        """The factor that converts a column to the main unit of `units`; 1 if its title gives no unit."""
        name, unit = self.titles[column] if self.titles else ("", "")
        if unit and unit not in units:
            raise InputError(f"its column {name!r} is in {unit!r}, which is not one of {', '.join(units)}")
        return units.get(unit, 1.0)

    def numbers(self, columns: Sequence[int]) -> Array:
        """Rows x `columns` float64: the values as they are written, not yet scaled by their units."""
        self._check_widths()
        cells = [row[k] if k < len(row) else "" for row in self.rows for k in columns]
        if "," in "".join(cells):
            cells = _with_decimal_points(cells, self.delimiter)
        try:
            return np.array(cells, float).reshape(len(self.rows), len(columns))
        except ValueError:
            bad = next(k for k, cell in enumerate(cells) if not _is_float(cell))
            row, position = divmod(bad, len(columns))
            column = columns[position]
            name = repr(self.titles[column].name) if self.titles else column + 1
            raise InputError(
                f"its numbers are malformed: line {self.lines[row]} has {cells[bad]!r} in column {name}"
            ) from None

    def _check_widths(self) -> None:
        """Refuse rows whose cells have shifted: by a number too many or, between spaces, one too few."""
        width = len(self.titles) or self.width
        for line, row in zip(self.lines, self.rows, strict=True):
            if len(row) == width:
                continue
            has_extra_number = any(map(_NUMBER.fullmatch, row[width:]))
            lacks_cell = len(row) < width and self.delimiter == " "
            if has_extra_number or lacks_cell:
                raise InputError(f"its numbers are malformed: line {line} has {len(row)} cells, not {width}")


def read_table(path: Path, known_titles: str) -> Table:
    """Read numbers separated by semicolons, tabs, commas or spaces, below any captions, titles and units.

    Args:
        path: A text file.
        known_titles: A regular expression for the names of the columns that the caller looks for. It tells a
            comment that holds the titles from a comment in prose.
    """
    lines = read_text(path).lower().splitlines()
    start = _first_row(lines)
    body = {}  # by line number
    for number, line in enumerate(lines[start:], start + 1):
        if text := _uncommented(line):
            body[number] = text
    try:
        delimiter = _delimiter(body[start + 1])
        rows = _cells(body.values(), delimiter)
        captions = [_caption(line) for line in lines[:start]]
    except csv.Error as error:
        raise InputError(f"its cells are malformed: {error}") from None
    titles = _titles([caption for caption in captions if caption.cells], len(rows[0]), known_titles)
    return Table(titles, rows, list(body), delimiter)


def _first_row(lines: list[str]) -> int:
    """The index of the first line of numbers."""
    for index, line in enumerate(lines):
        if _holds_numbers(line):
            return index
    words = " ".join(lines).split()
    if words and all(map(_NUMBER.fullmatch, words)):  # a single column, with no title
        return next(index for index, line in enumerate(lines) if line.strip())
    raise InputError("it has no rows of numbers")


def _uncommented(line: str) -> str:
    return (_COMMENT.sub("", line) if "#" in line else line).rstrip(" " + _DELIMITERS)


def _delimiter(line: str) -> str:
    unquoted = re.sub(r'"[^"]*"', "0", line).strip()
    delimiter = next((mark for mark in _DELIMITERS if mark in unquoted), " ")
    tabs_and_spaces = delimiter == "\t" and re.search(r"\d +[-+.\d]", unquoted)
    decimal_commas = delimiter == "," and re.fullmatch(r"[-+]?\d+(,\d+)?( +[-+]?\d+(,\d+)?)+", unquoted)
    return " " if tabs_and_spaces or decimal_commas else delimiter


def _cells(lines: Iterable[str], delimiter: str) -> list[tuple[str, ...]]:
    if delimiter == " ":
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    return list(map(tuple, reader))  # a million lists would keep the garbage collector busy


def _holds_numbers(line: str) -> bool:
    """Whether most cells are numbers. Asking for all would take a first row with a bad cell for titles."""
    cells = re.findall(r'[^\s,;"]+', _uncommented(line))
    numbers = sum(bool(_NUMBER.fullmatch(cell) or _LOST_NUMBER.fullmatch(cell)) for cell in cells)
    starts_with_error = bool(cells and re.fullmatch(_NO_VALUE, cells[0]))
    return (starts_with_error or numbers > max(1, len(cells) / 2)) and not line.lstrip().startswith("%")


def _caption(line: str) -> Caption:
    text = re.sub(r"^(format|columns|fields): +", "", line.lstrip("#%/ ")).rstrip(" " + _DELIMITERS)
    delimiter = _delimiter(text)
    if delimiter == " ":
        text = re.sub(r"(?<=\w)\s+(?=[\[(])", "", text)  # a unit stays with its title
        text = re.sub(r"\b(laser|channel) (id|no)\b", r"\1_\2", text)
    cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    cells = [cell.strip() for cell in cells] if any(cells) else []
    return Caption(cells, spaced=delimiter == " ", comment=line.lstrip().startswith(("#", "%", "//")))


def _titles(captions: list[Caption], width: int, known_titles: str) -> list[Title]:
    """The titles in the caption that names the most known columns, or else has a cell for every column."""

    def count_known(caption: Caption) -> int:
        return sum(bool(re.fullmatch(known_titles, _title(cell).name)) for cell in caption.cells)

    def could_be_titles(caption: Caption) -> bool:
        if caption.comment and caption.spaced:
            return count_known(caption) >= max(2, len(caption.cells) / 3)
        return count_known(caption) >= 2 or len(caption.cells) >= width

    candidates = [k for k, caption in enumerate(captions) if could_be_titles(caption)]
    if not candidates:
        return []
    chosen = max(reversed(candidates), key=lambda k: count_known(captions[k]))  # of equals, the lowest
    titles = [_title(cell) for cell in captions[chosen].cells]
    for caption in captions[chosen + 1 :]:  # a row of units may follow
        units = [_unit(cell) for cell in caption.cells]
        if _ALL_UNITS.intersection(units) and not (caption.comment and len(units) > len(titles)):
            titles[: len(units)] = map(_with_unit, titles, units)
        elif not caption.comment and re.search(r"\w", "".join(caption.cells)):
            raise InputError(f"its numbers are malformed: {caption.cells} is no row of numbers or units")
    return titles


def _with_unit(title: Title, unit: str) -> Title:
    if title.unit and unit and title.unit != unit:
        raise InputError(f"its column {title.name!r} is in both {title.unit!r} and {unit!r}")
    return Title(title.name, title.unit or unit)


def _title(cell: str) -> Title:
    """Split a cell such as "x", "x [m]", "x (m)", "x/m" or "x_m" into its name and its unit."""
    if bracketed := re.fullmatch(r"(.*?)([\[(].*[\])])", cell):
        name, unit = bracketed[1], _unit(bracketed[2])
    elif (suffixed := re.fullmatch(r"(.+)[/_ ]([^/_ ]+)", cell)) and suffixed[2] in _TITLE_UNITS:
        name, unit = suffixed[1], suffixed[2]
    else:
        name, unit = cell, ""
    return Title("_".join(re.findall(r"[^\W_]+", name)), unit)


def _unit(cell: str) -> str:
    return cell.strip("[]() -")


def _with_decimal_points(cells: list[str], delimiter: str) -> list[str]:
    """Rewrite numbers that have commas. All must agree on whether those mark decimals or thousands."""
    cells = [cell.strip() for cell in cells]
    commas_can_group = all(_GROUPED[","].fullmatch(cell) for cell in cells if "," in cell)
    points_can_group = all(_GROUPED["."].fullmatch(cell) for cell in cells if "." in cell)
    if commas_can_group and not points_can_group:
        return [cell.replace(",", "") for cell in cells]
    # Spreadsheets separate with semicolons where the comma is the decimal mark.
    suggests_decimal_commas = delimiter == ";" and not any("." in cell for cell in cells)
    if points_can_group and (not commas_can_group or suggests_decimal_commas):
        return [cell.replace(".", "").replace(",", ".") for cell in cells]
    example = next(cell for cell in cells if "," in cell)
    raise InputError(f"the comma in {example!r} is ambiguous: save the numbers with decimal points alone")


def _is_float(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True
