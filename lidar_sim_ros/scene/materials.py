"""The table of materials that triangles can have."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import field_validator

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.labels import Label
from lidar_sim_ros.core.settings import Settings, setting
from lidar_sim_ros.core.text_files import read_yaml
from lidar_sim_ros.scene.naming import first_match, head_match, part_label, words_of

DEFAULT = 0
MATERIAL_BITS = 10
MAX_MATERIALS = 1 << MATERIAL_BITS
MIRROR_LIKE = 0.5  # a material this specular shows ghosts
_LANDSCAPE = {Label.ROAD, Label.VEGETATION, Label.TERRAIN}  # never a part of a vehicle or a house
_ON_LANDSCAPE = {*_LANDSCAPE, Label.TRUNK, Label.LANE_MARKING}
_RETRO = "laser_retro_"


class Material(Settings):
    reflectance: float = setting(
        0.3, "Diffuse, head on, at 905 nm. Above 1 it is a retroreflector.", ge=0, le=1000
    )
    reflectance_1550: float | None = setting(
        None, "For lasers beyond 1200 nm; the same if unset.", ge=0, le=1000
    )
    roughness: float = setting(
        0.0, "The share of its reflectance that is left at grazing incidence.", ge=0, le=0.5
    )
    specular: float = setting(0.0, f"Gloss, seen head on. From {MIRROR_LIKE} up it mirrors.", ge=0, le=1)
    transmittance: float = setting(0.0, "The share of light that passes through it.", ge=0, le=1)
    wets: bool = setting(False, "Whether water stands on it where it is level.")
    drop_odds: float = setting(1.0, "Multiplies the odds of the learned ray-drop.", ge=0, le=1000)
    label: str = setting("other_object", "Its class, for an object whose name tells none.")
    huang_reflectance: float | None = setting(None, "In the paper's table; the same if unset.", ge=0, le=1000)
    colour: str = setting("9a9a9a", "For rviz, as six hexadecimal digits.", pattern="^[0-9a-fA-F]{6}$")
    words: tuple[str, ...] = setting((), "Further words or whole names that select it.")

    @field_validator("label")
    @classmethod
    def _known(cls, name: str) -> str:
        if name.upper() not in Label.__members__:
            raise unknown("class", name, map(str.lower, Label.__members__))
        return name


class Surface(NamedTuple):
    material: int
    label: int = 0  # 0 leaves the class to the object, and then to the material


class _File(Settings):
    format: Literal[1] = 1
    materials: dict[str, dict[str, Any]]


class MaterialTable:
    """Materials by id. A user's file changes some of the built-in ones and adds others after them."""

    def __init__(self, materials: Mapping[str, Material], last_word: tuple[str, ...] = ()) -> None:
        """The materials in `last_word` win any word that others claim too."""
        if len(materials) > MAX_MATERIALS:
            raise InputError(f"there are {len(materials)} materials; the limit is {MAX_MATERIALS}")
        self._materials, self.names = dict(materials), list(materials)
        self._columns: dict[str, Array] = {}
        self._phrases = {
            "_".join(words_of(word)): self.names.index(name)
            for name in (*self.names, *last_word)
            for word in (name, *materials[name].words)
        }

    @staticmethod
    def load(path: str | Path | None) -> MaterialTable:
        """The built-in table with a file's changes; with no file, as it is."""
        return _read(Path(path).expanduser(), MATERIALS._materials) if path else MATERIALS

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Material]:
        return iter(self._materials.values())

    def __getitem__(self, index: int) -> Material:
        return self._materials[self.names[index]]

    def id(self, name: str) -> int:
        """The id of the material with exactly this name."""
        if name not in self._materials:
            raise unknown("material", name, self.names)
        return self.names.index(name)

    def match(self, *names: str) -> int:
        """The material that the first telling name suggests; else the default."""
        return first_match(self._phrases, *names)

    def surface(self, materials: Sequence[str], parts: Sequence[str], wholes: Sequence[str]) -> Surface:
        """What a piece of a file is made of, and what it is.

        The arguments are names, the most telling first: of its materials, of the parts that hold it, and
        of the whole object and its file.
        """
        material = self.match(*materials, *parts, *wholes)
        if label := part_label(parts):
            return Surface(material, label)
        own = self.labels[material]
        if landscape := next((label for label in map(self._head_label, parts) if label in _LANDSCAPE), 0):
            return Surface(material, own if own in _ON_LANDSCAPE else landscape)
        # A road barrier may look like asphalt, but it is no road.
        named_by = next((name for name in (*parts, *wholes) if self.match(name)), "")
        is_guess = not self.match(*materials) and self._head_label(named_by) != own
        if named_by.lower() == "trunk" and not self.match(*materials):  # robots and cars have one too
            is_guess = self.labels[self.match(*wholes)] not in (Label.VEGETATION, Label.TRUNK)
        return Surface(material, Label.OTHER_OBJECT if is_guess else 0)

    def _head_label(self, name: str) -> int:
        return self.labels[head_match(self._phrases, name)]

    def retroreflective(self, surface: Surface, laser_retro: float) -> Surface:
        """A surface with the material that is nearest to SDF's `laser_retro`, and with its old class."""
        grades = {int(name.removeprefix(_RETRO)): name for name in MATERIALS.names if name.startswith(_RETRO)}
        nearest = min(grades, key=lambda grade: abs(np.log(grade / laser_retro)))
        own = self.labels[surface.material]
        return Surface(self.id(grades[nearest]), surface.label or (0 if own == Label.OTHER_OBJECT else own))

    def column(self, key: str) -> Array:
        """One property of every material, as float32."""
        if key not in self._columns:
            self._columns[key] = np.array([getattr(material, key) for material in self], np.float32)
        return self._columns[key]

    @cached_property
    def labels(self) -> Array:
        return np.array([Label[material.label.upper()] for material in self], np.uint16)

    def check(self, ids: Array) -> None:
        """Kernels index the table unchecked."""
        if ids.size and ids.max() >= len(self):
            raise InputError(
                f"material {ids.max()} is not in the table: give every stage the same `materials`"
            )


def _read(path: Path, base: Mapping[str, Material]) -> MaterialTable:
    values, materials, where = read_yaml(path), dict(base), f"{path}"
    try:
        entries = _File(**values).materials
        for name, keys in entries.items():
            where = f"{path}, material {name!r}"
            materials[name] = Material(**dict(base.get(name, ())) | keys)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    for name in [name for name in materials if name.startswith(_RETRO)]:
        materials[name] = materials.pop(name)  # last, since stored scans hold the ids of users' materials
    return MaterialTable(materials, tuple(entries))


MATERIALS = _read(Path(__file__).with_name("materials.yaml"), {})
