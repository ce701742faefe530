"""Poses in kernels: a tuple of the three axes and the position, all in the world."""

import math

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline
from lidar_sim_ros.compute.simd.vectors import Vec3, add, cross, dot, rotate, scale, sub

Pose = tuple[Vec3, Vec3, Vec3, Vec3]
POSE = 12  # numbers
ZERO = 0.0, 0.0, 0.0


@inline
def vector_at(values: Array, start: int) -> Vec3:
    return values[start], values[start + 1], values[start + 2]


@inline
def put_vector(values: Array, start: int, vector: Vec3) -> None:
    values[start], values[start + 1], values[start + 2] = vector


@inline
def pose_at(values: Array) -> Pose:
    return vector_at(values, 0), vector_at(values, 3), vector_at(values, 6), vector_at(values, 9)


@inline
def put_pose(values: Array, pose: Pose) -> None:
    for part in range(4):
        put_vector(values, 3 * part, pose[part])


def pose_numbers(matrix: Array) -> Array:
    """The POSE numbers of a 4x4 pose."""
    return matrix[:3].T.ravel()


@inline
def turned_to_world(pose: Pose, vector: Vec3) -> Vec3:
    return add(add(scale(pose[0], vector[0]), scale(pose[1], vector[1])), scale(pose[2], vector[2]))


@inline
def to_body(pose: Pose, point: Vec3) -> Vec3:
    offset = sub(point, pose[3])
    return dot(pose[0], offset), dot(pose[1], offset), dot(pose[2], offset)


@inline
def moved(pose: Pose, shift: Vec3, turn: Vec3) -> Pose:
    """Where a steady twist leads. `shift` and `turn` are its integrals, in the body's own axes."""
    shift = turned_to_world(pose, shift)
    turn = turned_to_world(pose, turn)
    angle = max(math.sqrt(dot(turn, turn)), 1e-4)  # the factors are flat below this
    sideways = cross(turn, shift)
    bend = add(
        scale(sideways, 2 * (math.sin(angle / 2) / angle) ** 2),
        scale(cross(turn, sideways), (angle - math.sin(angle)) / angle**3),
    )
    return (
        rotate(pose[0], turn, 1.0),
        rotate(pose[1], turn, 1.0),
        rotate(pose[2], turn, 1.0),
        add(pose[3], add(shift, bend)),
    )
