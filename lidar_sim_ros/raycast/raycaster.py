"""The first stage: where each beam meets the scene."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.arrays import Array, finite_array
from lidar_sim_ros.device import HOST, Card, Device
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.labels import Label
from lidar_sim_ros.poses import checked_pose
from lidar_sim_ros.raycast.findings import Findings, Outcome
from lidar_sim_ros.raycast.host_walks import HostWalks
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.raycast.single_ray import Limits
from lidar_sim_ros.raycast.world import Layer, Motion, World
from lidar_sim_ros.scan import Rays, Scan, empty_echoes, empty_hits
from lidar_sim_ros.scene.materials import MAX_MATERIALS, MIRROR_LIKE
from lidar_sim_ros.scene.mesh import MAX_COORDINATE
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.sensor.sensor import Sensor

if TYPE_CHECKING:
    from lidar_sim_ros.raycast.card_walk import CardWalk

PATCH_COLUMNS = 300  # at least this many rays of a turn have their patch worked out


class Raycaster:
    """Casts a sensor's rays into a scene.

    `ignore` names objects that rays pass through, such as the sensor's own housing. `threads` of 0 means
    all cores. With a card as `device`, the scans stay on it.
    """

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
        if not (isinstance(scene, Scene) and isinstance(sensor, Sensor)):
            raise InputError(
                "give a Scene and then a Sensor, such as Scene.load(path) and Sensor.preset(name)"
            )
        if threads < 0:
            raise InputError(f"threads must not be negative, but is {threads}")
        self.scene, self.sensor, self.threads = scene, sensor, threads
        self.device, self._walks = device, _walks_for(device, threads)
        self._ignore = frozenset([ignore] if isinstance(ignore, str) else ignore)
        self._world, self._structure, self._revision = World(scene, self._ignore), scene.structure, -1
        self.optics = optics or Optics()
        sheet, nothing = sensor.datasheet, np.zeros(len(scene.material_table), np.uint8)
        self._limits = Limits(np.float32(sheet.housing_radius), np.float32(sheet.max_range), nothing, False)

    @property
    def optics(self) -> Optics:
        return self._optics

    @optics.setter
    def optics(self, optics: Optics) -> None:
        self._optics = optics
        self._beam = self._aim(self.sensor)

    def _aim(self, sensor: Sensor) -> list[tuple[Sensor, float]]:
        beam = self.optics.beam(sensor.datasheet.divergence_mrad)
        return [(sensor.aimed(left, up), share) for left, up, share in beam]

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
        if self.sensor.pattern:
            self._beam = self._aim(self.sensor.at(frame))
        world, rays = self._placed(), self._beam[0][0].rays
        hits = empty_hits(len(self._beam) + 2 * self.optics.glass, len(rays), self.device)
        # The walks leave their tags where the object ids will go.
        layers = [Layer(*arrays) for arrays in zip(hits.range, hits.cos_incidence, hits.object, strict=True)]
        for (aimed, share), layer, shares in zip(self._beam, layers, hits.share, strict=False):
            self._walks.cast(world, aimed, motion, self._limits, layer)
            shares[:] = share
        if self.optics.glass:
            self._cast_past_glass(rays, motion, layers, hits.share)

        step = max(1, int(2 * np.pi / abs(head.step) + 0.5) // PATCH_COLUMNS) if head else 1
        tables = world.instances.places, world.object_ids, world.labels, self.scene.material_table.labels
        xp, count, nearest = self.device.xp, len(rays), np.float32(self.sensor.datasheet.min_range)
        out = Outcome(
            empty_echoes(1, count, self.device), xp.empty(count, np.float32), xp.empty(count, np.uint8)
        )
        self._walks.finish(Findings(*tables, *rays.flat, motion, step, nearest), hits, out)
        hits.patch[1:] = hits.patch[0]
        if self.optics.glass:
            hits.label[-1][hits.object[-1] >= 0] = Label.GHOST.value
        return Scan(rays, hits, *out, frame, pose, device=self.device)

    def _cast_past_glass(self, rays: Rays, motion: Motion, layers: list[Layer], shares: Array) -> None:
        """Fill the last two layers: the first opaque surface behind a pane, and what the pane mirrors."""
        table, beam = self.scene.material_table, len(self._beam)
        through, gloss = table.column("transmittance"), table.column("specular")
        mirrored = (1 - through) * gloss * (gloss >= MIRROR_LIKE)
        materials = [layer.tag & (MAX_MATERIALS - 1) for layer in layers[:beam]]
        ways = (
            (through, self._limits._replace(unseen=(through > 0).astype(np.uint8))),
            (mirrored, self._limits._replace(mirror=True)),
        )
        for (shares_passed, limits), layer, share in zip(ways, layers[beam:], shares[beam:], strict=True):
            passed = self.device.constant(shares_passed)
            layer.range[:], layer.cos_incidence[:], layer.tag[:], share[:] = np.inf, 0, 0, 0
            chosen = self.device.xp.flatnonzero((passed > 0).take(materials[0]) & (layers[0].tag != 0))
            # The light passes twice: out and back.
            share[chosen] = sum(shares[k, chosen] * passed[materials[k][chosen]] ** 2 for k in range(beam))
            self._walks.cast_chosen(self._world, rays, chosen, motion, limits, layer)

    def _placed(self) -> World:
        scene = self.scene
        if self._structure != scene.structure:
            self._world, self._structure = World(scene, self._ignore), scene.structure
        if self._revision != scene.revision:
            self._world.place(scene.places, self.sensor.datasheet.period)
            self._revision = scene.revision
        return self._world


def _walks_for(device: Device, threads: int) -> "HostWalks | CardWalk":
    if not isinstance(device, Card):
        return HostWalks(threads)
    from lidar_sim_ros.raycast.card_walk import CardWalk  # needs numba-cuda

    return CardWalk(device)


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
