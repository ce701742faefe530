"""Vector arithmetic on tuples, so that one source compiles for lanes, for scalars and for a GPU."""

import math
from typing import Any

import numpy as np

from lidar_sim_ros.compute.kernels import inline

Real = Any  # one number or eight lanes
Vec3 = tuple[Real, Real, Real]
Rows = tuple[Vec3, Vec3, Vec3]

f32 = np.float32
ZERO, ONE, BIG = f32(0), f32(1), f32(1e30)


@inline
def add(a: Vec3, b: Vec3) -> Vec3:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def sub(a: Vec3, b: Vec3) -> Vec3:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def scale(a: Vec3, k: Real) -> Vec3:
    return a[0] * k, a[1] * k, a[2] * k


@inline
def times(a: Vec3, b: Vec3) -> Vec3:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inline
def min3(a: Vec3, b: Vec3) -> Vec3:
    return min(a[0], b[0]), min(a[1], b[1]), min(a[2], b[2])


@inline
def max3(a: Vec3, b: Vec3) -> Vec3:
    return max(a[0], b[0]), max(a[1], b[1]), max(a[2], b[2])


@inline
def abs3(a: Vec3) -> Vec3:
    return abs(a[0]), abs(a[1]), abs(a[2])


@inline
def least(a: Vec3) -> Real:
    return min(min(a[0], a[1]), a[2])


@inline
def most(a: Vec3) -> Real:
    return max(max(a[0], a[1]), a[2])


@inline
def dot(a: Vec3, b: Vec3) -> Real:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vec3, b: Vec3) -> Vec3:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def apply(rows: Rows, v: Vec3) -> Vec3:
    return dot(rows[0], v), dot(rows[1], v), dot(rows[2], v)


@inline
def single(a: Vec3) -> Vec3:
    return f32(a[0]), f32(a[1]), f32(a[2])


@inline
def rotate(v: Vec3, spin: Vec3, seconds: float) -> Vec3:
    """Turn a float64 vector at an angular velocity (Rodrigues' formula)."""
    turn = scale(spin, seconds)
    square = dot(turn, turn)
    if square == 0:
        return v
    if square < 0.04:  # as in nearly any sweep; the series is then good to 1e-10
        sine = 1 - square * (1 / 6 - square * (1 / 120 - square * (1 / 5040)))
        versine = 1 / 2 - square * (1 / 24 - square * (1 / 720 - square * (1 / 40320)))
    else:
        sine, versine = (
            math.sin(math.sqrt(square)) / math.sqrt(square),
            (1 - math.cos(math.sqrt(square))) / square,
        )
    swing = cross(turn, v)
    return add(add(v, scale(swing, sine)), scale(cross(turn, swing), versine))
