"""What a name such as "CarWindows_02" says about a thing."""

import re
from collections.abc import Mapping

from lidar_sim_ros.labels import Label

_CLASS_WORDS = {
    Label.CAR: "car vehicle suv hatchback van hybrid pickup",
    Label.BICYCLE: "bicycle bike",
    Label.BUS: "bus",
    Label.MOTORCYCLE: "motorcycle scooter",
    Label.TRUCK: "truck lorry",
    Label.PERSON: "person pedestrian man woman human actor",
    Label.SIDEWALK: "sidewalk pavement kerb curb",
    Label.OTHER_GROUND: "car_park",
    Label.BUILDING: "building house wall roof",
    Label.FENCE: "fence",
    Label.POLE: "pole lamp post traffic_light street_light",
    Label.TRAFFIC_SIGN: "sign",
    Label.OTHER_OBJECT: "bin bench bus_stop",
}
_CLASSES = {word: int(label) for label, words in _CLASS_WORDS.items() for word in words.split()}


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"\d+|[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+", name)]


def first_match(phrases: Mapping[str, int], *names: str) -> int:
    """The value of a phrase in the first name that holds one; else 0. Phrases join their words with "_".

    Within a name the longest phrase wins, then the last: a car window is a window.
    """
    for words in map(words_of, names):
        for length in range(min(len(words), 8), 0, -1):
            for start in range(len(words) - length, -1, -1):
                phrase = "_".join(words[start : start + length])
                if found := phrases.get(phrase) or phrases.get(phrase.removesuffix("s")):
                    return found
    return 0


def match_label(*names: str) -> Label:
    """An object's class. If its names tell none, each triangle takes its material's."""
    return Label(first_match(_CLASSES, *names))
