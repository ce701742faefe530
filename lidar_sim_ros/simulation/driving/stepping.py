"""Integrates a robot's motion from knot to knot. Each knot is a row of numbers, with the columns below."""

import math
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.simd.vectors import Vec3, add, least, max3, min3, scale, sub
from lidar_sim_ros.simulation.driving.chassis import MARGIN, Chassis
from lidar_sim_ros.simulation.driving.collisions import NONE, blocker, contact_with, touched
from lidar_sim_ros.simulation.driving.distance import length, row
from lidar_sim_ros.simulation.driving.ground import correction
from lidar_sim_ros.simulation.driving.rigid import (
    POSE,
    ZERO,
    Pose,
    moved,
    pose_at,
    put_pose,
    put_vector,
    vector_at,
)

KNOT = 0.005  # seconds
LAG = 0.15  # seconds in which the velocity follows a command, so that an IMU sees no jumps
STRIDE = 0.01  # metres that any corner moves between two looks at the obstacles, so that none is jumped
HALVINGS = 6  # of a stride that ends in an obstacle
# The footprint reaches the ground's plane within about this time or this distance, whichever passes first.
SUSPENSION_SECONDS = 0.05
SUSPENSION_METRES = 0.03
LONGEST_FALL = 50.0  # metres: ground that lies farther down is not looked for

# First come the POSE numbers of the footprint. Twists are linear and then angular, in its own axes.
TWIST = POSE
LIFT = TWIST + 6  # see `ground.correction`
# The rest describe the way from the knot before.
FIRST_TWIST = LIFT + 1
TRAVEL = FIRST_TWIST + 6  # the integral of the twist
OBSTACLE = TRAVEL + 6  # the index of a triangle that it touched, or NONE
CONTACT = OBSTACLE + 1  # the position and the normal there, and the robot's speed before
COLUMNS = CONTACT + 7


class Command(NamedTuple):
    twist: Array  # six numbers
    max_acceleration: float  # m/s^2
    max_turn_acceleration: float  # rad/s^2


@inline
def _towards(velocity: Vec3, command: Vec3, limit: float) -> tuple[Vec3, Vec3]:
    """The velocity a knot later, and its integral until then."""
    excess = sub(velocity, command)
    faded = -math.expm1(-KNOT / LAG)
    if length(excess) * faded > limit * KNOT:
        later = sub(velocity, scale(excess, limit * KNOT / length(excess)))
        return later, scale(add(velocity, later), KNOT / 2)
    if length(excess) < 1e-9:
        return command, scale(command, KNOT)
    return sub(velocity, scale(excess, faded)), add(scale(command, KNOT), scale(excess, LAG * faded))


@kernel
def within(triangles: Array, low: Vec3, high: Vec3) -> Array:
    """The indices of those of n x 3 x 3 triangles whose boxes overlap a box."""
    indices = np.empty(len(triangles), np.int64)
    count = 0
    for index in range(len(triangles)):
        a, b, c = row(triangles[index], 0), row(triangles[index], 1), row(triangles[index], 2)
        indices[count] = index
        count += min(least(sub(max3(max3(a, b), c), low)), least(sub(high, min3(min3(a, b), c)))) >= 0
    return indices[:count]


@inline
def _free_fraction(chassis: Chassis, pose: Pose, shift: Vec3, turn: Vec3, near: Array, lift: float) -> float:
    """How much of a blocked stride can be made."""
    free = 0.0
    for halving in range(1, HALVINGS + 1):
        fraction = free + 0.5**halving
        after = moved(pose, scale(shift, fraction), scale(turn, fraction))
        if blocker(chassis, pose, after, near, MARGIN, lift) == NONE:
            free = fraction
    return free


@kernel
def _step(
    chassis: Chassis, command: Command, near: Array, first_moving: int, before: Array, knot: Array
) -> None:
    """Fill one knot from the one before."""
    lift = before[LIFT]
    pose = pose_at(before)
    linear, shift = _towards(vector_at(before, TWIST), vector_at(command.twist, 0), command.max_acceleration)
    angular, turn = _towards(
        vector_at(before, TWIST + 3), vector_at(command.twist, 3), command.max_turn_acceleration
    )
    strides = max(math.ceil((length(shift) + length(turn) * chassis.reach) / STRIDE), 1)
    next_shift = scale(shift, 1 / strides)
    next_turn = scale(turn, 1 / strides)
    shifted = turned = ZERO
    obstacle = NONE
    for _ in range(strides):
        # A round robot may turn against a wall, though its flat sides then come a little closer.
        margin = MARGIN if length(next_shift) else MARGIN / 3
        fraction = 1.0
        if length(next_shift) + length(next_turn):
            blocking = blocker(chassis, pose, moved(pose, next_shift, next_turn), near, margin, lift)
            if blocking != NONE:
                obstacle = blocking
                fraction = _free_fraction(chassis, pose, next_shift, next_turn, near, lift)
        pose = moved(pose, scale(next_shift, fraction), scale(next_turn, fraction))
        shifted = add(shifted, scale(next_shift, fraction))
        turned = add(turned, scale(next_turn, fraction))
        if fraction < 1:
            linear = next_shift = ZERO
            rest = scale(next_turn, 1 - fraction)
            if blocker(chassis, pose, moved(pose, ZERO, rest), near, MARGIN / 3, lift) == NONE:
                pose = moved(pose, ZERO, rest)
                turned = add(turned, rest)
            else:
                angular = next_turn = ZERO
        if not chassis.flies:
            rise, tilt, lift = correction(chassis, pose, near, lift)
            gain = -math.expm1(-KNOT / strides / SUSPENSION_SECONDS - length(next_shift) / SUSPENSION_METRES)
            pose = moved(pose, scale(rise, gain), scale(tilt, gain))
            shifted = add(shifted, scale(rise, gain))
            turned = add(turned, scale(tilt, gain))
    put_pose(knot, pose)
    knot[LIFT] = lift
    put_vector(knot, TWIST, linear)
    put_vector(knot, TWIST + 3, angular)
    put_vector(knot, TRAVEL, shifted)
    put_vector(knot, TRAVEL + 3, turned)
    for axis in range(3):
        is_free = obstacle == NONE
        knot[FIRST_TWIST + axis] = shifted[axis] / KNOT + is_free * (
            before[TWIST + axis] - shift[axis] / KNOT
        )
        knot[FIRST_TWIST + 3 + axis] = turned[axis] / KNOT + is_free * (
            before[TWIST + 3 + axis] - turn[axis] / KNOT
        )
    if obstacle == NONE:
        moving = touched(chassis, pose, near[first_moving:], 2 * MARGIN, lift)
        obstacle = moving if moving == NONE else first_moving + moving
    knot[OBSTACLE] = obstacle
    if obstacle != NONE:
        position, normal = contact_with(chassis, pose, near[obstacle])
        put_vector(knot, CONTACT, position)
        put_vector(knot, CONTACT + 3, normal)
        knot[CONTACT + 6] = length(vector_at(before, TWIST))


@kernel
def integrate(chassis: Chassis, command: Command, triangles: Array, first_moving: int, knots: Array) -> bool:
    """Fill all knots after the first, and say whether the robot touched anything.

    Args:
        chassis: The robot's shape.
        command: What it is told for all that time.
        triangles: n x 3 x 3 float64 in the world: at least all that it can reach, and the ground below.
        first_moving: The index from which on they are of things that can run into a standing robot.
        knots: Rows of COLUMNS.
    """
    speed = max(length(vector_at(knots[0], TWIST)), length(vector_at(command.twist, 0)))
    reach = chassis.reach + speed * KNOT * len(knots) + 0.1
    position = pose_at(knots[0])[3]
    chosen = within(
        triangles, sub(position, (reach, reach, reach + LONGEST_FALL)), add(position, (reach, reach, reach))
    )
    near = np.empty((len(chosen), 3, 3))
    first_near_moving = 0
    for index in range(len(chosen)):
        first_near_moving += chosen[index] < first_moving
        for corner in range(3):
            put_vector(near[index, corner], 0, row(triangles[chosen[index]], corner))
    has_touched = False
    for index in range(1, len(knots)):
        _step(chassis, command, near, first_near_moving, knots[index - 1], knots[index])
        if knots[index, OBSTACLE] != NONE:
            knots[index, OBSTACLE] = chosen[int(knots[index, OBSTACLE])]
            has_touched = True
    return has_touched


@kernel
def base_poses(knots: Array, elapsed: Array, height: float) -> Array:
    """The n x 4 x 4 poses of a base `height` metres above the footprint, at n times after the first knot."""
    poses = np.zeros((len(elapsed), 4, 4))
    for index in range(len(elapsed)):
        position = min(max(elapsed[index] / KNOT, 0), len(knots) - 1)
        before = int(position + 1e-6)
        pose = pose_at(knots[before])
        fraction = position - before
        if fraction > 1e-6:
            knot = knots[before + 1]
            linear = KNOT * fraction * (1 - fraction)  # the twist changes steadily from the first
            shift = add(
                scale(vector_at(knot, FIRST_TWIST), linear), scale(vector_at(knot, TRAVEL), fraction**2)
            )
            turn = add(
                scale(vector_at(knot, FIRST_TWIST + 3), linear),
                scale(vector_at(knot, TRAVEL + 3), fraction**2),
            )
            pose = moved(pose, shift, turn)
        pose = pose[0], pose[1], pose[2], add(pose[3], scale(pose[2], height))
        for column in range(4):
            poses[index, 0, column], poses[index, 1, column], poses[index, 2, column] = pose[column]
        poses[index, 3, 3] = 1
    return poses
