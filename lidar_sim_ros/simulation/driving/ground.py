"""How a chassis lies on the ground: as a sledge would, on the plane that fits the ground under its probes."""

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.simd.vectors import Rows, Vec3, cross, sub
from lidar_sim_ros.simulation.driving.chassis import PROBES, Chassis
from lidar_sim_ros.simulation.driving.distance import length, row
from lidar_sim_ros.simulation.driving.rigid import Pose, moved, pose_at, put_pose, to_body

SLACK = 0.012  # metres that the ground under a probe may rise in one small move, beyond the step
LEAST_DIP = 0.05  # metres: a probe over ground that has dropped by less still rests on it
STIFFNESS = 1e-5  # m^2: keeps the tilt while too few probes rest on anything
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
    """The heights of all ground on the vertical through a point of the world."""
    heights = np.full(len(triangles), np.nan)
    for index in range(len(triangles)):
        triangle = triangles[index]
        if is_level(triangle, level):
            heights[index] = height_at((row(triangle, 0), row(triangle, 1), row(triangle, 2)), x, y)
    return heights


@kernel
def correction(chassis: Chassis, pose: Pose, triangles: Array, heights: Array) -> tuple[Vec3, Vec3]:
    """The shift and the turn, in the footprint's axes, that would lay it on the ground.

    `heights` has the ground's height under each probe as it was last felt, and is brought up to date. A probe
    follows a surface as long as that rises or falls by no more than a step at a time.
    """
    felt = np.full(PROBES, -np.inf)
    for index in range(len(triangles)):
        if is_level(triangles[index], chassis.level):
            triangle = in_body(pose, triangles[index])
            for probe in range(PROBES):
                height = height_at(triangle, chassis.probes[probe, 0], chassis.probes[probe, 1])
                if felt[probe] < height <= max(heights[probe], 0) + chassis.step + SLACK:
                    felt[probe] = height
    count = 0
    x = y = z = xx = xy = yy = xz = yz = 0.0
    for probe in range(PROBES):
        rests = felt[probe] > min(heights[probe], 0) - max(2 * chassis.step, LEAST_DIP)
        heights[probe] = felt[probe] if rests else 0
        if rests:
            ahead, left = chassis.probes[probe, 0], chassis.probes[probe, 1]
            count += 1
            x += ahead
            y += left
            z += felt[probe]
            xx += ahead * ahead
            xy += ahead * left
            yy += left * left
            xz += ahead * felt[probe]
            yz += left * felt[probe]
    if not count:  # it has left a ledge, and sinks to whatever lies below
        below = felt.max()
        return (0.0, 0.0, max(below, -0.1) if below > -np.inf else 0.0), (0.0, 0.0, 0.0)
    xx += STIFFNESS - x * x / count
    xy -= x * y / count
    yy += STIFFNESS - y * y / count
    xz -= x * z / count
    yz -= y * z / count
    rise_ahead = (xz * yy - yz * xy) / (xx * yy - xy * xy)
    rise_left = (yz * xx - xz * xy) / (xx * yy - xy * xy)
    turn = rise_left, -rise_ahead, 0.0
    upright = moved(pose, (0.0, 0.0, 0.0), turn)[2][2]
    if upright < min(chassis.level, pose[2][2]):  # stairs that are too steep, which then stop it
        return (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    return (0.0, 0.0, (z - rise_ahead * x - rise_left * y) / count), turn


@kernel
def lay_down(chassis: Chassis, values: Array, triangles: Array) -> None:
    """Bring the footprint, whose pose is in `values`, to rest on the ground near it."""
    heights = np.zeros(PROBES)
    for _ in range(SETTLING_ROUNDS):
        shift, turn = correction(chassis, pose_at(values), triangles, heights)
        put_pose(values, moved(pose_at(values), shift, turn))
