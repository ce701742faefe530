"""The first stage: where each beam meets the scene."""

import threading
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.device import HOST, Device, Gpu
from lidar_sim_ros.core.attributes import Checked, whole_number
from lidar_sim_ros.core.checks import finite_array
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.labels import Label
from lidar_sim_ros.core.poses import checked_pose
from lidar_sim_ros.core.scan import Rays, Scan, empty_echoes, empty_hits
from lidar_sim_ros.raycast.findings import Findings, Outcome
from lidar_sim_ros.raycast.host_walks import HostWalks
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.raycast.single_ray import Limits
from lidar_sim_ros.raycast.world import Layer, Motion, World
from lidar_sim_ros.scene.materials import MAX_MATERIALS, MIRROR_LIKE
from lidar_sim_ros.scene.mesh import MAX_COORDINATE
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.sensor.sensor import Sensor

if TYPE_CHECKING:
    from lidar_sim_ros.raycast.gpu_traversal import GpuTraversal

T = TypeVar("T")
PATCH_COLUMNS = 300  # at least this many rays of a turn have their patch worked out


class _Prepared(NamedTuple):
    """What a cast works with. It is replaced and never changed, so that threads can cast at once."""

    walks: "HostWalks | GpuTraversal"
    limits: Limits
    beam: list[tuple[Sensor, float]]  # the rays that stand for a beam, each with its share of the power
    world: World


class Raycaster:
    """Casts a sensor's rays into a scene. Each argument is an attribute too, and may be replaced.

    `ignore` names objects of the scene that rays pass through, such as the sensor's own housing. `threads`
    of 0 means all cores. With a card as `device`, the scans stay on it.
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
        self.scene = scene
        self.sensor = sensor
        self.optics = optics
        self.ignore = ignore
        self.threads = threads
        self.device = device
        self._forget()
        self._prepare(0)  # builds the meshes' trees now, and not within the first scan

    @property
    def ignore(self) -> Collection[str]:
        return self._ignore

    @ignore.setter
    def ignore(self, names: Collection[str]) -> None:
        chosen = frozenset([names] if isinstance(names, str) else names)
        if chosen and (typos := chosen - self.scene.objects.keys()):
            raise unknown("object to ignore", min(map(str, typos)), self.scene.objects)
        self._ignore = chosen

    def __getstate__(self) -> dict[str, Any]:
        """What was prepared holds raw addresses, which mean nothing to a copy."""
        return {name: value for name, value in vars(self).items() if name not in ("_lock", "_cache")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._cache: dict[str, tuple[tuple, Any]] = {}

    def _cached(self, name: str, key: tuple, make: Callable[[], T]) -> T:
        """The thing of this name, made again if `key` has changed."""
        if name not in self._cache or self._cache[name][0] != key:
            self._cache[name] = key, make()
        return self._cache[name][1]

    def _prepare(self, frame: int) -> _Prepared:
        scene = self.scene
        sheet = self.sensor.datasheet
        sweep = self.sensor.at(frame)

        def limits() -> Limits:
            nothing = np.zeros(len(scene.material_table), np.uint8)
            return Limits(np.float32(sheet.housing_radius), np.float32(sheet.max_range), nothing, False)

        def beam() -> list[tuple[Sensor, float]]:
            return [
                (sweep.aimed(left, up), share) for left, up, share in self.optics.beam(sheet.divergence_mrad)
            ]

        with self._lock:
            trees = self._cached(
                "trees", (scene, scene.structure, self.ignore), lambda: World(scene, self.ignore)
            )
            return _Prepared(
                self._cached(
                    "walks", (self.device, self.threads), lambda: _walks_for(self.device, self.threads)
                ),
                self._cached("limits", (self.sensor, scene.material_table), limits),
                self._cached("beam", (sweep, self.optics), beam),
                self._cached(
                    "world",
                    (trees, scene.revision, sheet.period),
                    lambda: trees.placed(scene.transforms, sheet.period),
                ),
            )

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
        pose = checked_pose(pose, "the sensor's pose")
        motion, head = _motion(pose, velocity, angular_velocity), self.sensor.head
        prepared = self._prepare(frame)
        walks, limits, beam, world = prepared
        rays = beam[0][0].rays
        hits = empty_hits(len(beam) + 2 * self.optics.glass, len(rays), self.device)
        # The walks leave their tags where the object ids will go.
        layers = [Layer(*arrays) for arrays in zip(hits.range, hits.cos_incidence, hits.object, strict=True)]
        for (aimed, share), layer, shares in zip(beam, layers, hits.share, strict=False):
            walks.cast(world, aimed, motion, limits, layer)
            shares[:] = share
        if self.optics.glass:
            self._cast_past_glass(prepared, rays, motion, layers, hits.share)

        step = max(1, int(2 * np.pi / abs(head.step) + 0.5) // PATCH_COLUMNS) if head else 1
        tables = world.instances.places, world.object_ids, world.labels, self.scene.material_table.labels
        xp, count, nearest = self.device.xp, len(rays), np.float32(self.sensor.datasheet.min_range)
        out = Outcome(
            empty_echoes(1, count, self.device), xp.empty(count, np.float32), xp.empty(count, np.uint8)
        )
        walks.finish(Findings(*tables, *rays.flat, motion, step, nearest), hits, out)
        hits.patch[1:] = hits.patch[0]
        if self.optics.glass:
            hits.label[-1][hits.object[-1] >= 0] = Label.GHOST.value
        return Scan(rays, hits, *out, frame, pose, device=self.device)

    def _cast_past_glass(
        self, prepared: _Prepared, rays: Rays, motion: Motion, layers: list[Layer], shares: Array
    ) -> None:
        """Fill the last two layers: the first opaque surface behind a pane, and what the pane mirrors."""
        table, beam = self.scene.material_table, len(prepared.beam)
        through, gloss = table.column("transmittance"), table.column("specular")
        mirrored = (1 - through) * gloss * (gloss >= MIRROR_LIKE)
        materials = [layer.tag & (MAX_MATERIALS - 1) for layer in layers[:beam]]
        ways = (
            (through, prepared.limits._replace(unseen=(through > 0).astype(np.uint8))),
            (mirrored, prepared.limits._replace(mirror=True)),
        )
        for (shares_passed, limits), layer, share in zip(ways, layers[beam:], shares[beam:], strict=True):
            passed = self.device.constant(shares_passed)
            layer.range[:], layer.cos_incidence[:], layer.tag[:], share[:] = np.inf, 0, 0, 0
            chosen = self.device.xp.flatnonzero((passed > 0).take(materials[0]) & (layers[0].tag != 0))
            # The light passes twice: out and back.
            share[chosen] = sum(shares[k, chosen] * passed[materials[k][chosen]] ** 2 for k in range(beam))
            prepared.walks.cast_chosen(prepared.world, rays, chosen, motion, limits, layer)


def _walks_for(device: Device, threads: int) -> "HostWalks | GpuTraversal":
    if not isinstance(device, Gpu):
        return HostWalks(threads)
    from lidar_sim_ros.raycast.gpu_traversal import GpuTraversal  # needs numba-cuda

    return GpuTraversal(device)


def compile_kernels() -> None:
    """Load or compile both walks now, so that no later cast waits for it."""
    Raycaster(Scene.from_triangles([np.eye(3)]), Sensor.grid([0, 90], 256), threads=1).cast(np.eye(4))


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
    return Motion(tuple(map(tuple, pose[:3, :3].tolist())), *map(tuple, vectors.tolist()))  # type: ignore[arg-type]
