"""Town buildings and houses. The origin is the middle of the front wall's foot, and the front faces +x."""

from typing import Literal

import numpy as np

from lidar_sim_ros.procedural.street.facades import Style, blank, facade
from lidar_sim_ros.procedural.street.kit import Random, Sketch, pick, pose_at
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.surfaces import quads

Side = Literal["attached", "open", "street"]
_FINISHES = (("brick", "wall"), ("wall", "concrete"), ("wall", "brick"), ("concrete", "wall"))


def town_building(rng: Random, width: float, depth: float, sides: tuple[Side, Side]) -> Mesh:
    """Shops or flats. `sides` are the left and the right, seen from the street."""
    modern, shop = rng.random() < 0.3, rng.random() < 0.5
    style = Style(
        *pick(rng, _FINISHES),
        storeys=int(rng.integers(3, 7) if modern else rng.integers(2, 5)),
        storey_height=rng.uniform(2.9, 3.3),
        ground_height=rng.uniform(3.8, 4.2) if shop else 3.4,
        bay=rng.uniform(3.4, 4.2) if modern else rng.uniform(2.5, 3.1),
        window=(rng.uniform(2.0, 2.6), 1.5) if modern else (rng.uniform(1.1, 1.4), rng.uniform(1.5, 1.8)),
        shop=shop,
        balconies=rng.random() < (0.6 if modern else 0.15),
    )
    sketch, top = _walls(width, depth, style, sides), style.height
    if modern or rng.random() < 0.3:
        sketch.box((-0.05, -0.3, top), (width + 0.05, depth + 0.05, top + rng.uniform(0.3, 0.6)), style.trim)
        x = rng.uniform(1, width - 4)
        sketch.box((x, depth / 3, top + 0.1), (x + 3, depth / 3 + 3, top + 2.4), "concrete")
    else:
        _roof(sketch, rng, width, depth, style, hipped="street" in sides, verge=0.03)
    sketch.tube((0.2, -0.07, 0), (0.2, -0.07, top), 0.05, "metal", 4)
    return _facing_forward(sketch, width)


def house(rng: Random, width: float, depth: float) -> Mesh:
    finish = pick(rng, (*_FINISHES[:3], ("wood", "wall")))
    style = Style(*finish, pick(rng, (1, 2, 2)), 2.8, 3.0, rng.uniform(2.4, 2.9), (1.25, 1.4))
    sketch = _walls(width, depth, style, ("open", "open"))
    _roof(sketch, rng, width, depth, style, hipped=rng.random() < 0.4, verge=0.4)
    return _facing_forward(sketch, width)


def _walls(width: float, depth: float, style: Style, sides: tuple[Side, Side]) -> Sketch:
    sketch = facade(width, style, front=True)
    left, right = (
        blank(depth, style) if side == "attached" else facade(depth, style, front=side == "street")
        for side in sides
    )
    sketch.include(facade(width, style, front=False), pose_at(width, depth, 0, np.pi))
    sketch.include(left, pose_at(0, depth, 0, -np.pi / 2))
    sketch.include(right, pose_at(width, 0, 0, np.pi / 2))
    return sketch


def _roof(
    sketch: Sketch, rng: Random, width: float, depth: float, style: Style, *, hipped: bool, verge: float
) -> None:
    """A pitched roof on a slab of eaves, with its ridge along the street, and a chimney."""
    x0, x1, y0, y1, z = -verge, width + verge, -0.4, depth + 0.4, style.height + 0.18
    top = z + depth * rng.uniform(0.28, 0.42)
    hip = min(width / 2 - 0.5, depth / 2) if hipped else 0
    a, b, c, d = (x0, y0, z), (x1, y0, z), (x1, y1, z), (x0, y1, z)
    left, right = (x0 + hip, depth / 2, top), (x1 - hip, depth / 2, top)
    cover = pick(rng, ("brick", "brick", "metal"))
    sketch.box((x0, y0, style.height), (x1, y1, z), style.trim)
    sketch.add(quads([(a, b, right, left), (c, d, left, right)]), cover)
    sketch.add(np.array([(d, a, left), (b, c, right)]), cover if hipped else style.wall)
    x = width * pick(rng, (0.3, 0.65))
    sketch.box((x, depth * 0.36, z), (x + 0.9, depth * 0.36 + 0.6, top + 0.6), "brick")


def _facing_forward(sketch: Sketch, width: float) -> Mesh:
    return sketch.mesh().transformed(pose_at(0, -width / 2, 0, np.pi / 2))
