"""Finds the patch of its object that each ray hits."""

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.kernels import kernel
from lidar_sim_ros.patch_names import patch_name
from lidar_sim_ros.raycast.world import PLACE, Instances, Layer, Motion, point_in
from lidar_sim_ros.scene.materials import MATERIAL_BITS
from lidar_sim_ros.simd.pointers import at, read3
from lidar_sim_ros.simd.vectors import add, apply, cross, scale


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
            name = patch_name(local, at(object_ids, instance)[0])
        for k in range(start, end):
            names[k] = name
