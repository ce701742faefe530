"""Turns what the walks found into a scan: objects, classes, patches, and a perfect sensor's echoes."""

from typing import NamedTuple

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.kernels import inline, kernel
from lidar_sim_ros.patch_names import patch_name
from lidar_sim_ros.raycast.world import PLACE, Motion, point_in
from lidar_sim_ros.scan import Echoes, Hits, Loss
from lidar_sim_ros.scene.materials import MATERIAL_BITS, MAX_MATERIALS
from lidar_sim_ros.simd.pointers import Ptr, at, read3
from lidar_sim_ros.simd.vectors import Vec3, add, apply, cross, f32, scale

RUN = 4096  # rays that stay in the cache from step to step; threads take runs in turn


class Tables(NamedTuple):
    places: Array
    object_ids: Array  # of each instance
    object_labels: Array
    material_labels: Array


class Outcome(NamedTuple):
    echoes: Echoes
    seen: Array
    loss: Array


@inline
def world_point(motion: Motion, arm: Vec3, seconds: float) -> Vec3:
    """A point of the sensor's frame in the world. Second order is far finer than a patch."""
    arm = apply(motion.rotation, arm)
    swing = scale(cross(motion.spin, arm), seconds)
    arm = add(add(arm, swing), scale(cross(motion.spin, swing), seconds / 2))
    return add(add(motion.position, scale(motion.velocity, seconds)), arm)


@inline
def _name_patches(
    tables: Tables, rays: tuple[Ptr, Ptr, Ptr], motion: Motion, hits: Hits, step: int, first: int, last: int
) -> None:
    """Every `step` neighbouring rays share the name of the first that hits, which saves most of the work."""
    (origins, directions, times), places, ids = rays, at(tables.places, 0), at(tables.object_ids, 0)
    ranges, tags, names = at(hits.range, 0), at(hits.object, 0), at(hits.patch, 0)
    for start in range(first, last, step):
        i, end, name = start, min(start + step, last), np.uint32(0)
        while i < end and tags[i] == 0:
            i += 1
        if i < end:
            instance, seconds = tags[i] >> MATERIAL_BITS, np.float64(times[i])
            arm = add(read3(origins, 3 * i, 1), scale(read3(directions, 3 * i, 1), ranges[i]))
            local = point_in(at(places, PLACE * instance), world_point(motion, arm, seconds), seconds)
            name = patch_name(local, ids[instance])
        for k in range(start, end):
            names[k] = name


@inline
def resolve_tag(tag: int, tables: Tables) -> tuple[int, int, int]:
    """Material, class and object."""
    instance, material = tag >> MATERIAL_BITS, tag & (MAX_MATERIALS - 1)
    label = tables.object_labels[instance] or tables.material_labels[material] * (tag != 0)
    return material, label, tables.object_ids[instance]


@inline
def _resolve_tags(tables: Tables, materials: Array, labels: Array, objects: Array) -> None:
    tag, (material, label, item) = 0, resolve_tag(0, tables)
    for i in range(len(objects)):
        if objects[i] != tag:  # neighbours mostly hit the same thing
            tag = objects[i]
            material, label, item = resolve_tag(tag, tables)
        materials[i], labels[i], objects[i] = material, label, item


@inline
def report(hits: Hits, min_range: f32, out: Outcome, first: int, last: int) -> None:
    """Each ray's first surface, as a perfect sensor would report a white one."""
    ranges, cosines = hits.range[0, first:last], hits.cos_incidence[0, first:last]
    reported, intensity = out.echoes.range[0, first:last], out.echoes.intensity[0, first:last]
    source, seen, loss = out.echoes.source[0, first:last], out.seen[first:last], out.loss[first:last]
    for i in range(len(ranges)):
        metres, cosine = ranges[i], cosines[i]
        blocked = metres < min_range
        reported[i], intensity[i] = (
            f32(np.inf) if blocked else metres,
            f32(0) if blocked else f32(100) * cosine,
        )
        seen[i] = f32(0) if blocked | (metres == f32(np.inf)) else f32(1)
    for i in range(len(ranges)):
        reason = np.uint8(Loss.OPEN_SKY.value) if ranges[i] == f32(np.inf) else np.uint8(Loss.NONE.value)
        loss[i], source[i] = np.uint8(Loss.TOO_CLOSE.value) if ranges[i] < min_range else reason, 0


@kernel
def finish(
    tables: Tables,
    origins: Array,
    directions: Array,
    times: Array,
    motion: Motion,
    step: int,
    min_range: f32,
    share: int,
    shares: int,
    hits: Hits,
    out: Outcome,
) -> None:
    """`hits.object` comes in with the walks' tags."""
    rays, run = (at(origins, 0), at(directions, 0), at(times, 0)), RUN // step * step + step
    for first in range(share * run, len(times), shares * run):
        last = min(first + run, len(times))
        _name_patches(tables, rays, motion, hits, step, first, last)
        for k in range(len(hits.range)):
            _resolve_tags(
                tables, hits.material[k, first:last], hits.label[k, first:last], hits.object[k, first:last]
            )
        report(hits, min_range, out, first, last)
