"""All that decides a data set's frames."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import field_validator

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.settings import Settings, setting
from lidar_sim_ros.dataset.ranges import check_extent, drawn, each_text, extremes
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.raydrop.options import RayDropSettings
from lidar_sim_ros.scene.scene import STREET
from lidar_sim_ros.simulation.config import FILES, beside, over, read_config
from lidar_sim_ros.simulation.options import MaterialSettings, SceneSettings, SensorSettings

RANDOM_STREET = "random"
OUTPUTS = "semantic_kitti", "boxes", "range_images"
VARIABLE = SceneSettings, MaterialSettings, SensorSettings, Optics, Weather, Physics, RayDropSettings
_FIELDS = {name: field for kind in VARIABLE for name, field in kind.model_fields.items()}
_LISTS = "pose", "mount", "field_of_view"


class DatasetSettings(Settings):
    format: Literal[1] = setting(1, "The version of the settings file's format.")
    outputs: str = setting(",".join(OUTPUTS), "Comma-separated things to write.")
    sequence_length: int = setting(
        100, "Frames that share a street and one draw of each range.", ge=1, le=100_000
    )
    stride: int = setting(1, "Sweeps from one frame to the next.", ge=1, le=10_000)
    skew: bool = setting(
        False, "Keep the motion within a sweep, as a raw cloud does. Boxes then fit less well."
    )

    @field_validator("outputs", mode="before")
    @classmethod
    def _known(cls, value: Any) -> str:
        names = list(map(str, value)) if isinstance(value, list) else str(value).replace(",", " ").split()
        for name in names or [""]:
            if name not in OUTPUTS:
                raise unknown("output", name, OUTPUTS)
        return ",".join(name for name in OUTPUTS if name in names)


@dataclass(frozen=True)
class Recipe:
    layout: DatasetSettings
    seed: int
    threads: int
    values: dict[str, Any]  # of VARIABLE, as they were given: fixed, or ranges

    @staticmethod
    def read(config: str, given: dict[str, Any]) -> "Recipe":
        """From a settings file or preset, under those given one by one. Ranges are checked at their ends."""
        check_extent(stored := read_config(config))
        for key in stored.keys() & FILES:
            stored[key] = each_text(stored[key], lambda text: beside(config, text))
        values = over(stored, given)
        for name in values:
            if name not in _FIELDS and name not in DatasetSettings.model_fields:
                raise unknown("setting of a data set", name, [*DatasetSettings.model_fields, *_FIELDS])
        own = SensorSettings.pick({key: values.pop(key) for key in ("seed", "threads") if key in values})
        variable = {"scene": RANDOM_STREET} | {name: values[name] for name in _FIELDS if name in values}
        for key in variable.keys() & FILES:  # workers run in other folders
            variable[key] = each_text(variable[key], _absolute)
        recipe = Recipe(DatasetSettings.pick(values), own.seed, own.threads, variable)
        recipe._check()
        return recipe

    def ends(self, name: str) -> list[Any]:
        value = self.values.get(name, _FIELDS[name].default)
        try:
            if name not in _LISTS and any(isinstance(end, list) for end in extremes(value)):
                raise InputError(
                    f"a list of numbers is ambiguous: write {{from: A, to: B}} or {{one_of: {value}}}"
                )
            return extremes(value, _FIELDS[name].annotation is int)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    def _check(self) -> None:
        ends = {name: self.ends(name) for name in self.values}
        first = {name: values[0] for name, values in ends.items()}
        for name, values in ends.items():
            for value in values:
                for kind in VARIABLE:
                    kind.pick(first | {name: value})
        for name in self.ends("sensor"):
            SensorSettings(sensor=name).load()
        for name in self.ends("scene"):
            if name not in (RANDOM_STREET, STREET) and not Path(name).exists():
                raise InputError(f"scene: {name} is not `{RANDOM_STREET}`, `{STREET}`, a file or a folder")

    def rng(self, purpose: str, number: int) -> np.random.Generator:
        """Each setting has its own stream, so that a new range leaves the others' draws alone."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode()), number])

    def draw(self, name: str, number: int) -> Any:
        return drawn(self.values[name], self.rng(name, number), _FIELDS[name].annotation is int)

    def of_sequence(self, number: int) -> dict[str, Any]:
        seeds = {name: int(self.rng(name, number).integers(2**31)) for name in ("seed", "street_seed")}
        return seeds | {name: self.draw(name, number) for name in self.values}


def _absolute(text: str) -> str:
    path = Path(text).expanduser()
    is_name = text in ("", RANDOM_STREET, STREET) or (path.is_dir() and text == "model")
    return text if is_name or not path.exists() else str(path.resolve())
