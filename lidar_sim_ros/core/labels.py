"""The semantic classes of surfaces and of weather."""

import enum


class Label(enum.IntEnum):
    """A semantic class. The ids below 100 are SemanticKITTI's, and those above mark echoes from weather."""

    UNLABELLED = 0
    GHOST = 1  # seen in a mirror; SemanticKITTI's outlier
    CAR = 10
    BICYCLE = 11
    BUS = 13
    MOTORCYCLE = 15
    TRUCK = 18
    PERSON = 30
    BICYCLIST = 31
    ROAD = 40
    SIDEWALK = 48
    OTHER_GROUND = 49
    BUILDING = 50
    FENCE = 51
    LANE_MARKING = 60
    VEGETATION = 70
    TRUNK = 71
    TERRAIN = 72
    POLE = 80
    TRAFFIC_SIGN = 81
    OTHER_OBJECT = 99
    SNOW = 110
    RAIN = 120
    FOG = 130


VEHICLES = frozenset({Label.CAR, Label.BICYCLE, Label.BUS, Label.MOTORCYCLE, Label.TRUCK})
