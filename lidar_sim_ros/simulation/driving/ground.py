"""How a chassis lies on the ground: as a sledge would, on the highest points under its probes."""

import math

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.simd.vectors import Rows, Vec3, add, cross, dot, scale, sub
from lidar_sim_ros.simulation.driving.chassis import PROBES, Chassis
from lidar_sim_ros.simulation.driving.distance import length, row
from lidar_sim_ros.simulation.driving.rigid import (
    ZERO,
    Pose,
    moved,
    pose_at,
    put_pose,
    to_body,
    turned_to_world,
)

SLACK = 0.012  # metres that the ground under a probe may rise in one small move, beyond the step
EVEN = 1e-9  # metres
MOST_LIFT = 0.1  # of the chassis's reach
FASTEST_SINKING = 0.1  # metres that one correction asks for, off a ledge
SETTLING_ROUNDS = 30


@inline
def in_body(pose: Pose, triangle: Array) -> Rows:
    return to_body(pose, row(triangle, 0)), to_body(pose, row(triangle, 1)), to_body(pose, row(triangle, 2))


@inline
def is_level(triangle: Array, level: float) -> bool:
    """Whether it is flat enough to drive on. Meshes are wound either way."""
    normal = cross(sub(row(triangle, 1), row(triangle, 0)), sub(row(triangle, 2), row(triangle, 0)))
    return abs(normal[2]) > level * length(normal)


@inline
def height_at(triangle: Rows, x: float, y: float) -> float:
    """Where the upright line through a point intersects the triangle; NaN if it does not."""
    a, b, c = triangle
    weight_a = (b[0] - x) * (c[1] - y) - (b[1] - y) * (c[0] - x)
    weight_b = (c[0] - x) * (a[1] - y) - (c[1] - y) * (a[0] - x)
    weight_c = (a[0] - x) * (b[1] - y) - (a[1] - y) * (b[0] - x)
    total = weight_a + weight_b + weight_c
    if min(weight_a / total, weight_b / total, weight_c / total) >= -1e-9:
        return (weight_a * a[2] + weight_b * b[2] + weight_c * c[2]) / total
    return np.nan


@kernel
def heights_below(triangles: Array, level: float, x: float, y: float) -> Array:
    """Each triangle's height on the vertical through a point of the world; NaN if it is no ground there."""
    heights = np.full(len(triangles), np.nan)
    for index in range(len(triangles)):
        triangle = triangles[index]
        if is_level(triangle, level):
            heights[index] = height_at((row(triangle, 0), row(triangle, 1), row(triangle, 2)), x, y)
    return heights


@inline
def _felt(chassis: Chassis, pose: Pose, triangles: Array, highest: float) -> Array:
    """The ground's height under each probe, up to `highest`; -inf where there is none."""
    felt = np.full(PROBES, -np.inf)
    for index in range(len(triangles)):
        if is_level(triangles[index], chassis.level):
            triangle = in_body(pose, triangles[index])
            for probe in range(PROBES):
                height = height_at(triangle, chassis.probes[probe, 0], chassis.probes[probe, 1])
                if felt[probe] < height <= highest:
                    felt[probe] = height
    return felt


@inline
def _support(probes: Array, felt: Array, x: float, y: float) -> Vec3:
    """Of the planes through three probes round a point, the highest there. No probe is above that one.

    Returns:
        Its height at the origin, or -inf if no three probes surround the point; and its slopes along x and y.
    """
    best = -np.inf
    plane = -np.inf, 0.0, 0.0
    for i in range(PROBES):
        for j in range(i):
            for k in range(j):
                a = probes[i, 0], probes[i, 1], felt[i]
                b = probes[j, 0], probes[j, 1], felt[j]
                c = probes[k, 0], probes[k, 1], felt[k]
                height = height_at((a, b, c), x, y)
                if height > best and min(a[2], b[2], c[2]) > -np.inf:
                    best = height
                    normal = cross(sub(b, a), sub(c, a))
                    plane = dot(a, normal) / normal[2], -normal[0] / normal[2], -normal[1] / normal[2]
    return plane


@kernel
def correction(chassis: Chassis, pose: Pose, triangles: Array, lift: float) -> tuple[Vec3, Vec3, float]:
    """The shift and the turn, in the footprint's axes, that would lay it on the ground; and the new `lift`.

    The lift is how far the ground may stand above the footprint, in metres: the footprint takes a moment to
    follow it, and a ramp's crest may lie between two probes. It is zero on even ground.
    """
    felt = _felt(chassis, pose, triangles, lift + chassis.step + SLACK)
    highest = felt.max()
    if highest == -np.inf:
        return ZERO, ZERO, 0.0
    lift = min(max(highest, 0.0) - min(felt.min(), 0.0), MOST_LIFT * chassis.reach)
    if lift < EVEN:
        return ZERO, ZERO, lift
    plane = ZERO
    for x, y in chassis.balances:
        plane = add(plane, scale(_support(chassis.probes, felt, x, y), 1 / len(chassis.balances)))
    height, rise_ahead, rise_left = plane
    normal = -rise_ahead, -rise_left, 1.0
    upright = turned_to_world(pose, normal)[2] / length(normal)
    if height == -np.inf or upright < min(chassis.level, pose[2][2]):
        # It hangs over a ledge, or the way up is too steep and will stop it.
        return (0.0, 0.0, min(max(highest, -FASTEST_SINKING), 0.0)), ZERO, lift
    return (
        (0.0, 0.0, max(height, -FASTEST_SINKING)),
        (math.atan(rise_left), -math.atan(rise_ahead), 0.0),
        lift,
    )


@kernel
def lay_down(chassis: Chassis, values: Array, triangles: Array) -> None:
    """Bring the footprint, whose pose is in `values`, to rest on the ground near it."""
    for _ in range(SETTLING_ROUNDS):
        shift, turn, _ = correction(chassis, pose_at(values), triangles, MOST_LIFT * chassis.reach)
        put_pose(values, moved(pose_at(values), shift, turn))
