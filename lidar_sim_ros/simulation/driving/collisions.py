"""Whether a small move takes a chassis into an obstacle."""

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.simd.vectors import Rows, Vec3, add, least, max3, min3, scale, sub
from lidar_sim_ros.simulation.driving.chassis import Chassis
from lidar_sim_ros.simulation.driving.distance import farthest_along, length, row, separation
from lidar_sim_ros.simulation.driving.ground import in_body
from lidar_sim_ros.simulation.driving.rigid import Pose, turned_to_world

NONE = -1  # in place of a triangle's index
GLANCING = 0.002  # of a move: coming closer by less is driving alongside


@inline
def _lowered(triangle: Rows, lift: float) -> Rows:
    down = 0.0, 0.0, lift
    return sub(triangle[0], down), sub(triangle[1], down), sub(triangle[2], down)


@inline
def _is_near(box: Array, triangle: Rows, margin: float) -> bool:
    low = min3(min3(triangle[0], triangle[1]), triangle[2])
    high = max3(max3(triangle[0], triangle[1]), triangle[2])
    return min(least(sub(high, row(box, 0))), least(sub(row(box, 1), low))) > -margin


@inline
def _solid(chassis: Chassis, index: int) -> Array:
    return chassis.corners[chassis.starts[index] : chassis.starts[index + 1]]


@kernel
def _nearest_solid(chassis: Chassis, triangle: Rows, margin: float) -> tuple[int, float]:
    """Its index and its distance from a triangle in the chassis's frame; NONE if beyond the margin."""
    nearest = NONE
    if _is_near(chassis.boxes[-1], triangle, margin):
        for index in range(len(chassis.starts) - 1):
            if _is_near(chassis.boxes[index], triangle, margin):
                distance = length(separation(_solid(chassis, index), triangle, margin))
                if distance < margin:
                    nearest = index
                    margin = distance
    return nearest, margin


@kernel
def touched(chassis: Chassis, pose: Pose, triangles: Array, margin: float, lift: float) -> int:
    """The first of the triangles that is within `margin` metres, or NONE. `lift` is as for `blocker`."""
    for index in range(len(triangles)):
        if _nearest_solid(chassis, _lowered(in_body(pose, triangles[index]), lift), margin)[0] != NONE:
            return index
    return NONE


@kernel
def blocker(chassis: Chassis, before: Pose, after: Pose, triangles: Array, margin: float, lift: float) -> int:
    """The first triangle that a move brings within `margin` metres, or NONE. Moving away is always allowed.

    The chassis counts as `lift` metres higher, which `ground.correction` explains.
    """
    glancing = GLANCING * length(sub(after[3], before[3]))
    for index in range(len(triangles)):
        new = _lowered(in_body(after, triangles[index]), lift)
        solid, distance = _nearest_solid(chassis, new, margin)
        if solid != NONE:
            old = _lowered(in_body(before, triangles[index]), lift)
            _, distance_before = _nearest_solid(chassis, old, 2 * margin)
            allowed = glancing if distance > margin / 2 else 0.0
            if distance_before == 0:  # it was put there, or something has moved into it
                distance = length(separation(chassis.centre, new, np.inf))
                distance_before = length(separation(chassis.centre, old, np.inf))
            if distance < distance_before - allowed - 1e-10:
                return index
    return NONE


@kernel
def contact_with(chassis: Chassis, pose: Pose, triangle: Array) -> tuple[Vec3, Vec3]:
    """A point of the triangle near the chassis, and the direction to the chassis; both in the world."""
    local = in_body(pose, triangle)
    solid = _solid(chassis, _nearest_solid(chassis, local, np.inf)[0])
    gap = separation(solid, local, np.inf)
    point = chassis.centre.copy()
    if length(gap):
        point[0, 0], point[0, 1], point[0, 2] = farthest_along(solid, scale(gap, -1.0))
    to_point = separation(point, local, np.inf)
    normal = gap if length(gap) else to_point
    position = add(pose[3], turned_to_world(pose, sub(row(point, 0), to_point)))
    return position, turned_to_world(pose, scale(normal, 1 / max(length(normal), 1e-300)))
