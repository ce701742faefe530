"""The vendors' models that calibrations are recognised as."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from lidar_sim_ros.core.text_files import read_yaml

Keys = dict[str, Any]
# Keys that only a calibration gives.
ANGLES = "recorded angles"  # a Livox's pattern: 2 x n azimuths and elevations in radians
MODEL = "implied model"  # its timing, ranges and optics, for a sensor file that names no preset
ASSUMED = "assumed model"  # what to tell the user if that model is a stand-in


@cache
def models(vendor: str) -> dict[str, Keys]:
    return read_yaml(Path(__file__).with_name("models.yaml"))[vendor]


def keys_of(vendor: str, name: str) -> Keys:
    return {key: value for key, value in models(vendor)[name].items() if key != "known_by"}


def nearest_model(vendor: str, distance: Callable[..., float]) -> Keys | None:
    """The keys of the model whose `known_by` gives the least `distance`, if that is under 1."""
    distances = {name: distance(**model["known_by"]) for name, model in models(vendor).items()}
    name = min(distances, key=distances.__getitem__)
    return keys_of(vendor, name) if distances[name] < 1 else None
