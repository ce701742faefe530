"""Turns what the walks found into a scan: objects, classes, patches, and a perfect sensor's echoes."""

from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.simd.pointers import read3
from lidar_sim_ros.compute.simd.vectors import Vec3, add, apply, cross, f32, scale
from lidar_sim_ros.core.patch_names import patch_name
from lidar_sim_ros.core.scan import Echoes, Hits, Loss
from lidar_sim_ros.raycast.world import Motion, point_in
from lidar_sim_ros.scene.materials import MATERIAL_BITS, MAX_MATERIALS

RUN = 4096  # rays that stay in the cache from step to step; threads take runs in turn


class Findings(NamedTuple):
    """What it takes to make sense of the walks' tags. All arrays are flat."""

    places: Array
    object_ids: Array  # of each instance
    object_labels: Array
    material_labels: Array
    origins: Array
    directions: Array
    times: Array
    motion: Motion
    step: int  # neighbouring rays that share a patch's name, which saves most of that work
    min_range: f32


class Outcome(NamedTuple):
    echoes: Echoes
    seen: Array
    loss: Array


@inline
def _world_point(motion: Motion, arm: Vec3, seconds: float) -> Vec3:
    """A point of the sensor's frame in the world. Second order is far finer than a patch."""
    arm = apply(motion.rotation, arm)
    swing = scale(cross(motion.spin, arm), seconds)
    arm = add(add(arm, swing), scale(cross(motion.spin, swing), seconds / 2))
    return add(add(motion.position, scale(motion.velocity, seconds)), arm)


@inline
def _name_patches(found: Findings, hits: Hits, first: int, last: int) -> None:
    ranges, tags, names = hits.range[0, first:last], hits.object[0, first:last], hits.patch[0, first:last]
    places, origins, directions = found.places, found.origins, found.directions
    for start in range(0, len(tags), found.step):
        i, end, name = start, min(start + found.step, len(tags)), np.uint32(0)
        while i < end and tags[i] == 0:
            i += 1
        if i < end:
            instance, ray = tags[i] >> MATERIAL_BITS, first + i
            arm = add(read3(origins, 3 * ray, 1), scale(read3(directions, 3 * ray, 1), ranges[i]))
            seconds = np.float64(found.times[ray])
            local = point_in(places, instance, _world_point(found.motion, arm, seconds), seconds)
            name = patch_name(local, found.object_ids[instance])
        for k in range(start, end):
            names[np.uint32(k)] = name


@inline
def _resolve_tag(tag: np.int32, found: Findings) -> tuple:
    """Material, class and object."""
    instance, material = tag >> MATERIAL_BITS, tag & (MAX_MATERIALS - 1)
    label = found.object_labels[instance] or found.material_labels[material] * (tag != 0)
    return material, label, found.object_ids[instance]


@inline
def _resolve_tags(found: Findings, materials: Array, labels: Array, objects: Array) -> None:
    tag, (material, label, item) = np.int32(0), _resolve_tag(np.int32(0), found)
    for i in range(len(objects)):
        if objects[i] != tag:  # neighbours mostly hit the same thing
            tag = objects[i]
            material, label, item = _resolve_tag(tag, found)
        materials[i], labels[i], objects[i] = material, label, item


@inline
def _report(hits: Hits, min_range: f32, out: Outcome, first: int, last: int) -> None:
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


@inline
def finish_run(found: Findings, first: int, last: int, hits: Hits, out: Outcome) -> None:
    """`hits.object` comes in with the walks' tags. `first` is a multiple of the step."""
    _name_patches(found, hits, first, last)
    for k in range(len(hits.range)):
        _resolve_tags(
            found, hits.material[k, first:last], hits.label[k, first:last], hits.object[k, first:last]
        )
    _report(hits, found.min_range, out, first, last)


@kernel
def finish(found: Findings, share: int, shares: int, hits: Hits, out: Outcome) -> None:
    run, count = (RUN // found.step + 1) * found.step, len(found.times)
    for first in range(share * run, count, shares * run):
        finish_run(found, first, min(first + run, count), hits, out)
