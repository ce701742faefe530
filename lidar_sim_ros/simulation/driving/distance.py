"""The distance between a convex solid and a triangle, by the method of Gilbert, Johnson and Keerthi."""

import math

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.simd.vectors import Rows, Vec3, add, cross, dot, scale, sub

MOST_ROUNDS = 40
TOLERANCE = 1e-7  # metres


@inline
def row(array: Array, index: int) -> Vec3:
    return array[index, 0], array[index, 1], array[index, 2]


@inline
def length(vector: Vec3) -> float:
    return math.sqrt(dot(vector, vector))


@inline
def farthest_along(points: Array, direction: Vec3) -> Vec3:
    """Of n x 3 points."""
    best = row(points, 0)
    for index in range(1, len(points)):
        if dot(row(points, index), direction) > dot(best, direction):
            best = row(points, index)
    return best


@inline
def _on_triangle(newest: Vec3, first: Vec3, second: Vec3) -> tuple[bool, Vec3]:
    """The origin's projection onto the plane of three points, and whether it lies between them."""
    normal = cross(sub(first, newest), sub(second, newest))
    is_inside = (
        dot(cross(newest, first), normal) > 0
        and dot(cross(first, second), normal) > 0
        and dot(cross(second, newest), normal) > 0
    )
    return is_inside, scale(normal, dot(newest, normal) / max(dot(normal, normal), 1e-300))


@inline
def _holds_origin(a: Vec3, b: Vec3, c: Vec3, d: Vec3) -> bool:
    volumes = dot(b, cross(c, d)), -dot(a, cross(c, d)), dot(a, cross(b, d)), -dot(a, cross(b, c))
    return min(volumes) > 0 or max(volumes) < 0


@inline
def _grow(simplex: Array, count: int, newest: Vec3) -> tuple[Vec3, int]:
    """Add a point to the simplex, and keep only the corners of its part that is nearest the origin.

    Returns:
        The nearest point, and the new number of corners.
    """
    if count == 3 and _holds_origin(row(simplex, 0), row(simplex, 1), row(simplex, 2), newest):
        return (0.0, 0.0, 0.0), 0
    nearest = newest
    first = second = -1
    for i in range(count):
        edge = sub(row(simplex, i), newest)
        fraction = -dot(newest, edge) / max(dot(edge, edge), 1e-300)
        point = add(newest, scale(edge, fraction))
        if 0 < fraction < 1 and dot(point, point) < dot(nearest, nearest):
            nearest = point
            first, second = i, -1
        for j in range(i + 1, count):
            is_inside, point = _on_triangle(newest, row(simplex, i), row(simplex, j))
            if is_inside and dot(point, point) < dot(nearest, nearest):
                nearest = point
                first, second = i, j
    kept = 0
    for index in (first, second):
        if index >= 0:
            simplex[kept, 0], simplex[kept, 1], simplex[kept, 2] = row(simplex, index)
            kept += 1
    simplex[kept, 0], simplex[kept, 1], simplex[kept, 2] = newest
    return nearest, kept + 1


@kernel
def separation(points: Array, triangle: Rows, enough: float) -> Vec3:
    """The shortest vector from a triangle to the convex hull of n x 3 points; zero if they overlap.

    Once it is known to be longer than `enough`, some longer vector between the two is returned.
    """
    simplex = np.empty((3, 3))
    count = 0
    gap = sub(row(points, 0), triangle[0])
    for _ in range(MOST_ROUNDS):
        distance = length(gap)
        if distance < TOLERANCE:
            return 0.0, 0.0, 0.0
        corner = triangle[0]
        for other in (triangle[1], triangle[2]):
            if dot(other, gap) > dot(corner, gap):
                corner = other
        newest = sub(farthest_along(points, scale(gap, -1.0)), corner)
        at_least = dot(newest, gap) / distance
        if at_least > enough or distance - at_least < TOLERANCE:
            break
        gap, count = _grow(simplex, count, newest)
    return gap
