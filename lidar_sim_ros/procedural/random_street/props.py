"""The things placed so far, by their distance along and across the road."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.procedural.random_street.stock import KINDS, SEGMENT, model
from lidar_sim_ros.procedural.street.kit import Random
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.paths import MotionPath

_SOFT = {"grass", "thicket", "tree"}  # their boxes are mostly air, so only their middles take room
_CELL = 0.5  # metres


class Prop(NamedTuple):
    kind: str
    mesh: Mesh
    x: float
    across: float
    yaw: float
    path: MotionPath | None = None


class Props:
    def __init__(self, rng: Random, stock: int, start: float, end: float) -> None:
        self.rng, self._stock, self._start = rng, stock, start - 50
        self.placed: list[Prop] = []
        self._taken = np.zeros((int((end + 100 - start) / _CELL), int(200 / _CELL)), bool)

    def draw(self, kind: str) -> Mesh:
        return model(self._stock, kind, int(self.rng.random() * KINDS[kind][1]))

    def put(
        self, kind: str, x: float, across: float, yaw: float | None = None, mesh: Mesh | None = None
    ) -> None:
        """Unless something stands there. Its model and its yaw are drawn if they are not given."""
        mesh, yaw = mesh or self.draw(kind), 2 * np.pi * self.rng.random() if yaw is None else yaw
        low, high = (0.3 if kind in _SOFT else 0.95) * mesh.bounds[:, :2]
        cos, sin = np.cos(yaw), np.sin(yaw)
        (mx, my), (hx, hy) = ((low + high) / 2).tolist(), ((high - low) / 2).tolist()
        middle = x + cos * mx - sin * my, across + sin * mx + cos * my
        if self.reserve(*middle, abs(cos) * hx + abs(sin) * hy, abs(sin) * hx + abs(cos) * hy):
            self.placed.append(Prop(kind, mesh, x, across, yaw))

    def reserve(
        self, x: float, across: float, half_x: float, half_across: float, *, force: bool = False
    ) -> bool:
        """Take a rectangle, if it is free."""
        cells = tuple(
            slice(
                first := max(0, round((middle - half) / _CELL)),
                max(first + 1, round((middle + half) / _CELL)),
            )
            for middle, half in ((x - self._start, half_x), (across + 100, half_across))
        )
        if not force and self._taken[cells].any():
            return False
        self._taken[cells] = True
        return True

    def line(self, kind: str, start: float, end: float, across: float) -> None:
        """One model of a fence, hedge, wall or rail, end to end."""
        mesh = self.draw(kind)
        for x in np.arange(start, end - SEGMENT + 1e-6, SEGMENT).tolist():
            self.placed.append(Prop(kind, mesh, x, across, 0))
            self.reserve(x + SEGMENT / 2, across, SEGMENT / 2, 0.2, force=True)

    def spots(self, start: float, end: float, gap: float) -> Iterator[float]:
        """Random places, `gap` metres apart on average."""
        return iter(self.rng.uniform(start, end, self.rng.poisson((end - start) / gap)).tolist())
