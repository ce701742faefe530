"""Lamps, signs, fences and the other things that stand on a pavement. Each faces +x."""

import numpy as np

from lidar_sim_ros.procedural.street.kit import Random, Sketch, fan, pick, points
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.surfaces import box_triangles, revolve


def lamp() -> Mesh:
    sketch = Sketch()
    sketch.add(revolve([(0.11, 0), (0.11, 1.0), (0.08, 1.1), (0.05, 7.0)], 8), "metal")
    sketch.tube((0, 0, 6.97), (0.5, 0, 7.6), 0.045, "metal")
    sketch.tube((0.48, 0, 7.59), (1.7, 0, 7.85), 0.04, "metal")
    sketch.box((1.6, -0.15, 7.78), (2.35, 0.15, 7.9), "aluminium")
    return sketch.mesh()


def signs() -> list[Mesh]:
    """A disc, a warning triangle, a give-way triangle, an octagon and a square, each on its pole."""
    outlines = [(14, 0.32, 0), (3, 0.48, 90), (3, 0.48, 270), (8, 0.38, 22.5), (4, 0.43, 45)]
    return [_sign(*outline) for outline in outlines]


def _sign(corners: int, radius: float, turn_deg: float) -> Mesh:
    sketch = Sketch()
    angles = np.radians(turn_deg + np.arange(corners) * 360 / corners)
    outline = points(0.045, radius * np.cos(angles), 2.55 + radius * np.sin(angles))
    sketch.tube((0, 0, 0), (0, 0, 2.75), 0.035, "metal")
    sketch.add(fan(outline), "retroreflector")
    sketch.add(fan(outline[::-1] - (0.005, 0, 0)), "aluminium")
    return sketch.mesh()


def traffic_light() -> Mesh:
    sketch = Sketch()
    sketch.tube((0, 0, 0), (0, 0, 3.2), 0.06, "metal", 8)
    sketch.box((0.03, -0.16, 2.35), (0.26, 0.16, 3.3), "rubber")
    heights = np.array([2.43, 2.73, 3.03])
    sketch.box(points(0.25, -0.09, heights), points(0.3, 0.09, heights + 0.18), "plastic")
    return sketch.mesh()


def litter_bin() -> Mesh:
    return Mesh(revolve([(0.21, 0), (0.26, 0.85), (0.2, 0.97), (0, 1.0)], 10), "metal")


def bench() -> Mesh:
    sketch, legs = Sketch(), np.array([-0.75, 0.7])
    sketch.box((-0.2, -0.9, 0.42), (0.25, 0.9, 0.47), "wood")
    sketch.box((-0.25, -0.9, 0.58), (-0.2, 0.9, 0.88), "wood")
    sketch.box(points(-0.29, legs, 0), points(-0.25, legs + 0.05, 0.85), "metal")
    sketch.box(points(0.15, legs, 0), points(0.2, legs + 0.05, 0.42), "metal")
    return sketch.mesh()


def fence(rng: Random, length: float) -> Mesh:
    """Palings or railings along +x from the origin, or a low wall with piers."""
    sketch, kind, height = Sketch(), rng.integers(3), rng.uniform(0.9, 1.3)
    posts = np.linspace(0, length, int(length / 2.5) + 2)
    material, half = (("wood", 0.05), ("metal", 0.035), ("brick", 0.18))[kind]
    sketch.box(points(posts - half, -half, 0), points(posts + half, half, height + 0.08), material)
    if material == "brick":
        sketch.box((0, -0.12, 0), (length, 0.12, 0.7 * height), material)
        return sketch.mesh()
    rails = np.array([0.2, 0.8]) * height
    sketch.box(points(0, -0.02, rails), points(length, 0.02, rails + half), material)
    bar = revolve([(half, 0.05), (half, height)], 3) * ((1, 0.4, 1) if material == "wood" else (0.5, 0.5, 1))
    sketch.add(bar + points(np.arange(0.12, length, 0.17), 0, 0)[:, None, None], material)
    return sketch.mesh()


def post(rng: Random) -> Mesh:
    """A bollard, a marker post or a mast."""
    radius, height = rng.uniform(0.04, 0.16), pick(rng, (0.9, 1.05, 1.3, 3, 8)) * rng.uniform(0.85, 1.15)
    return Mesh(revolve([(radius, -0.1), (0.85 * radius, height), (0, height)], 7), "metal")


def clutter(rng: Random) -> Mesh:
    """A cabinet, wheelie bin, skip, hoarding, pillar or heap: things that are neither cars nor people."""
    sketch, kind = Sketch(), rng.integers(6)
    sizes = (
        (0.4, 1.1, 1.3),
        (0.65, 0.6, 1.1),
        (1.6, 2.6, 1.5),
        (0.1, 1.3, 1.2),
        (1.0, 1.0, 2.4),
        (3.2, 2.4, 1.1),
    )
    x, y, height = sizes[kind] * rng.uniform(0.6, 1.4, 3) * (0.5, 0.5, 1)
    if kind == 3:
        foot, legs = rng.uniform(0.2, 1.2), np.array([-y, y - 0.06])
        sketch.box((-x, -y, foot), (x, y, foot + height), "aluminium")
        sketch.box(points(-0.03, legs, 0), points(0.03, legs + 0.06, foot), "metal")
    elif kind == 4:
        sketch.add(revolve([(x, 0), (x, height), (0, height + 0.1)], 10), "wall")
    elif kind == 5:
        sketch.add(revolve([(1, -0.1), (0.6, 0.6), (0.2, 0.95), (0, 1)], 7) * (x, y, height), "soil")
    else:
        sketch.box((-x, -y, 0), (x, y, height), pick(rng, ("metal", "plastic", "concrete")))
    return sketch.mesh()


def guard_rail(length: float) -> Mesh:
    """Along +x from the origin."""
    sketch, posts = Sketch(), np.arange(0, length, 2.0)
    sketch.box((0, -0.06, 0.44), (length, 0.06, 0.75), "aluminium")
    sketch.box(points(posts, -0.04, -0.2), points(posts + 0.08, 0.04, 0.6), "metal")
    return sketch.mesh()


def tram_track(length: float) -> Mesh:
    """Along +x from the origin."""
    rails = np.array([-0.75, 0.68])
    return Mesh(box_triangles(points(0, rails, -0.1), points(length, rails + 0.07, 0.14)), "metal")


def wall(rng: Random, length: float) -> Mesh:
    """Along +x from the origin."""
    height = pick(rng, (0.6, 1.0, 1.5, 2.0, 3.5)) * rng.uniform(0.85, 1.15)
    return Mesh(
        box_triangles((0, -0.15, -0.5), (length, 0.15, height)), pick(rng, ("concrete", "brick", "wood"))
    )
