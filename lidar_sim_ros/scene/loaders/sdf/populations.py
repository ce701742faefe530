"""Where the copies of an SDF <population> stand."""

import zlib
from xml.etree.ElementTree import Element

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import unknown
from lidar_sim_ros.core.poses import transform
from lidar_sim_ros.scene.loaders.meshes.xml_tree import child_numbers, text_of
from lidar_sim_ros.scene.loaders.sdf.frames import read_pose
from lidar_sim_ros.scene.mesh import check_size

_LINES = "linear-x", "linear-y", "linear-z"
_KINDS = "random", "uniform", "grid", *_LINES


def positions(population: Element) -> Array:
    """The (n, 3) positions in the parent's frame, in metres. Random ones follow from its name."""
    kind = text_of(population, "distribution/type") or "random"
    if kind not in _KINDS:
        raise unknown("distribution", kind, _KINDS)
    pose = read_pose(population).pose
    if kind == "grid":
        return transform(pose, _grid(population))
    count = _count(population, "model_count")
    fractions = _fractions(kind, count, zlib.crc32(population.get("name", "").encode()))
    if population.find("cylinder") is None:
        return transform(pose, (fractions - 0.5) * child_numbers(population, "box/size", (1, 1, 1)))
    (radius,) = child_numbers(population, "cylinder/radius", (1,))
    (length,) = child_numbers(population, "cylinder/length", (1,))
    on_disc = radius * np.sqrt(fractions[:, 0]) * np.exp(2j * np.pi * fractions[:, 1])
    return transform(pose, np.column_stack([on_disc.real, on_disc.imag, length * fractions[:, 2]]))


def _count(population: Element, tag: str) -> int:
    count = max(int(child_numbers(population, tag, (1,))[0]), 0)
    check_size(0, count)
    return count


def _grid(population: Element) -> Array:
    rows = _count(population, "distribution/rows")
    columns = _count(population, "distribution/cols")
    check_size(0, rows * columns)
    row, column = np.divmod(np.arange(rows * columns), max(columns, 1))
    cells = np.column_stack([column - (columns - 1) / 2, row - (rows - 1) / 2, np.zeros(len(row))])
    return cells * child_numbers(population, "distribution/step", (0.5, 0.5, 0))


def _fractions(kind: str, count: int, seed: int) -> Array:
    """Points in the unit cube, (count, 3)."""
    if kind == "random":
        return np.random.default_rng(seed).random((count, 3))
    fractions = np.full((count, 3), 0.5)
    index = np.arange(count)
    if kind == "uniform":  # a Fibonacci lattice, which spreads any number of points evenly
        fractions[:, 0] = (index + 0.5) / count
        fractions[:, 1] = (0.5 + index * (5**0.5 - 1) / 2) % 1
    else:
        fractions[:, _LINES.index(kind)] = index / count
    return fractions
