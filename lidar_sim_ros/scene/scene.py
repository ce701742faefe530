"""The world that a sensor looks at."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.poses import transform
from lidar_sim_ros.scene.materials import DEFAULT, MATERIALS, MaterialTable
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.motion import Trajectory, together
from lidar_sim_ros.scene.objects import SceneObject, Transforms
from lidar_sim_ros.scene.paths import MotionPath

STREET = "street"  # what users write for the built-in scene


class Scene:
    """Named objects, in metres with z up. A raycaster sees every change at its next cast."""

    def __init__(
        self,
        objects: Iterable[SceneObject] = (),
        *,
        route: Array | None = None,
        materials: MaterialTable = MATERIALS,
    ) -> None:
        self.material_table = materials
        self._objects: dict[str, SceneObject] = {}
        self.route = route  # n x 3 points on the ground along a closed loop that a car can drive
        self.sensor_path: MotionPath | None = None  # a scene file's
        self.revision = self.structure = 0  # count all changes, and those that do more than move an object
        self._transforms: Transforms | None = None
        self._rows: dict[str, int] = {}
        self._stale: set[str] = set()  # objects that were moved in `_transforms` alone
        self._paths: dict[str, Trajectory] = {}
        self._together: Trajectory | None = None
        for item in objects:
            if item.name in self._objects:
                raise InputError(f"two objects are named {item.name!r}")
            self.put(item)

    @staticmethod
    def load(
        path: str | Path, *, materials: MaterialTable = MATERIALS, left_out: Collection[str] = ()
    ) -> Scene:
        """Read a scene YAML, an OBJ, STL, PLY, glTF, GLB or Collada file, or an SDF world or model.

        `left_out` names objects to go without. A world's models among them need not be installed.
        """
        from lidar_sim_ros.scene.loaders.loading import load_scene  # trimesh is slow to import

        scene = load_scene(Path(path).expanduser(), materials, left_out)
        scene.leave_out(left_out)
        return scene

    @staticmethod
    def street(seed: int = 0, *, materials: MaterialTable = MATERIALS) -> Scene:
        """The built-in street. The origin is on the road, in a lane that runs along +x."""
        from lidar_sim_ros.procedural.street import build_street

        objects, moving, route = build_street(seed)
        scene = Scene(objects, route=route, materials=materials)
        scene.follow(moving)
        return scene

    @staticmethod
    def from_triangles(
        triangles: ArrayLike, *, material: str | ArrayLike = DEFAULT, materials: MaterialTable = MATERIALS
    ) -> Scene:
        """A scene of one object, named "mesh", from n x 3 x 3 corners."""
        mesh = Mesh(triangles, materials.id(material) if isinstance(material, str) else material)
        return Scene([SceneObject("mesh", 0, mesh)], materials=materials)

    @property
    def objects(self) -> Mapping[str, SceneObject]:
        while self._stale:
            name = self._stale.pop()
            pose, velocity, angular_velocity = (array[self._rows[name]] for array in self.transforms)
            self._objects[name] = replace(
                self._objects[name], pose=pose, velocity=velocity, angular_velocity=angular_velocity
            )
        return MappingProxyType(self._objects)

    @property
    def members(self) -> list[SceneObject]:
        """The objects for their names, meshes and classes. Where they are now is in `transforms`."""
        return list(self._objects.values())

    @property
    def transforms(self) -> Transforms:
        if self._transforms is None:
            items, self._rows = self.members, {name: row for row, name in enumerate(self._objects)}
            self._transforms = Transforms(
                np.array([item.pose for item in items]).reshape(-1, 4, 4),
                np.array([item.velocity for item in items]).reshape(-1, 3),
                np.array([item.angular_velocity for item in items]).reshape(-1, 3),
            )
        return self._transforms

    @property
    def paths(self) -> Mapping[str, Trajectory]:
        return MappingProxyType(self._paths)

    def put(self, item: SceneObject) -> None:
        """Add an object, or replace the one of the same name."""
        old = self._objects.get(item.name)
        if old and (old.mesh, old.id, old.label) == (item.mesh, item.id, item.label):
            self.move_all([item.name], Transforms(item.pose, item.velocity, item.angular_velocity))
            self._stale.remove(item.name)
        else:
            self.material_table.check(item.mesh.used_materials)
            self._restructure()
        self._objects[item.name] = item

    def move(
        self,
        name: str,
        pose: ArrayLike,
        *,
        velocity: ArrayLike = (0, 0, 0),
        angular_velocity: ArrayLike = (0, 0, 0),
    ) -> None:
        """Give an object a new pose, and velocities that it keeps during a sweep."""
        motion = {"pose": pose, "velocity": velocity, "angular_velocity": angular_velocity}
        self.put(replace(self._named(name), **motion))  # type: ignore[arg-type]

    def move_all(self, names: Collection[str], to: Transforms) -> None:
        """Move many objects at the price of one. Nothing is checked."""
        transforms, rows = self.transforms, [self._rows[name] for name in names]
        for array, values in zip(transforms, to, strict=True):
            array[rows] = values
        self._stale.update(names)
        self.revision += 1

    def remove(self, name: str) -> None:
        self._named(name)
        self._restructure()
        del self._objects[name]
        self.follow({name: None})

    def leave_out(self, names: Collection[str]) -> None:
        """Remove the objects that a user has listed."""
        if isinstance(names, str):
            raise InputError(f"give a list of objects to leave out, such as [{names!r}]")
        self.check_names(names)
        for name in dict.fromkeys(names):
            self.remove(name)

    def check_names(self, names: Iterable[str]) -> None:
        """Refuse a user's list of objects if one of them is not in the scene."""
        for name in names:
            if name not in self._objects:
                raise unknown("object", name, self._objects)

    def follow(self, chosen: Mapping[str, Trajectory | None]) -> None:
        """Give objects the paths that `set_time` moves them along; None takes one away."""
        for name in (name for name, path in chosen.items() if path):
            self._named(name)
        for name, path in chosen.items():
            if path:
                self._paths[name] = path
            else:
                self._paths.pop(name, None)
        self._together = None

    def poses_at(self, seconds: ArrayLike) -> Array:
        """Of the objects in `paths`, in that order."""
        if not self._paths:
            return np.empty((*np.shape(seconds), 0, 4, 4))
        self._together = self._together or together(list(self._paths.values()))
        return self._together(seconds)

    def set_time(self, seconds: float, period: float = 0.1) -> None:
        """Put the objects that have paths where they are for the sweep that starts then."""
        if not (np.isfinite(seconds) and 0 < period < np.inf):
            raise InputError(f"the time must be finite and the period over 0, not {seconds} and {period}")
        if self._paths:
            start, end = self.poses_at([seconds, seconds + period])
            self.move_all(self._paths, Transforms.between(start, end, period))

    def halt(self) -> None:
        """Keep every object where it is during the next sweep."""
        rows = np.flatnonzero(np.c_[self.transforms.velocity, self.transforms.angular_velocity].any(axis=1))
        names, still = list(self._objects), np.zeros((len(rows), 3))
        self.move_all([names[row] for row in rows], Transforms(self.transforms.pose[rows], still, still))

    def _restructure(self) -> None:
        _ = self.objects  # takes in what only `_transforms` knows
        self._transforms, self.revision, self.structure = None, self.revision + 1, self.structure + 1

    def triangles(self) -> Array:
        """All triangles in the world, n x 3 x 3."""
        return self._gather(
            [transform(o.pose, o.mesh.triangles) for o in self.objects.values()], (3, 3), float
        )

    def materials(self) -> Array:
        """The material id of each of `triangles()`."""
        return self._gather([o.mesh.materials for o in self._objects.values()], (), np.uint16)

    def as_mesh(self) -> Mesh:
        """All triangles in the world as one mesh, with their materials and their parts' classes."""
        labels = self._gather([o.mesh.labels for o in self._objects.values()], (), np.uint8)
        return Mesh(self.triangles(), self.materials(), labels)

    def object_ids(self) -> Array:
        """The object id of each of `triangles()`."""
        return self._gather([np.full(len(o.mesh), o.id) for o in self._objects.values()], (), np.int32)

    @staticmethod
    def _gather(parts: list[Array], shape: tuple[int, ...], dtype: type) -> Array:
        return np.concatenate([np.empty((0, *shape), dtype), *parts], dtype=dtype)

    def _named(self, name: str) -> SceneObject:
        if name not in self._objects:
            raise InputError(f"the scene has no object named {name!r}")
        return self._objects[name]
