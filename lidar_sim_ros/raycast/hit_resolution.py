"""Turns the traversals' tags into a scan: objects, classes, patches, and a perfect sensor's echoes."""

from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline, kernel
from lidar_sim_ros.compute.simd.pointers import read3
from lidar_sim_ros.compute.simd.vectors import Vec3, add, apply, cross, f32, scale
from lidar_sim_ros.core.patch_ids import patch_id
from lidar_sim_ros.core.scan import Echoes, Hits, Loss
from lidar_sim_ros.raycast.query import Motion
from lidar_sim_ros.raycast.world import point_to_instance
from lidar_sim_ros.scene.materials import MATERIAL_BITS, MAX_MATERIALS

CHUNK = 4096  # rays that stay in the cache from step to step; threads take chunks in turn


class HitContext(NamedTuple):
    """What it takes to make sense of the tags. All arrays are flat."""

    transforms: Array  # as in World
    object_ids: Array  # instances int32
    instance_labels: Array  # instances uint16; 0 where the material decides the class
    material_labels: Array  # materials uint16
    origins: Array  # 3 x rays float32
    directions: Array  # 3 x rays float32
    times: Array  # rays float32
    motion: Motion
    rays_per_patch: int  # this many neighbours get one patch name, which saves most of that work
    min_range: f32  # metres


class IdealReturns(NamedTuple):
    """What a perfect sensor reports. The members are those of a Scan."""

    echoes: Echoes
    clear_probability: Array  # rays float32
    loss: Array  # rays uint8


@inline
def _point_to_world(motion: Motion, point: Vec3, seconds: float) -> Vec3:
    """A point of the sensor's frame in the world. The turn is to second order, far finer than a patch."""
    offset = apply(motion.rotation, point)
    first_order = scale(cross(motion.angular_velocity, offset), seconds)
    second_order = scale(cross(motion.angular_velocity, first_order), seconds / 2)
    position = add(motion.position, scale(motion.velocity, seconds))
    return add(position, add(add(offset, first_order), second_order))


@inline
def _patch_ids(context: HitContext, hits: Hits, first: int, last: int) -> None:
    """Give each group of neighbouring rays the patch of the first of them that hits something."""
    ranges = hits.range[0, first:last]
    tags = hits.object[0, first:last]
    names = hits.patch[0, first:last]
    transforms = context.transforms
    origins = context.origins
    directions = context.directions
    for start in range(0, len(tags), context.rays_per_patch):
        end = min(start + context.rays_per_patch, len(tags))
        i = start
        while i < end and tags[i] == 0:
            i += 1
        name = np.uint32(0)
        if i < end:
            instance = tags[i] >> MATERIAL_BITS
            ray = first + i
            seconds = np.float64(context.times[ray])
            in_sensor = add(read3(origins, 3 * ray, 1), scale(read3(directions, 3 * ray, 1), ranges[i]))
            in_world = _point_to_world(context.motion, in_sensor, seconds)
            in_instance = point_to_instance(transforms, instance, in_world, seconds)
            name = patch_id(in_instance, context.object_ids[instance])
        for k in range(start, end):
            names[np.uint32(k)] = name


@inline
def _resolve_tag(tag: np.int32, context: HitContext) -> tuple:
    """The material, class and object id that a tag stands for."""
    instance = tag >> MATERIAL_BITS
    material = tag & (MAX_MATERIALS - 1)
    label = context.instance_labels[instance]
    if label == 0 and tag != 0:
        label = context.material_labels[material]
    return material, label, context.object_ids[instance]


@inline
def _resolve_tags(context: HitContext, tags: Array, materials: Array, labels: Array) -> None:
    """Fill in the materials and classes, and overwrite each tag with its object id."""
    tag = np.int32(0)
    material, label, object_id = _resolve_tag(tag, context)
    for i in range(len(tags)):
        if tags[i] != tag:  # neighbours mostly hit the same thing
            tag = tags[i]
            material, label, object_id = _resolve_tag(tag, context)
        materials[i] = material
        labels[i] = label
        tags[i] = object_id


@inline
def _report(hits: Hits, min_range: f32, out: IdealReturns, first: int, last: int) -> None:
    """Each ray's first surface, as a perfect sensor would report a white one."""
    ranges = hits.range[0, first:last]
    cosines = hits.cos_incidence[0, first:last]
    reported = out.echoes.range[0, first:last]
    intensity = out.echoes.intensity[0, first:last]
    source = out.echoes.source[0, first:last]
    probability = out.clear_probability[first:last]
    loss = out.loss[first:last]
    for i in range(len(ranges)):
        metres = ranges[i]
        cosine = cosines[i]
        blocked = metres < min_range
        reported[i] = f32(np.inf) if blocked else metres
        intensity[i] = f32(0) if blocked else f32(100) * cosine
        probability[i] = f32(0) if blocked | (metres == f32(np.inf)) else f32(1)
    for i in range(len(ranges)):
        reason = np.uint8(Loss.OPEN_SKY.value) if ranges[i] == f32(np.inf) else np.uint8(Loss.NONE.value)
        loss[i] = np.uint8(Loss.TOO_CLOSE.value) if ranges[i] < min_range else reason
        source[i] = 0


@inline
def resolve_chunk(context: HitContext, first: int, last: int, hits: Hits, out: IdealReturns) -> None:
    """Resolve some rays. `hits.object` comes in with the tags. `first` is a multiple of `rays_per_patch`."""
    _patch_ids(context, hits, first, last)
    for k in range(len(hits.range)):
        tags = hits.object[k, first:last]
        _resolve_tags(context, tags, hits.material[k, first:last], hits.label[k, first:last])
    _report(hits, context.min_range, out, first, last)


@kernel
def resolve_hits(context: HitContext, hits: Hits, out: IdealReturns, worker: int, workers: int) -> None:
    """Resolve one worker's part of the rays."""
    chunk = (CHUNK // context.rays_per_patch + 1) * context.rays_per_patch
    count = len(context.times)
    for first in range(worker * chunk, count, workers * chunk):
        resolve_chunk(context, first, min(first + chunk, count), hits, out)
