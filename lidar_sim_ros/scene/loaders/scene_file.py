"""A scene YAML: meshes and shapes with their places, classes, materials and paths."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.labels import Label
from lidar_sim_ros.core.poses import check_radians, pose_from_rpy
from lidar_sim_ros.core.settings import Settings, setting
from lidar_sim_ros.core.text_files import read_yaml
from lidar_sim_ros.scene import primitives
from lidar_sim_ros.scene.loaders.path_files import PathEntry
from lidar_sim_ros.scene.loaders.sdf.resources import resolve
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.mesh import Mesh, check_size
from lidar_sim_ros.scene.naming import object_label
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.paths import SAMPLES
from lidar_sim_ros.scene.scene import STREET, Scene

YAML_SUFFIXES = (".yaml", ".yml")
PATH_SAMPLES = 160_000  # poses that the paths of all objects share
_SHAPES: dict[str, Callable[..., Mesh]] = {
    "box": primitives.box,
    "cylinder": primitives.cylinder,
    "ellipsoid": primitives.ellipsoid,
}
_LABELS = {label.name.lower(): label for label in Label}
Size = Annotated[float, Field(gt=0)]


class SceneFile(Settings):
    format: Literal[1] = setting(1, "The version of the scene file's format.")
    objects: list[dict[str, Any]] = setting([], "The things in the scene.")
    sensor: dict[str, Any] | None = setting(None, "The sensor's path.")


class ObjectEntry(Settings):
    name: str = setting("", "Unique; unset, from the file or the shape.")
    file: str = setting("", "A mesh, an SDF world or model, a URI of one, or `street`.")
    seed: int = setting(0, "Of the street.", ge=0)
    shape: Literal["", "box", "cylinder", "ellipsoid"] = setting(
        "", "In place of a file; centred on its origin."
    )
    scale: Size | tuple[Size, Size, Size] = setting(1.0, "One factor or three; a shape's size in metres.")
    pose: tuple[float, float, float, float, float, float] = setting(
        (0, 0, 0, 0, 0, 0),
        "x y z roll pitch yaw in metres and radians, in the world or, with a path, on the moving point.",
    )
    label: str = setting("", "Its class, such as `car`, also written `class`; unset, by its name.")
    material: str = setting("", "For all its triangles; unset, by the names.")
    path: dict[str, Any] | None = setting(None, "How it moves.")

    @model_validator(mode="after")
    def _one_source(self) -> "ObjectEntry":
        if bool(self.file) == bool(self.shape):
            raise ValueError("give either a file or a shape")
        check_radians(self.pose[3:])
        if self.label and self.label.lower() not in _LABELS:
            raise unknown("class", self.label, _LABELS)
        return self


def read_scene_file(path: Path, table: MaterialTable, unwanted: Collection[str] = ()) -> Scene:
    """The models of its worlds that are named in `unwanted` are not read, and have empty meshes."""
    content, builder, where = read_yaml(path), _Builder(path, table, unwanted), ""
    try:
        if {"image", "resolution"} <= content.keys():
            raise InputError("it is a Nav2 map, and maps are not read as scenes: give a mesh or an SDF world")
        file = SceneFile(**content)
        entries = []
        for number, keys in enumerate(file.objects, start=1):
            where = f"object {name if isinstance(name := keys.get('name'), str) else number}: "
            entry = ObjectEntry(**{"label" if key == "class" else key: keys[key] for key in keys})
            builder.count(entry)
            entries.append((where, entry))
        for where, entry in entries:  # noqa: B007 (an error names it)
            builder.add(entry)
        where = "sensor: "
        builder.scene.sensor_path = PathEntry(**file.sensor).path(path.parent) if file.sensor else None
    except InputError as error:
        raise InputError(f"{path}: {where}{error}") from None
    return builder.scene


class _Builder:
    def __init__(self, path: Path, table: MaterialTable, unwanted: Collection[str]) -> None:
        self._unwanted = unwanted
        self.path, self.table, self.scene = path, table, Scene(materials=table)
        self._sources: dict[tuple, Scene] = {}
        self._meshes: dict[tuple, Mesh] = {}  # objects that are alike share one
        self._counted, self._triangles, self._objects = set[tuple](), 0, 0
        self._moving = 0

    def count(self, entry: ObjectEntry) -> None:
        """Before any mesh is made: each size, material and moving pose of a file is a mesh of its own."""
        members = self._source(entry).members
        key = entry.file, entry.shape, entry.seed, entry.scale, entry.material, entry.path and entry.pose
        if key not in self._counted:
            meshes = [item.mesh for item in members]
            self._counted.add(key)
            self._triangles += sum(map(len, meshes if entry.path or entry.scale != 1 else set(meshes)))
        self._objects += len(members)
        self._moving += bool(entry.path)
        check_size(self._triangles, self._objects)

    def add(self, entry: ObjectEntry) -> None:
        name, pose = entry.name or entry.shape or Path(entry.file).stem, pose_from_rpy(*entry.pose)
        label, source = _LABELS.get(entry.label.lower()), self._source(entry)
        if entry.file and len(source.members) > 1 and not (entry.path or entry.scale != 1):
            self._add_world(source, entry, label)
            return
        material, doubt = self.table.surface((), (), (name,))
        if entry.material:
            material, doubt = self.table.id(entry.material), 0
        key = (
            entry.file,
            entry.shape,
            entry.seed,
            entry.scale,
            material,
            doubt,
            entry.material,
            entry.path and entry.pose,
        )
        if key not in self._meshes:
            mesh = source.as_mesh().dressed(material, doubt, forced=bool(entry.material)).scaled(entry.scale)
            self._meshes[key] = mesh.transformed(pose) if entry.path else mesh
        samples = min(SAMPLES, PATH_SAMPLES // max(self._moving, 1))
        path = PathEntry(**entry.path).path(self.path.parent, samples) if entry.path else None
        label = (
            object_label(self._meshes[key].used_labels, name, Path(entry.file).stem)
            if label is None
            else label
        )
        name = name if entry.name else self._unique(name)
        self._put(name, self._meshes[key], path(0) if path else pose, label)
        self.scene.follow({name: path})

    def _add_world(self, source: Scene, entry: ObjectEntry, label: Label | None) -> None:
        """Its objects stay apart, and keep their names after the entry's own."""
        pose = pose_from_rpy(*entry.pose)
        if any(entry.pose) and source.paths:
            raise InputError(
                "the street has traffic, and stays at the origin: place the other objects instead"
            )
        for item in source.objects.values():
            key = item.mesh, entry.material
            if entry.material and key not in self._meshes:
                self._meshes[key] = item.mesh.dressed(self.table.id(entry.material), forced=True)
            name = self._unique(f"{entry.name}/{item.name}" if entry.name else item.name)
            mesh, kind = self._meshes.get(key, item.mesh), item.label if label is None else label
            self._put(name, mesh, pose @ item.pose, kind)
            self.scene.follow({name: source.paths.get(item.name)})
        self.scene.route = self.scene.route if source.route is None else source.route

    def _source(self, entry: ObjectEntry) -> Scene:
        from lidar_sim_ros.scene.loaders.loading import load_scene  # which imports this module

        if (key := (entry.file, entry.shape, entry.seed)) not in self._sources:
            if entry.file.lower().endswith(YAML_SUFFIXES):
                raise InputError("a scene file cannot hold another")
            if entry.shape:
                self._sources[key] = Scene([SceneObject(entry.shape, 0, _SHAPES[entry.shape]((1, 1, 1)))])
            elif entry.file == STREET:
                self._sources[key] = Scene.street(entry.seed, materials=self.table)
            else:
                local = self.path.parent / Path(entry.file).expanduser()
                file = resolve(entry.file, (self.path,)) if "://" in entry.file else local
                unwanted = [name.removeprefix(f"{entry.name}/") for name in self._unwanted]
                self._sources[key] = load_scene(file, self.table, unwanted)
        return self._sources[key]

    def _unique(self, name: str) -> str:
        return f"{name}_{len(self.scene.objects)}" if name in self.scene.objects else name

    def _put(self, name: str, mesh: Mesh, pose: Array, label: Label | None) -> None:
        if name in self.scene.objects:
            raise InputError(f"two objects are named {name!r}")
        self.scene.put(SceneObject(name, len(self.scene.objects), mesh, pose, label=label))
