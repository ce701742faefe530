"""Names the spot that each ray hits, so that what is random about a surface can stay with it."""

import math

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.kernels import inline, kernel
from lidar_sim_ros.raycast.world import PLACE, Instances, Layer, Motion, point_in
from lidar_sim_ros.scene.materials import MATERIAL_BITS
from lidar_sim_ros.simd.pointers import at, read3
from lidar_sim_ros.simd.vectors import Vec3, add, apply, cross, scale, times

PER_METRE = 4.0, 4.0, 25.0  # a patch is a flat cell of its object, as wide as a run of real drops at 10 m
OFFSET = 0.37, 0.37, 0.37  # keeps walls and floors at round coordinates off the cells' faces


@inline
def _name(cell: Vec3, object_id: int) -> np.uint32:
    x, y, z = math.floor(cell[0]), math.floor(cell[1]), math.floor(cell[2])
    return np.uint32(x * 73856093 + y * 19349663 + z * 83492791 + object_id * 2654435761)


@kernel
def name_patches(
    instances: Instances,
    object_ids: Array,
    origins: Array,
    directions: Array,
    firing_times: Array,
    motion: Motion,
    layer: Layer,
    step: int,
    out: Array,
) -> None:
    """Every `step` neighbouring rays share the name of the first that hits, which saves most of the work."""
    places, ranges, tags, names = at(instances.places, 0), at(layer.range, 0), at(layer.tag, 0), at(out, 0)
    for start in range(0, len(out), step):
        i, end, name = start, min(start + step, len(out)), np.uint32(0)
        while i < end and tags[i] == 0:
            i += 1
        if i < end:
            instance, seconds = tags[i] >> MATERIAL_BITS, np.float64(at(firing_times, i)[0])
            along = scale(read3(at(directions, 3 * i), 0, 1), ranges[i])
            arm = apply(motion.rotation, add(read3(at(origins, 3 * i), 0, 1), along))
            swing = scale(cross(motion.spin, arm), seconds)  # second order is far finer than a patch
            arm = add(add(arm, swing), scale(cross(motion.spin, swing), seconds / 2))
            point = add(add(motion.position, scale(motion.velocity, seconds)), arm)
            local = point_in(at(places, PLACE * instance), point, seconds)
            name = _name(add(times(local, PER_METRE), OFFSET), at(object_ids, instance)[0])
        for k in range(start, end):
            names[k] = name
