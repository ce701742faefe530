"""What a walk of one ray at a time does on either target, for one box or triangle or for eight."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline
from lidar_sim_ros.compute.simd.pointers import Ptr
from lidar_sim_ros.compute.simd.vectors import (
    ONE,
    ZERO,
    Real,
    Vec3,
    abs3,
    add,
    apply,
    dot,
    f32,
    least,
    most,
    rotate,
    scale,
    single,
    sub,
    times,
)
from lidar_sim_ros.raycast.triangle import IN_PLANE, set_up
from lidar_sim_ros.raycast.world import Motion, direction_in, direction_out, point_in
from lidar_sim_ros.scene.materials import MATERIAL_BITS

CLEARANCE = f32(1e-3)  # metres that a mirrored ray travels before it can hit


class Limits(NamedTuple):
    near: np.float32
    far: np.float32
    unseen: Array  # for each material, whether rays pass through it
    mirror: bool  # report what the first surface mirrors, at the whole length of the path


class Ray(NamedTuple):
    """In the coordinates of one instance."""

    origin: Vec3
    direction: Vec3
    per_metre: Vec3  # 1 / direction


class Meeting(NamedTuple):
    """A hit needs `solid` over zero, and no less than zero in `front` or `back`, by the offset's sign."""

    front: Real
    back: Real
    solid: Real
    offset: Real
    normal: Vec3  # the distance is offset / (normal . direction)


@inline
def _inverse(x: np.float32) -> np.float32:
    return ONE / (x if abs(x) > f32(1e-18) else f32(1e-18))


@inline
def enter(places: Ptr, instance: int, origin: Vec3, direction: Vec3, seconds: float) -> Ray:
    x, y, z = single(direction_in(places, instance, direction, seconds))
    return Ray(
        single(point_in(places, instance, origin, seconds)),
        (x, y, z),
        (_inverse(x), _inverse(y), _inverse(z)),
    )


@inline
def through_box(ray: Ray, centre: Vec3, half: Vec3, reach: Real) -> tuple[Real, Real]:
    """The distances at which the ray enters and leaves, within `reach`."""
    margin, middle = f32(1e-4) + f32(5e-7) * reach, times(sub(centre, ray.origin), ray.per_metre)
    span = times(add(half, (margin, margin, margin)), abs3(ray.per_metre))
    return max(most(sub(middle, span)), ZERO), min(least(add(middle, span)), reach)


@inline
def meet(ray: Ray, a: Vec3, b: Vec3, c: Vec3) -> Meeting:
    edges, slack, normal, offset = set_up(sub(a, ray.origin), sub(b, ray.origin), sub(c, ray.origin))
    sides, solid = apply(edges, ray.direction), offset * offset - dot(normal, normal) * (IN_PLANE * IN_PLANE)
    return Meeting(least(add(slack, sides)), least(sub(slack, sides)), solid, offset, normal)


def tracer(walk: Callable[..., tuple]) -> Any:
    """`walk` gives the range, the tag and the unit normal, in its instance's axes, of a ray's nearest hit."""

    @inline
    def trace(
        memory: tuple,
        places: Ptr,
        motion: Motion,
        lever: Vec3,
        aim: Vec3,
        seconds: float,
        near: f32,
        far: f32,
        mirror: bool,
    ) -> tuple:
        """Range, cosine and tag of a ray that is given in the sensor's frame."""
        direction = rotate(apply(motion.rotation, aim), motion.spin, seconds)
        arm = rotate(apply(motion.rotation, lever), motion.spin, seconds)
        origin = add(add(motion.position, scale(motion.velocity, seconds)), arm)
        metres, tag, normal = walk(memory, places, origin, direction, seconds, near, far)
        if mirror and tag:
            facing = direction_out(places, tag >> MATERIAL_BITS, normal, seconds)
            origin = add(origin, scale(direction, metres))
            direction = sub(direction, scale(facing, 2 * dot(facing, direction)))
            more, tag, normal = walk(memory, places, origin, direction, seconds, CLEARANCE, far - metres)
            metres += more
        facing = direction_out(places, tag >> MATERIAL_BITS, normal, seconds)
        return metres, min(abs(dot(facing, direction)), 1.0), tag

    return trace
