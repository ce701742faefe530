"""The first stage: where each ray meets the scene."""

from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.arrays import Array, finite_array
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.kernels import kernel
from lidar_sim_ros.poses import checked_pose
from lidar_sim_ros.raycast.patches import name_patches
from lidar_sim_ros.raycast.ray_walk import Limits, cast_rays
from lidar_sim_ros.raycast.sector_rays import MAX_TURN, sector_rays
from lidar_sim_ros.raycast.sector_walk import cast_sectors
from lidar_sim_ros.raycast.world import MATERIAL_BITS, Layer, Motion, World
from lidar_sim_ros.scan import Echoes, Hits, Loss, Scan
from lidar_sim_ros.scene.materials import material_id
from lidar_sim_ros.scene.mesh import MAX_COORDINATE
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.sensor.sensor import Sensor

GLASS = material_id("glass")
PATCH_COLUMNS = 300  # at least this many rays of a turn have their patch worked out


class Raycaster:
    """Casts a sensor's rays into a scene.

    `ignore` names objects that rays pass through, such as the sensor's own housing. With `through_glass` a
    scan has a second layer: the first other surface behind glass. `threads` of 0 means all cores.
    """

    def __init__(
        self,
        scene: Scene,
        sensor: Sensor,
        *,
        ignore: Collection[str] = (),
        through_glass: bool = False,
        threads: int = 0,
    ) -> None:
        if threads < 0:
            raise InputError(f"threads must not be negative, but is {threads}")
        self.scene, self.sensor, self.through_glass, self.threads = scene, sensor, through_glass, threads
        self._ignore = frozenset([ignore] if isinstance(ignore, str) else ignore)
        self._sectors = sector_rays(sensor.head)
        self._all_rays = np.arange(len(sensor.rays))
        taken = self._sectors.beam if self._sectors else self._all_rays[:0]
        self._other_rays = np.delete(self._all_rays.reshape(sensor.rays.shape), taken, axis=0).ravel()
        self._world, self._revision = self._placed(), scene.revision

    def cast(
        self,
        pose: ArrayLike,
        *,
        velocity: ArrayLike = (0, 0, 0),
        angular_velocity: ArrayLike = (0, 0, 0),
        frame: int = 0,
    ) -> Scan:
        """The ideal scan of one sweep.

        `pose` is 4x4, sensor to world, at the start of the sweep. The velocities, in m/s and rad/s, are in
        the world's axes and constant over the sweep.
        """
        motion, sheet, rays = (
            _motion(pose, velocity, angular_velocity),
            self.sensor.datasheet,
            self.sensor.rays,
        )
        if self._revision != self.scene.revision:
            self._world, self._revision = self._placed(), self.scene.revision
        world, shape = self._world, (1 + self.through_glass, len(rays))
        hits = Hits(
            *(np.empty(shape, kind) for kind in (np.float32, np.float32, np.uint16, np.int32, np.uint32))
        )
        # The walks leave their tags where the object ids will go.
        layers = [Layer(*arrays) for arrays in zip(hits.range, hits.cos_incidence, hits.object, strict=True)]

        limits, rest = (
            Limits(np.float32(sheet.housing_radius), np.float32(sheet.max_range), -1),
            self._all_rays,
        )
        if self._sectors and np.linalg.norm(motion.spin) * self._sectors.longest <= MAX_TURN:
            cast_sectors(world, self._sectors, motion, limits.near, limits.far, layers[0], self.threads)
            rest = self._other_rays
        cast_rays(world, rays, rest, motion, limits, layers[0], self.threads)
        if self.through_glass:
            first, behind = layers
            behind.range[:], behind.cos_incidence[:], behind.tag[:] = np.inf, 0, 0
            on_glass = np.flatnonzero(
                (first.tag % (1 << MATERIAL_BITS) == GLASS) & (first.range >= sheet.min_range)
            )
            cast_rays(world, rays, on_glass, motion, limits._replace(unseen=GLASS), behind, self.threads)

        step = max(1, self.sensor.head.columns // PATCH_COLUMNS) if self.sensor.head else 1
        for layer, patches in zip(layers, hits.patch, strict=True):
            name_patches(world.instances, world.object_ids, *rays.arrays[:3], motion, layer, step, patches)
        echoes = Echoes(np.empty(shape, np.float32), np.empty(shape, np.float32))
        seen, loss = np.empty(len(rays), np.float32), np.empty(len(rays), np.uint8)
        _report(hits, world.object_ids, np.float32(sheet.min_range), echoes, seen, loss)
        return Scan(rays, hits, echoes, seen, loss, frame)

    def _placed(self) -> World:
        objects = (item for name, item in self.scene.objects.items() if name not in self._ignore)
        return World(objects, self.sensor.datasheet.period)


def compile_kernels() -> None:
    """Load or compile both walks now, so that no later cast waits for it."""
    Raycaster(Scene.from_triangles([np.eye(3)]), Sensor.grid([0, 90], 256), threads=1).cast(np.eye(4))


def _motion(pose: ArrayLike, velocity: ArrayLike, angular_velocity: ArrayLike) -> Motion:
    matrix = checked_pose(pose, "the sensor's pose")
    vectors = np.array(
        [
            matrix[:3, 3],
            finite_array("velocity", velocity, 3),
            finite_array("angular_velocity", angular_velocity, 3),
        ]
    )
    if np.abs(vectors).max() > MAX_COORDINATE:
        raise InputError(f"the sensor's position and velocities must be within {MAX_COORDINATE:g}")
    return Motion(tuple(map(tuple, matrix[:3, :3].tolist())), *map(tuple, vectors.tolist()))  # type: ignore[arg-type]


@kernel
def _report(
    hits: Hits, object_ids: Array, min_range: np.float32, echoes: Echoes, seen: Array, loss: Array
) -> None:
    """Resolve the tags, and report every surface as a perfect sensor would a white one."""
    for layer in range(len(hits.range)):
        ranges, cosines, materials, objects = (
            hits.range[layer],
            hits.cos_incidence[layer],
            hits.material[layer],
            hits.object[layer],
        )
        reported, intensity = echoes.range[layer], echoes.intensity[layer]
        for i in range(len(ranges)):
            materials[i] = objects[i] & ((1 << MATERIAL_BITS) - 1)
        for i in range(len(ranges)):
            objects[i] = object_ids[np.uint32(objects[i] >> MATERIAL_BITS)]
        for i in range(len(ranges)):
            blocked, cosine = ranges[i] < min_range, min(cosines[i], np.float32(1))
            cosines[i] = cosine
            reported[i] = np.float32(np.inf) if blocked else ranges[i]
            intensity[i] = np.float32(0) if blocked else np.float32(100) * cosine
    nearest = hits.range[0]
    for i in range(len(nearest)):
        blocked, missed = nearest[i] < min_range, nearest[i] == np.float32(np.inf)
        seen[i] = np.float32(not (blocked | missed))
        loss[i] = blocked * Loss.TOO_CLOSE.value + missed * Loss.OPEN_SKY.value
