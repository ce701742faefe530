"""The first stage: where each beam hits the scene."""

import threading
from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.caches import HasCache, cached_per_object
from lidar_sim_ros.compute.device import HOST, Device
from lidar_sim_ros.compute.memory import reuse_freed_memory
from lidar_sim_ros.core.attributes import Checked, whole_number
from lidar_sim_ros.core.checks import finite_array
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.labels import Label
from lidar_sim_ros.core.poses import checked_pose
from lidar_sim_ros.core.scan import Hits, Rays, Scan, empty_echoes, empty_hits
from lidar_sim_ros.raycast.backend import backend_for
from lidar_sim_ros.raycast.hit_resolution import HitContext, IdealReturns
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.raycast.query import Layer, Limits, Motion, Query
from lidar_sim_ros.raycast.world import InstanceTable, World
from lidar_sim_ros.scene.materials import MAX_MATERIALS, MIRROR_LIKE, MaterialTable
from lidar_sim_ros.scene.mesh import MAX_COORDINATE
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.sensor.sensor import Sensor

PATCH_COLUMNS = 300  # at least this many rays of a turn have their patch worked out
GLASS_LAYERS = 2  # of hits: what lies behind a pane, and what the pane mirrors


class _WorldCache:
    """The latest World. It is replaced and never changed, so that threads can cast at once."""

    _instances: InstanceTable
    _world: World

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._instances_key: tuple = ()
        self._world_key: tuple = ()

    def world(self, scene: Scene, ignore: Collection[str], period: float) -> World:
        with self._lock:
            instances_key = scene, scene.structure, ignore
            if instances_key != self._instances_key:
                self._instances = InstanceTable(scene, ignore)
                self._instances_key = instances_key
            world_key = self._instances, scene.revision, period
            if world_key != self._world_key:
                self._world = self._instances.transformed(scene.transforms, period)
                self._world_key = world_key
            return self._world


class Raycaster(HasCache[_WorldCache]):
    """Casts a sensor's rays into a scene.

    Each argument is an attribute too, and may be replaced between casts. Raycasters are cheap: they all
    share one tree for each mesh, so give each sensor its own.

    Args:
        scene: What the rays hit. The next cast sees any change to it.
        sensor: The sensor whose rays are cast.
        optics: Beam width and glass. By default a beam is one ray, and glass is opaque.
        ignore: The names of objects that rays pass through, such as the sensor's own housing.
        threads: The number of CPU threads; 0 for all cores. It never changes a result.
        device: Where to cast, from `choose_device`. On a GPU, the scans stay there until `Scan.on_host()`.
    """

    scene = Checked[Scene](Scene, "a Scene, such as Scene.load(path)")
    sensor = Checked[Sensor](Sensor, "a Sensor, such as Sensor.preset(name)")
    optics = Checked[Optics](Optics, "an Optics", lambda value: Optics() if value is None else value)
    threads = whole_number()
    device = Checked[Device](Device, "what choose_device(name) returns")

    def __init__(
        self,
        scene: Scene,
        sensor: Sensor,
        *,
        optics: Optics | None = None,
        ignore: Collection[str] = (),
        threads: int = 0,
        device: Device = HOST,
    ) -> None:
        super().__init__()
        self.scene = scene
        self.sensor = sensor
        self.optics = optics
        self.ignore = ignore
        self.threads = threads
        self.device = device
        reuse_freed_memory()
        self._world()  # builds the meshes' trees now, and not within the first scan

    def _empty_cache(self) -> _WorldCache:
        return _WorldCache()

    @property
    def ignore(self) -> Collection[str]:
        """The names of the objects that rays pass through."""
        return self._ignore

    @ignore.setter
    def ignore(self, names: Collection[str]) -> None:
        chosen = frozenset([names] if isinstance(names, str) else names)
        if chosen and (typos := chosen - self.scene.objects.keys()):
            raise unknown("object to ignore", min(map(str, typos)), self.scene.objects)
        self._ignore = chosen

    def cast(
        self,
        pose: ArrayLike,
        *,
        velocity: ArrayLike = (0, 0, 0),
        angular_velocity: ArrayLike = (0, 0, 0),
        frame: int = 0,
    ) -> Scan:
        """Cast one sweep.

        Args:
            pose: 4 x 4, from the sensor's frame to the world at the start of the sweep, in metres.
            velocity: The sensor's velocity, 3 numbers in m/s in the world's axes, constant over the sweep.
            angular_velocity: Its angular velocity, 3 numbers in rad/s, likewise.
            frame: The sweep's number. It picks the rays of a sensor whose pattern does not repeat, and keys
                the random draws of the later stages.

        Returns:
            The ideal scan: each ray's first surface exactly, with the intensity that a white one would have.

        Raises:
            InputError: If the pose is not a rigid transform, or a number is not finite.
        """
        reuse_freed_memory()  # an unpickled raycaster has not run __init__ in this process
        pose = checked_pose(pose, "the sensor's pose")
        motion = _motion(pose, velocity, angular_velocity)
        query = Query(self._world(), motion, self._limits(), self.threads)
        sweep = self.sensor.at(frame)
        optics = self.optics

        layers = optics.beam_rays + (GLASS_LAYERS if optics.glass else 0)
        hits = empty_hits(layers, len(sweep.rays), self.device)
        self._cast_beams(query, sweep, optics, hits)
        if optics.glass:
            self._cast_past_glass(query, sweep.rays, hits)
        returns = self._resolve(query, sweep.rays, hits)
        if optics.glass:
            hits.label[-1][hits.object[-1] >= 0] = Label.GHOST.value
        return Scan(sweep.rays, hits, *returns, frame, pose, device=self.device)

    def _world(self) -> World:
        return self._cache.world(self.scene, self.ignore, self.sensor.datasheet.period)

    def _limits(self) -> Limits:
        datasheet = self.sensor.datasheet
        transparent = _none_transparent(self.scene.material_table)
        return Limits(
            np.float32(datasheet.housing_radius), np.float32(datasheet.max_range), transparent, False
        )

    def _cast_beams(self, query: Query, sweep: Sensor, optics: Optics, hits: Hits) -> None:
        """Fill one layer for each of the rays that stand for a beam."""
        backend = backend_for(self.device)
        for index, (left, up, fraction) in enumerate(optics.beam(sweep.datasheet.divergence_mrad)):
            aimed = _beam_edges(sweep, optics.beam_rays)[left, up] if left or up else sweep
            backend.cast(query, aimed, _layer(hits, index))
            hits.share[index] = fraction

    def _cast_past_glass(self, query: Query, rays: Rays, hits: Hits) -> None:
        """Fill the last two layers: the first opaque surface behind a pane, and what the pane mirrors."""
        transmitted = self.scene.material_table.column("transmittance")
        specular = self.scene.material_table.column("specular")
        mirrored = np.where(specular >= MIRROR_LIKE, (1 - transmitted) * specular, np.float32(0))
        through_glass = query.limits._replace(transparent=(transmitted > 0).astype(np.uint8))
        off_mirrors = query.limits._replace(mirror=True)
        beam_rays = len(hits.range) - GLASS_LAYERS
        self._cast_onward(query._replace(limits=through_glass), rays, transmitted, hits, beam_rays)
        self._cast_onward(query._replace(limits=off_mirrors), rays, mirrored, hits, beam_rays + 1)

    def _cast_onward(self, query: Query, rays: Rays, passed_on: Array, hits: Hits, index: int) -> None:
        """Fill layer `index` for the rays whose first surface passes some light on.

        `passed_on` holds that fraction of the light for each material.
        """
        layer = _layer(hits, index)
        layer.range[:] = np.inf
        layer.cos_incidence[:] = 0
        layer.tag[:] = 0
        hits.share[index] = 0

        passed_on = self.device.constant(passed_on)
        first_tags = _layer(hits, 0).tag
        passes = (passed_on > 0).take(first_tags & (MAX_MATERIALS - 1)) & (first_tags != 0)
        chosen = self.device.xp.flatnonzero(passes)
        power = 0
        for k in range(len(hits.range) - GLASS_LAYERS):
            materials = _layer(hits, k).tag[chosen] & (MAX_MATERIALS - 1)
            power = power + hits.share[k, chosen] * passed_on[materials] ** 2  # out, and back again
        hits.share[index][chosen] = power
        backend_for(self.device).cast_chosen(query, rays, chosen, layer)

    def _resolve(self, query: Query, rays: Rays, hits: Hits) -> IdealReturns:
        """Turn the tags into materials, classes, objects and patches, and report each ray's first surface."""
        origins, directions, times = rays.flat
        context = HitContext(
            transforms=query.world.transforms,
            object_ids=query.world.instances.object_ids,
            instance_labels=query.world.instances.labels,
            material_labels=self.scene.material_table.labels,
            origins=origins,
            directions=directions,
            times=times,
            motion=query.motion,
            rays_per_patch=_rays_per_patch(self.sensor),
            min_range=np.float32(self.sensor.datasheet.min_range),
        )
        returns = IdealReturns(
            echoes=empty_echoes(1, len(rays), self.device),
            clear_probability=self.device.xp.empty(len(rays), np.float32),
            loss=self.device.xp.empty(len(rays), np.uint8),
        )
        backend_for(self.device).resolve(context, hits, returns, query.threads)
        hits.patch[1:] = hits.patch[0]
        return returns


def compile_kernels() -> None:
    """Load or compile both of the CPU's traversals now, so that no later cast waits for it."""
    Raycaster(Scene.from_triangles([np.eye(3)]), Sensor.grid([0, 90], 256), threads=1).cast(np.eye(4))


def _layer(hits: Hits, index: int) -> Layer:
    """A layer for a traversal to write. Its tags stay in `hits.object` until they are resolved in place."""
    return Layer(hits.range[index], hits.cos_incidence[index], tag=hits.object[index])


@cached_per_object
def _beam_edges(sweep: Sensor, beam_rays: int) -> dict[tuple[float, float], Sensor]:
    """The sweep turned to each off-centre ray of a beam. These are large, so all raycasters share them."""
    beam = Optics.pick({"beam_rays": beam_rays}).beam(sweep.datasheet.divergence_mrad)
    return {(left, up): sweep.aimed(left, up) for left, up, _ in beam if left or up}


@cached_per_object
def _none_transparent(materials: MaterialTable) -> Array:
    """The same array each time, so that a GPU uploads it once."""
    return np.zeros(len(materials), np.uint8)


def _rays_per_patch(sensor: Sensor) -> int:
    if not sensor.head:
        return 1
    columns_in_a_turn = int(2 * np.pi / abs(sensor.head.step) + 0.5)
    return max(1, columns_in_a_turn // PATCH_COLUMNS)


def _motion(pose: Array, velocity: ArrayLike, angular_velocity: ArrayLike) -> Motion:
    vectors = np.array(
        [
            pose[:3, 3],
            finite_array("velocity", velocity, 3),
            finite_array("angular_velocity", angular_velocity, 3),
        ]
    )
    if np.abs(vectors).max() > MAX_COORDINATE:
        raise InputError(f"the sensor's position and velocities must be within {MAX_COORDINATE:g}")
    rotation = tuple(map(tuple, pose[:3, :3].tolist()))
    return Motion(rotation, *map(tuple, vectors.tolist()))  # type: ignore[arg-type]
