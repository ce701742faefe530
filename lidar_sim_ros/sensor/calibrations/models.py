"""The vendors' models that calibrations are recognised as."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from lidar_sim_ros.core.text_files import read_yaml

Keys = dict[str, Any]  # the content of a sensor file
# These keys come only from a calibration.
ANGLES = "recorded angles"  # a Livox's pattern: 2 x n azimuths and elevations in radians
MODEL = "implied model"  # the model's timing, ranges and optics, used unless a preset is named
ASSUMPTION = "assumed model"  # what to tell the user if that model is a stand-in


@cache
def models(vendor: str) -> dict[str, Keys]:
    """A vendor's entries in models.yaml, by name."""
    return read_yaml(Path(__file__).with_name("models.yaml"))[vendor]


def keys_of(vendor: str, name: str) -> Keys:
    """The keys that a vendor's model gives a sensor."""
    return {key: value for key, value in models(vendor)[name].items() if key != "known_by"}


def nearest_model(vendor: str, distance: Callable[..., float]) -> Keys | None:
    """The keys of the model that a calibration is nearest to, or None if no model is near.

    Args:
        vendor: A section of models.yaml.
        distance: Gets a model's `known_by` as keywords. A result under 1 means that the model may be the one.
    """
    distances = {name: distance(**model["known_by"]) for name, model in models(vendor).items()}
    name = min(distances, key=distances.__getitem__)
    return keys_of(vendor, name) if distances[name] < 1 else None
