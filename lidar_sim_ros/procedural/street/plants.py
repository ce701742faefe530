"""Trees, bushes and hedges. Leaves are loose triangles, so that beams pass between them."""

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.procedural.street.kit import Random, Sketch, points
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.surfaces import revolve


def broadleaf(rng: Random, radius: float) -> Mesh:
    """A trunk that forks into limbs, each ending in a clump of leaves. The crown has about this radius."""
    sketch, limbs = Sketch(), 9
    fork = np.array([*rng.normal(0, 0.06, 2), rng.uniform(2.4, 2.9)])
    girth, half_height = 0.075 * radius, radius * rng.uniform(0.95, 1.25)
    sketch.tube((0, 0, -0.05), fork, (girth * 1.2, girth * 0.85), "bark", 8)
    # A golden-angle spiral from the top down spreads the clumps evenly.
    rise, angle = np.linspace(1, -0.65, limbs), 2.4 * np.arange(limbs) + rng.normal(0, 0.25, limbs)
    spread = np.sqrt(1 - rise**2) * radius * rng.uniform(0.5, 0.66, limbs)
    clumps = fork + points(spread * np.cos(angle), spread * np.sin(angle), half_height * (0.9 + 0.65 * rise))
    for index, clump in enumerate(clumps):
        sketch.tube(fork - (0, 0, 0.2), clump, (girth * (0.5 if index else 0.85), 0.02), "bark", 4)
    outward = _directions(rng, limbs * 80)
    offsets = outward * rng.uniform(0.22, 0.44, (len(outward), 1)) * radius
    sketch.add(_leaves(rng, np.repeat(clumps, 80, axis=0) + offsets, outward, 0.125 * radius), "foliage")
    return sketch.mesh()


def conifer(rng: Random) -> Mesh:
    sketch, count = Sketch(), 520
    height, radius = rng.uniform(7, 11), rng.uniform(1.6, 2.1)
    sketch.tube((0, 0, -0.05), (0, 0, height), (0.18, 0.01), "bark")
    sketch.add(revolve([(0, 1.4), (radius * 0.5, 1.4), (0, height * 0.92)], 6), "foliage")
    below_top, angle = np.sqrt(rng.random(count)), rng.uniform(0, 2 * np.pi, count)
    outward = points(np.cos(angle), np.sin(angle), 0)
    centres = outward * (radius * below_top * rng.uniform(0.55, 1, count))[:, None]
    centres[:, 2] = height - (height - 1.3) * below_top
    sketch.add(_leaves(rng, centres, outward + np.array([0, 0, 0.5]), 0.34), "foliage")
    return sketch.mesh()


def bush(rng: Random) -> Mesh:
    sketch, size = Sketch(), rng.uniform(0.6, 0.9)
    sketch.add(revolve([(0.5, 0), (0.8, 0.6), (0.55, 1.2), (0, 1.4)], 6) * size, "foliage")
    outward = _directions(rng, 90)
    sketch.add(_leaves(rng, (outward * (0.9, 0.9, 0.75) + (0, 0, 0.85)) * size, outward, 0.17), "foliage")
    return sketch.mesh()


def hedge(rng: Random, length: float) -> Mesh:
    """A clipped hedge along +x from the origin."""
    sketch, height, count = Sketch(), rng.uniform(0.9, 1.6), int(28 * length)
    sketch.box((0, -0.25, -0.05), (length, 0.25, height), "foliage")
    outward = _directions(rng, count) * (0, 1, 1)
    y = np.clip(outward[:, 1], -0.31, 0.31)
    z = np.where(np.abs(y) < 0.31, height + 0.04, rng.uniform(0.2, height, count))
    outward[:, 2] = z > height
    sketch.add(_leaves(rng, points(rng.uniform(0, length, count), y, z), outward, 0.17), "foliage")
    return sketch.mesh()


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _directions(rng: Random, count: int) -> Array:
    return _unit(rng.normal(size=(count, 3)))


def _leaves(rng: Random, centres: Array, outward: Array, size: float) -> Array:
    """A triangle at each centre. They face roughly outward, since a viewer culls their backs."""
    count = len(centres)
    normals = _unit(_unit(outward) + 0.7 * _directions(rng, count))
    along = _unit(np.cross(normals, _directions(rng, count)))
    across = np.cross(normals, along)
    corners = np.stack([1.2 * along, 0.7 * across - 0.6 * along, -0.7 * across - 0.6 * along], axis=1)
    return centres[:, None] + corners * rng.uniform(0.7 * size, 1.25 * size, (count, 1, 1))


def thicket(rng: Random, size: Array) -> Mesh:
    """An unclipped shrub of about this size: lumps of leaves round a dense heart."""
    sketch, half, lumps = Sketch(), size / 2, int(rng.integers(3, 8))
    sketch.add(revolve([(0.3, 0), (0.45, 0.6), (0.35, 1.1), (0, 1.4)], 6) * half, "foliage")
    count = int(np.clip(70 * (size[0] + size[1]) * size[2], 150, 1000))
    centres, outward = 0.45 * _directions(rng, lumps), _directions(rng, count)
    places = centres[rng.integers(lumps, size=count)] + outward * rng.uniform(0.25, 0.7, (count, 1))
    sketch.add(
        _leaves(rng, (places + np.array([0, 0, 0.85])) * half, outward, 0.05 + 0.05 * half[2]), "foliage"
    )
    return sketch.mesh()


def tall_grass(rng: Random) -> Mesh:
    """Tufts over a patch some metres across."""
    count, height = 160, rng.uniform(0.15, 0.8)
    foot, across = (
        rng.normal((0, 0, -0.05), (1.6, 0.7, 0), (count, 3)),
        _directions(rng, count) * (0.12, 0.12, 0),
    )
    tips = foot + rng.normal((0, 0, 0.8 * height), (0.1, 0.1, 0.2 * height), (count, 3))
    return Mesh(np.stack([foot - across, foot + across, tips], axis=1), "grass")
