"""What stands beside the road: parked cars, the pavement's life, and each kind of stretch behind it."""

from collections.abc import Callable

import numpy as np

from lidar_sim_ros.procedural.random_street.plan import Plan, Side, Stretch
from lidar_sim_ros.procedural.random_street.props import Props
from lidar_sim_ros.procedural.random_street.stock import SEGMENT
from lidar_sim_ros.procedural.street.kit import pick

_KERBSIDE = "post", "post", "sign", "sign", "lamp", "clutter", "bin", "bicycle", "bush", "shrub"


class Verge:
    """One stretch of one side. Depths count from the back of the pavement."""

    def __init__(self, props: Props, side: Side, stretch: Stretch) -> None:
        self.props, self.rng, self.side = props, props.rng, side
        self.start, self.end, self.to_road = stretch.start, stretch.end, -side.sign * np.pi / 2
        self.kerb = side.kerb - side.back

    def across(self, depth: float) -> float:
        return self.side.sign * (self.side.back + depth)

    def scatter(self, kinds: tuple[str, ...], gap: float, near: float, far: float) -> None:
        for x in self.props.spots(self.start, self.end, gap):
            self.props.put(pick(self.rng, kinds), x, self.across(self.rng.uniform(near, far)))

    def row(self, kinds: tuple[str, ...], depth: float, gaps: tuple[float, float]) -> None:
        """Buildings that face the road."""
        x = self.start
        while (
            x + (width := np.ptp((mesh := self.props.draw(kind := pick(self.rng, kinds))).bounds[:, 1]))
            < self.end
        ):
            setback = depth + mesh.bounds[1, 0] + self.rng.uniform(0.3, 0.8 + 0.3 * depth)
            self.props.put(kind, x + width / 2, self.across(setback), self.to_road, mesh)
            x += width + self.rng.uniform(*gaps)

    def park(self, depth: float, *, nose_in: bool) -> None:
        rng, full = self.rng, self.rng.uniform(0.05, 0.9)
        gap = rng.uniform(2.5, 2.9) if nose_in else rng.uniform(5.2, 6.3)
        for x in np.arange(self.start + gap / 2, self.end - gap / 2, gap).tolist():
            if rng.random() < full:
                yaw = (
                    pick(rng, (1, -1)) * np.pi / 2
                    if nose_in
                    else np.pi * ((self.side.sign > 0) ^ (rng.random() < 0.15))
                )
                self.props.put(
                    "car", x, self.across(depth + rng.uniform(-0.15, 0.15)), yaw + rng.normal(0, 0.02)
                )

    def people(self, gap: float, near: float, far: float) -> None:
        """Alone, or in twos and threes."""
        for x in self.props.spots(self.start, self.end, gap):
            depth, yaw = (
                self.rng.uniform(near, far),
                pick(self.rng, (0, np.pi, self.rng.uniform(0, 2 * np.pi))),
            )
            for k in range(pick(self.rng, (1, 1, 1, 2, 3))):
                self.props.put(
                    "pedestrian", x + 0.7 * k * self.rng.normal(), self.across(depth + 0.7 * k), yaw
                )


def _terrace(verge: Verge) -> None:
    verge.row(("building",), pick(verge.rng, (0, 0, 3)), (0.3, 1.5))


def _houses(verge: Verge) -> None:
    rng = verge.rng
    verge.row(("house", "house", "house", "building"), rng.uniform(2, 7), (3, 8))
    for x in np.arange(verge.start, verge.end - 2 * SEGMENT, 2 * SEGMENT + 3.5):
        if rng.random() < 0.85:
            verge.props.line(
                pick(rng, ("hedge", "hedge", "fence", "wall")), x, x + 2 * SEGMENT, verge.across(0.5)
            )
        if rng.random() < 0.35:
            verge.props.put("car", x + 2 * SEGMENT + 1.75, verge.across(rng.uniform(2.5, 5)), verge.to_road)
    verge.scatter(("bush", "bush", "shrub", "tree", "thicket", "clutter"), 3, 1, 7)
    verge.scatter(("tree",), 12, 8, 30)


def _square(verge: Verge) -> None:
    depth = verge.rng.uniform(8, 25)
    verge.row(("building",), depth, (0.3, 3))
    verge.people(5, 0, depth)
    verge.scatter(
        ("bench", "bicycle", "bicycle", "clutter", "post", "tree", "bin", "cyclist", "bush"), 3, 0, depth
    )


def _car_park(verge: Verge) -> None:
    for depth in (3, 13, 18)[: verge.rng.integers(1, 4)]:
        verge.park(depth, nose_in=True)
    verge.people(25, 0, 12)
    verge.scatter(("tree", "bush", "lamp", "clutter"), 7, 0, 25)
    verge.row(("building", "house"), 25, (1, 10))


def _junction(verge: Verge) -> None:
    rng, middle = verge.rng, (verge.start + verge.end) / 2
    verge.props.put("traffic_light", verge.start - 0.5, verge.across(verge.kerb + 0.5))
    for lane in (-1, 1):
        for depth in verge.props.spots(0, 45, 16):
            yaw = lane * verge.to_road + rng.normal(0, 0.3 if depth < 5 else 0.03)
            verge.props.put(
                pick(rng, ("car",) * 5 + ("cyclist",)), middle + 1.9 * lane, verge.across(depth), yaw
            )
    verge.people(10, verge.kerb, 1)


def _wood(verge: Verge) -> None:
    near = verge.rng.uniform(0, 7)
    verge.scatter(("thicket", "thicket", "bush"), verge.rng.uniform(2.5, 9), near + 1, near + 6)
    verge.scatter(("tree",), verge.rng.uniform(2.5, 5), near, near + 25)
    verge.scatter(("grass", "shrub"), 5, 0, near)


def _field(verge: Verge) -> None:
    for depth in (2, 6) if verge.rng.random() < 0.15 else ():
        verge.props.line("track", verge.start, verge.end, verge.across(depth))
    if verge.rng.random() < 0.3:
        verge.props.line(
            pick(verge.rng, ("fence", "hedge")), verge.start, verge.end, verge.across(verge.rng.uniform(1, 9))
        )
    verge.scatter(("grass", "grass", "bush", "shrub"), verge.rng.uniform(3, 10), 0.5, 14)
    verge.scatter(("tree", "thicket", "thicket", "post", "clutter"), 5, 12, 70)


def _barrier(verge: Verge) -> None:
    verge.props.line(pick(verge.rng, ("wall", "hedge", "fence")), verge.start, verge.end, verge.across(0.6))
    verge.scatter(("tree", "thicket"), 6, 3, 15)


_FILL: dict[str, Callable[[Verge], None]] = {
    fill.__name__[1:]: fill
    for fill in (_terrace, _houses, _square, _car_park, _junction, _wood, _field, _barrier)
}


def fill_verges(props: Props, plan: Plan) -> None:
    rng, rural = props.rng, plan.district == "country"
    for side in plan.sides:
        railed, avenue = rural and rng.random() < 0.5, rng.random() < 0.35
        for stretch in side.stretches:
            verge = Verge(props, side, stretch)
            if stretch.kind != "junction":
                if side.parking:
                    verge.park(verge.kerb - side.parking / 2, nose_in=side.parking > 3)
                if railed:
                    props.line("rail", stretch.start, stretch.end, verge.across(verge.kerb + 0.5))
                verge.people(150 if rural else rng.uniform(8, 40), verge.kerb + 0.5, -0.3)
                for x in props.spots(stretch.start, stretch.end, 300 if rural else 70):
                    props.put(
                        "cyclist", x, verge.across(verge.kerb + rng.uniform(-0.4, 1)), np.pi * (side.sign > 0)
                    )
                verge.scatter(("tree",), 10 if avenue else 80, verge.kerb + 0.5, verge.kerb + 1)
                verge.scatter(_KERBSIDE[:4] if rural else _KERBSIDE, 20 if rural else 7, verge.kerb + 0.4, 0)
            _FILL[stretch.kind](verge)
    if plan.median and (kind := pick(rng, ("rail", "hedge", "fence", ""))):
        props.line(kind, plan.start, plan.end, 0)
