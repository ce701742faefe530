"""The world that a sensor looks at."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.poses import transform
from lidar_sim_ros.scene.materials import DEFAULT, MATERIALS, MaterialTable
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.objects import SceneObject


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
        self.revision = 0  # counts changes
        for item in objects:
            if item.name in self._objects:
                raise InputError(f"two objects are named {item.name!r}")
            self.put(item)

    @staticmethod
    def load(path: str | Path, *, materials: MaterialTable = MATERIALS) -> Scene:
        """Read an OBJ, STL, PLY, glTF, GLB or Collada file, or an SDF world, model or model folder."""
        from lidar_sim_ros.scene.loading import load_objects  # trimesh is slow to import

        return Scene(load_objects(Path(path).expanduser(), materials), materials=materials)

    @staticmethod
    def street(seed: int = 0, *, materials: MaterialTable = MATERIALS) -> Scene:
        """The built-in street. The origin is on the road, in a lane that runs along +x."""
        from lidar_sim_ros.scene.street import build_street

        objects, route = build_street(seed)
        return Scene(objects, route=route, materials=materials)

    @staticmethod
    def from_triangles(
        triangles: ArrayLike, *, material: str | ArrayLike = DEFAULT, materials: MaterialTable = MATERIALS
    ) -> Scene:
        """A scene of one object, named "mesh", from n x 3 x 3 corners."""
        mesh = Mesh(triangles, materials.id(material) if isinstance(material, str) else material)
        return Scene([SceneObject("mesh", 0, mesh)], materials=materials)

    @property
    def objects(self) -> Mapping[str, SceneObject]:
        return MappingProxyType(self._objects)

    def put(self, item: SceneObject) -> None:
        """Add an object, or replace the one of the same name."""
        self.material_table.check(item.mesh.used_materials)
        self._objects[item.name] = item
        self.revision += 1

    def move(self, name: str, pose: ArrayLike, *, velocity: ArrayLike = (0, 0, 0)) -> None:
        """Give an object a new pose, and a velocity that it keeps during a sweep."""
        self.put(replace(self._named(name), pose=np.asarray(pose), velocity=np.asarray(velocity)))

    def remove(self, name: str) -> None:
        del self._objects[self._named(name).name]
        self.revision += 1

    def triangles(self) -> Array:
        """All triangles in the world, n x 3 x 3."""
        return self._gather(
            [transform(o.pose, o.mesh.triangles) for o in self._objects.values()], (3, 3), float
        )

    def materials(self) -> Array:
        """The material id of each of `triangles()`."""
        return self._gather([o.mesh.materials for o in self._objects.values()], (), np.uint16)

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
