"""The materials that a triangle can have, and how names in a mesh file choose among them."""

import re
from functools import lru_cache
from typing import NamedTuple

from lidar_sim_ros.errors import unknown


class Material(NamedTuple):
    name: str
    reflectance: float  # at 905 nm, head on; above 1 for a retroreflector
    huang_reflectance: float  # the nearest class in table 1 of Huang et al. 2023
    colour: str  # for rviz only
    words: str  # further words that select it


# A material's id is its position, and stored scans hold ids: add at the end only.
MATERIALS = (
    Material("default", 0.30, 0.92, "9a9a9a", ""),
    Material("asphalt", 0.11, 0.92, "3c3c40", "road street tarmac"),
    Material("road_paint", 0.60, 0.92, "f0f0e6", "marking crosswalk"),
    Material("concrete", 0.31, 0.92, "a8a59e", "sidewalk pavement kerb curb floor ground cement stone"),
    Material("wall", 0.40, 0.97, "d9cdb8", "plaster stucco facade building house ceiling"),
    Material("brick", 0.33, 0.97, "9c5a44", "roof tile"),
    Material("glass", 0.04, 0.41, "5d7f96", "window windshield windscreen"),
    Material("metal", 0.19, 0.85, "6e747a", "iron steel pole lamp shelf shelves fence hydrant street_light"),
    Material("aluminium", 0.60, 0.85, "c4c8cc", "aluminum chrome coke_can soda_can"),
    Material(
        "wood", 0.45, 0.82, "a67c4e", "plank pallet desk table bench cardboard crate cluttering chair door"
    ),
    Material("bark", 0.37, 0.82, "5b4632", "trunk"),
    Material("foliage", 0.55, 0.82, "3f7a35", "leaf leaves branch branches tree bush bushes hedge plant"),
    Material("grass", 0.51, 0.78, "6a9a45", "lawn"),
    Material("soil", 0.36, 0.78, "7a6248", "dirt sand gravel terrain"),
    Material("car_paint", 0.31, 1.0, "a83232", "car vehicle bus truck pickup suv hatchback van hybrid"),
    Material("car_paint_black", 0.05, 1.0, "1c1e24", ""),
    Material("car_paint_white", 0.70, 1.0, "eceef0", ""),
    Material("rubber", 0.03, 1.0, "141414", "tyre tire wheel"),
    Material("plastic", 0.35, 0.92, "d98e2b", "cone bucket trash bin drill"),
    Material("clothing", 0.40, 1.0, "3d5a9e", "cloth shirt person pedestrian man woman actor human sweater"),
    Material("clothing_dark", 0.12, 1.0, "2a2d3a", "jeans trousers hair"),
    Material("skin", 0.45, 1.0, "c99a7a", ""),
    Material("retroreflector", 20.0, 0.85, "f2d230", "sign reflector retroreflective"),
)
DEFAULT = 0
_IDS = {material.name: index for index, material in enumerate(MATERIALS)}
_PHRASES = {word: index for index, m in enumerate(MATERIALS) for word in (m.name, *m.words.split())}


def material_id(name: str) -> int:
    """The id of the material with exactly this name."""
    if name not in _IDS:
        raise unknown("material", name, _IDS)
    return _IDS[name]


@lru_cache(maxsize=4096)
def match_material(*names: str) -> int:
    """The material that the first telling name suggests, such as "CarWindows_02"; else the default.

    Within a name the longest phrase wins, then the last: a car window is a window.
    """
    for name in names:
        words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
        for length in (3, 2, 1):
            for start in range(len(words) - length, -1, -1):
                phrase = "_".join(words[start : start + length])
                if found := _PHRASES.get(phrase) or _PHRASES.get(phrase.removesuffix("s")):
                    return found
    return DEFAULT
