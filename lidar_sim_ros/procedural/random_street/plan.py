"""What a street is like: its lanes, and the stretches on each side of it."""

from typing import NamedTuple

import numpy as np

from lidar_sim_ros.procedural.street.kit import Random, pick

MARGIN = 125.0  # metres of street before the drive's start, and after its end
STRETCHES = "terrace", "houses", "square", "car_park", "junction", "wood", "field", "barrier"
_ODDS = {  # of those, in each kind of district
    "town": (8, 2, 2, 2, 2.5, 1, 0.5, 0.5),
    "suburb": (1.5, 8, 0.5, 1.5, 2, 2, 1.5, 1),
    "country": (0, 0.7, 0, 0.4, 0.7, 6, 5, 1.5),
}


class Stretch(NamedTuple):
    kind: str
    start: float
    end: float
    bank: float  # metres that the ground rises behind the pavement


class Side(NamedTuple):
    """Distances count from the middle of the road."""

    sign: int  # 1 on the left
    parking: float  # the width of its parking strip
    kerb: float
    kerb_height: float
    back: float  # the far edge of the pavement or verge
    stretches: list[Stretch]


class Plan(NamedTuple):
    district: str
    start: float
    end: float
    lanes: int  # each way
    lane: float  # width
    median: float  # half its width
    sides: tuple[Side, Side]  # right and left

    def lane_middle(self, number: int) -> float:
        return self.median + (number + 0.5) * self.lane


def draw_plan(rng: Random, length: float) -> Plan:
    district, lanes = pick(rng, ("town", "town", "suburb", "suburb", "country")), pick(rng, (1, 1, 1, 2))
    lane = rng.uniform(2.6 if lanes == 1 else 3.1, 3.7)
    median = rng.uniform(0.6, 2.5) if rng.random() < (0.5 if lanes > 1 else 0.08) else 0.0
    start, end, rural = -MARGIN, length + MARGIN, district == "country"

    def side(sign: int) -> Side:
        parking = 0.0 if rural else pick(rng, (0, 0, 0, 2.1, 2.1, 2.1, 5.0))
        kerb = median + lanes * lane + (parking or rng.uniform(0.1, 1.2))
        height, width = (0.0, rng.uniform(0.9, 3)) if rural else rng.uniform((0.03, 0.9), (0.16, 4.5))
        return Side(sign, parking, kerb, height, kerb + width, _stretches(rng, district, start, end))

    return Plan(district, start, end, lanes, lane, median, (side(-1), side(1)))


def _stretches(rng: Random, district: str, start: float, end: float) -> list[Stretch]:
    odds, stretches = np.array(_ODDS[district]), []
    while start < end:
        kind = STRETCHES[rng.choice(len(odds), p=odds / odds.sum())]
        length = rng.uniform(8, 14) if kind == "junction" else rng.uniform(25, 70)
        bank = pick(rng, (0, rng.uniform(-2.5, 6))) if kind in ("wood", "field") else 0
        stretches.append(Stretch(kind, start, min(start + length, end), bank))
        start += length
    return stretches
