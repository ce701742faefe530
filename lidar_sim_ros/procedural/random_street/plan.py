"""The layout of a random street: its lanes, and the stretches on each side of it. Lengths are in metres."""

from typing import NamedTuple

import numpy as np

from lidar_sim_ros.procedural.draws import Random, pick

MARGIN = 125.0  # of street before the drive's start, and after its end
STRETCHES = "terrace", "houses", "square", "car_park", "junction", "wood", "field", "barrier"
_STRETCH_ODDS = {  # in each kind of district, in the order of STRETCHES
    "town": (8, 2, 2, 2, 2.5, 1, 0.5, 0.5),
    "suburb": (1.5, 8, 0.5, 1.5, 2, 2, 1.5, 1),
    "country": (0, 0.7, 0, 0.4, 0.7, 6, 5, 1.5),
}
WILD = ("wood", "field")  # the stretches that have rough ground and may have a bank


class Stretch(NamedTuple):
    """A length of one side of the road that has one use."""

    kind: str  # one of STRETCHES
    start: float
    end: float
    bank: float  # how far the ground rises behind the pavement


class Side(NamedTuple):
    """One side of the road. `kerb` and `back` count from the middle of the road."""

    sign: int  # 1 on the left, -1 on the right
    parking: float  # the width of its parking strip
    kerb: float
    kerb_height: float
    back: float  # the far edge of the pavement or verge
    stretches: list[Stretch]


class Plan(NamedTuple):
    district: str  # town, suburb or country
    start: float  # along the road; the drive starts at 0
    end: float
    lanes: int  # each way
    lane_width: float
    half_median: float  # half the width of the strip between the two directions
    sides: tuple[Side, Side]  # right and left

    def lane_middle(self, lane: int) -> float:
        """A lane's distance from the middle of the road. The innermost is lane 0."""
        return self.half_median + (lane + 0.5) * self.lane_width


def draw_plan(rng: Random, length: float) -> Plan:
    """A layout for a drive of `length` metres."""
    district = pick(rng, ("town", "town", "suburb", "suburb", "country"))
    lanes = pick(rng, (1, 1, 1, 2))
    lane_width = rng.uniform(2.6 if lanes == 1 else 3.1, 3.7)
    has_median = rng.random() < (0.5 if lanes > 1 else 0.08)
    half_median = rng.uniform(0.6, 2.5) if has_median else 0.0
    start, end = -MARGIN, length + MARGIN

    def draw_side(sign: int) -> Side:
        parking = 0.0 if district == "country" else pick(rng, (0, 0, 0, 2.1, 2.1, 2.1, 5.0))
        shoulder = parking if parking else rng.uniform(0.1, 1.2)
        kerb = half_median + lanes * lane_width + shoulder
        if district == "country":
            kerb_height = 0.0
            width = rng.uniform(0.9, 3)
        else:
            kerb_height = rng.uniform(0.03, 0.16)
            width = rng.uniform(0.9, 4.5)
        return Side(
            sign, parking, kerb, kerb_height, kerb + width, _draw_stretches(rng, district, start, end)
        )

    return Plan(district, start, end, lanes, lane_width, half_median, sides=(draw_side(-1), draw_side(1)))


def _draw_stretches(rng: Random, district: str, start: float, end: float) -> list[Stretch]:
    odds = np.array(_STRETCH_ODDS[district])
    stretches = []
    while start < end:
        kind = STRETCHES[rng.choice(len(odds), p=odds / odds.sum())]
        length = rng.uniform(8, 14) if kind == "junction" else rng.uniform(25, 70)
        bank = pick(rng, (0, rng.uniform(-2.5, 6))) if kind in WILD else 0
        stretches.append(Stretch(kind, start, min(start + length, end), bank))
        start += length
    return stretches
