"""Walls with recessed openings. A facade stands at y = 0, runs along +x from the origin and faces -y."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.procedural.street.kit import Sketch, points
from lidar_sim_ros.scene.surfaces import loft_quads, quads

_RECESS = 0.2


class Style(NamedTuple):
    wall: str
    trim: str
    storeys: int
    storey_height: float
    ground_height: float
    bay: float  # from window to window
    window: tuple[float, float]  # width and height
    shop: bool = False
    balconies: bool = False

    @property
    def height(self) -> float:
        return self.ground_height + (self.storeys - 1) * self.storey_height


def blank(width: float, style: Style) -> Sketch:
    sketch = Sketch()
    sketch.add(quads(_panels(0, width, 0, style.height)), style.wall)
    return sketch


def facade(width: float, style: Style, *, front: bool) -> Sketch:
    """A wall with windows. A front also has the door, sills, and any shop or balconies."""
    sketch = Sketch()
    bays = max(1, int(width / (style.bay if front else 1.4 * style.bay)))
    centres = (np.arange(bays) + 0.5) * width / bays
    halves, sills = np.full(bays, style.window[0] / 2), np.full(bays, 0.85)
    head = 0.85 + style.window[1]
    floors = style.ground_height + style.storey_height * np.arange(style.storeys - 1)[:, None]
    windows = _pierce(sketch, style, width, centres, halves, floors, sills, head, style.storey_height)
    _glaze(sketch, windows.reshape(-1, 4, 3), style, front)
    if front and style.balconies:
        _balconies(sketch, centres[bays % 2 :: 2], style.window[0] / 2 + 0.5, floors, style.trim)

    is_door = (np.arange(bays) == bays // 2) & front
    if front and style.shop:
        halves[:], sills[:], head = width / bays / 2 - 0.3, 0.45, style.ground_height - 1.0
        sketch.box((0.3, -0.12, head + 0.15), (width - 0.3, 0.05, head + 0.7), "wood")
        if not style.balconies:
            _awning(sketch, 0.4, width * (bays // 2) / bays, head + 0.1)
    halves[is_door], sills[is_door] = 0.6, 0.15
    openings = _pierce(sketch, style, width, centres, halves, np.zeros(1), sills, head, style.ground_height)
    _glaze(sketch, openings[~is_door], style, front)
    if front:
        x = centres[bays // 2]
        sketch.add(quads(openings[is_door] + (0, _RECESS, 0)), "wood")
        sketch.box((x - 0.8, -0.35, -0.05), (x + 0.8, 0.1, 0.14), "concrete")
        if not style.shop:
            sketch.box((x - 0.95, -0.7, head + 0.1), (x + 0.95, 0.05, head + 0.2), style.trim)
        if style.storeys > 2:
            z = style.ground_height
            sketch.box((0.01, -0.08, z - 0.2), (width - 0.01, 0.05, z - 0.05), style.trim)
    return sketch


def _panels(x0: ArrayLike, x1: ArrayLike, z0: ArrayLike, z1: ArrayLike, y: float = 0) -> Array:
    """Upright rectangles that face -y, as an array of shape (..., 4, 3)."""
    corners = np.full((*np.broadcast(x0, x1, z0, z1).shape, 4, 3), float(y))
    for index, (x, z) in enumerate([(x0, z0), (x1, z0), (x1, z1), (x0, z1)]):
        corners[..., index, 0], corners[..., index, 2] = x, z
    return corners


def _pierce(
    sketch: Sketch,
    style: Style,
    width: float,
    centres: Array,
    halves: Array,
    floors: Array,
    sills: Array,
    head: float,
    height: float,
) -> Array:
    """Add the wall of some like storeys, and return the outlines of the holes in it."""
    lefts, rights = centres - halves, centres + halves
    piers = _panels(np.append(0, rights), np.append(lefts, width), floors, floors + head)
    aprons = _panels(lefts, rights, floors, floors + sills)
    for wall in (piers, aprons, _panels(0, width, floors + head, floors + height)):
        sketch.add(quads(wall), style.wall)
    holes = _panels(lefts, rights, floors + sills, floors + head)
    outer = holes.reshape(-1, 4, 3).transpose(1, 0, 2)
    reveals = loft_quads(np.array([outer, outer + np.array([0, _RECESS, 0])]))
    sketch.add(quads(reveals.transpose(0, 1, 3, 2, 4)), style.trim)
    return holes


def _glaze(sketch: Sketch, holes: Array, style: Style, detailed: bool) -> None:
    (x0, _, z0), (x1, _, z1) = holes[:, 0].T, holes[:, 2].T
    sketch.add(quads(_panels(x0, x1, z0, z1, _RECESS)), "glass")
    if detailed:
        middle = (x0 + x1) / 2
        sketch.add(quads(_panels(middle - 0.04, middle + 0.04, z0, z1, _RECESS - 0.03)), "aluminium")
        # A sill is a wedge: its top and its underside are all that is seen of it.
        lip = _panels(x0 - 0.08, x1 + 0.08, z0 - 0.14, z0 - 0.02)
        lip[:, 2:, 1] = -0.09
        top = np.stack([lip[:, 3], lip[:, 2], points(x1 + 0.08, 0, z0), points(x0 - 0.08, 0, z0)], axis=1)
        sketch.add(quads([lip, top]), style.trim)


def _balconies(sketch: Sketch, centres: Array, half: float, floors: Array, material: str) -> None:
    left, right = centres - half, centres + half
    sketch.box(points(left, -1.0, floors), points(right, 0.05, floors + 0.15), "concrete")
    sketch.box(points(left, -1.06, floors - 0.02), points(right, -1.0, floors + 1.0), material)


def _awning(sketch: Sketch, x0: float, x1: float, z: float) -> None:
    profile = np.array([(-0.02, z), (-1.2, z - 0.4), (-1.2, z - 0.55)])
    rings = points(np.array([[x0], [x1]]), profile[:, 0], profile[:, 1])
    sketch.add(np.concatenate([quads(loft_quads(rings)), rings[:1, ::-1], rings[1:]]), "plastic")
