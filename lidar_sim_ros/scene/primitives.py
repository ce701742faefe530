"""Simple shapes, centred on the origin and wound outward.

Sizes are full extents in metres, like a Marker's scale. `material` is a built-in material's name, or a
material's id. `segments` is the number of sides round the z axis.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.checks import finite_array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.materials import DEFAULT
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.surfaces import box_triangles, rectangle, revolve

SEGMENTS = 72  # with these, a sphere 1 m across is within 1 mm of the true one


def box(size_xyz: ArrayLike, material: str | int = DEFAULT) -> Mesh:
    """A box, from its (3,) lengths."""
    half = _half(size_xyz, 3)
    return Mesh(box_triangles(-half, half), material)


def plane(size_xy: ArrayLike, material: str | int = DEFAULT) -> Mesh:
    """A rectangle at z = 0 that faces up, from its (2,) lengths."""
    x, y = _half(size_xy, 2)
    return Mesh(rectangle(-x, -y, x, y), material)


def ellipsoid(diameters_xyz: ArrayLike, material: str | int = DEFAULT, *, segments: int = SEGMENTS) -> Mesh:
    """An ellipsoid, from its (3,) diameters."""
    upper = _hemisphere(segments)
    lower = upper[:0:-1] * (1, -1)
    return _revolved(np.concatenate([lower, upper]), _half(diameters_xyz, 3), material, segments)


def cylinder(size_xyz: ArrayLike, material: str | int = DEFAULT, *, segments: int = SEGMENTS) -> Mesh:
    """A cylinder along z, from its two diameters and its height."""
    return _revolved([(0, -1), (1, -1), (1, 1), (0, 1)], _half(size_xyz, 3), material, segments)


def cone(size_xyz: ArrayLike, material: str | int = DEFAULT, *, segments: int = SEGMENTS) -> Mesh:
    """A cone that points along +z, from the two diameters of its base and its height."""
    return _revolved([(0, -1), (1, -1), (0, 1)], _half(size_xyz, 3), material, segments)


def capsule(
    diameter: float, length: float, material: str | int = DEFAULT, *, segments: int = SEGMENTS
) -> Mesh:
    """A cylinder of this diameter and length along z, with a hemisphere added to each end."""
    radius, half_length = _half([diameter, length], 2)
    upper = _hemisphere(segments) * radius + (0, half_length)
    lower = upper[::-1] * (1, -1)
    return _revolved(np.concatenate([lower, upper]), np.ones(3), material, segments)


def _half(size: ArrayLike, count: int) -> Array:
    return np.abs(finite_array("a shape's size", size, count)) / 2


def _hemisphere(segments: int) -> Array:
    """The (radius, z) profile of a unit hemisphere, from its equator to its pole."""
    steps = max(1, math.ceil(segments / 4))
    z = np.sin(np.linspace(0, np.pi / 2, steps + 1))
    return np.column_stack([z[::-1], z])


def _revolved(profile: ArrayLike, scale: Array, material: str | int, segments: int) -> Mesh:
    if segments < 3:
        raise InputError(f"a round shape needs at least 3 segments, not {segments}")
    return Mesh(revolve(profile, segments) * scale, material)
