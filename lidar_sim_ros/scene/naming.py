"""What a name such as "CarWindows_02" says about a thing.

A name is split into words. A phrase is one or more words joined by "_", and a table of phrases gives each
a value: the id of a class or of a material.
"""

import re
from collections.abc import Collection, Iterable, Mapping

from lidar_sim_ros.core.labels import VEHICLES, Label

LONGEST_PHRASE = 8  # words
NOTHING = -1  # the value of a phrase that only looks like a class, such as "hand_truck"
_WORD = re.compile(r"\d+|[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+")  # digits, an acronym, or letters


def _phrases(words: Mapping[int, str]) -> dict[str, int]:
    """A table of phrases, from the space-separated phrases of each value."""
    return {phrase: int(value) for value, phrases in words.items() for phrase in phrases.split()}


_PART_CLASSES = _phrases(
    {
        Label.CAR: "car vehicle suv hatchback sedan van prius_hybrid pickup",
        Label.BICYCLE: "bicycle bike",
        Label.BUS: "bus",
        Label.MOTORCYCLE: "motorcycle motorbike motor_bike scooter",
        Label.TRUCK: "truck lorry",
        Label.PERSON: "person pedestrian man woman human actor",
        Label.SIDEWALK: "sidewalk pavement kerb curb",
        Label.OTHER_GROUND: "car_park parking_lot",
        Label.BUILDING: "building house post_office",
        Label.FENCE: "fence",
        Label.POLE: "pole lamp_post lamppost street_lamp traffic_light street_light",
        Label.TRAFFIC_SIGN: "traffic_sign road_sign street_sign stop_sign",
        Label.OTHER_OBJECT: "bus_stop",
        NOTHING: "hand_truck pallet_truck cable_car exercise_bike",
    }
)
# Cars and houses have parts with these names too, so they tell the class of a whole object only.
_CLASSES = _PART_CLASSES | _phrases(
    {Label.BUILDING: "wall roof", Label.TRAFFIC_SIGN: "sign", Label.OTHER_OBJECT: "bin bench"}
)
_ONLY_ALONE = _phrases({Label.POLE: "lamp post"})  # a desk lamp and a bed post are no poles
_LIKENESSES = {"toy", "miniature", "no", "without"}  # a toy truck is no truck
_PREPOSITIONS = {"with", "on", "in", "at", "near", "for"}  # a man with a bike is a man
# Words that can follow a noun and leave it the same kind of thing.
_QUALIFIERS = frozenset(
    """
    red green blue yellow white black grey gray brown beige orange silver dark big small large tall short
    long wide narrow high low poly lowpoly old new
    left right front rear back top bottom inner outer upper lower
    north south east west main side middle centre center near far first second other ego lead oncoming
    static moving parked standing walking running sitting female male adult child hybrid straight curved
    mesh model geo geom geometry obj object node group lod copy clone instance link visual collision
    body base shape plane box cube cylinder surface segment section piece part line stripe marker
    """.split()  # noqa: SIM905
)


def words_of(name: str) -> list[str]:
    """A name in lower case, split at capitals, digits and punctuation."""
    return [word.lower() for word in _WORD.findall(name)]


def first_match(phrases: Mapping[str, int], *names: str) -> int:
    """The value of a phrase in the first name that holds one; else 0.

    Within a name the longest phrase wins, then the last: a car window is a window.
    """
    for words in map(words_of, names):
        for length in range(min(len(words), LONGEST_PHRASE), 0, -1):
            for start in range(len(words) - length, -1, -1):
                if found := _value(phrases, words[start : start + length]):
                    return found
    return 0


def head_match(phrases: Mapping[str, int], name: str) -> int:
    """The value of the phrase that says what a name's thing is; else 0.

    English puts that noun last: a red bus is a bus, and a bus station is not.
    """
    words = _before_preposition(words_of(name))
    if _LIKENESSES.intersection(words):
        return 0
    for end in range(len(words), 0, -1):
        for start in range(max(end - LONGEST_PHRASE, 0), end):
            if found := _value(phrases, words[start:end]):
                return 0 if found == NOTHING else found
        if not _is_qualifier(words[end - 1]):
            break
    return 0


def match_label(*names: str) -> Label:
    """The class of a whole object by the first of its names that tells one."""
    for name in names:
        nouns = [word for word in words_of(name) if not _is_qualifier(word)]
        if found := head_match(_CLASSES, name) or _value(_ONLY_ALONE, nouns):
            return Label(found)
    return Label.UNLABELLED


def part_label(names: Iterable[str]) -> Label:
    """The class of a part that is a thing of its own, by the first of its names that tells one."""
    for name in names:
        if found := head_match(_PART_CLASSES, name):
            return Label(found)
    return Label.UNLABELLED


def object_label(parts: Collection[int], *names: str) -> Label:
    """The one class of an object, from its parts' classes and its own names. Parts decide.

    UNLABELLED if it holds things of several kinds: each triangle then has its own.
    """
    whole = match_label(*names)
    things = set(parts) - {Label.UNLABELLED, Label.OTHER_OBJECT}
    all_parts_alike = len(things) == 1 and len(parts) == 1
    if all_parts_alike and things <= {*VEHICLES, Label.PERSON}:
        return Label(*things)
    is_one_vehicle = len(things) == 1 and {whole, *things} <= VEHICLES  # a truck's "car_body"
    return whole if things <= {whole} or is_one_vehicle else Label.UNLABELLED


def _before_preposition(words: list[str]) -> list[str]:
    for index in range(1, len(words)):
        if words[index] in _PREPOSITIONS:
            return words[:index]
    return words


def _value(phrases: Mapping[str, int], words: list[str]) -> int:
    """The value of these words as a phrase, or else of its singular; else 0."""
    phrase = "_".join(words)
    return phrases.get(phrase) or phrases.get(phrase.removesuffix("s"), 0)


def _is_qualifier(word: str) -> bool:
    return len(word) == 1 or word.isdigit() or word in _QUALIFIERS
