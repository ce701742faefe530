"""A tree of SDF models to scene objects."""

import logging
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.mesh import Mesh, check_size
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.readers.parts import blamed_on
from lidar_sim_ros.scene.readers.xml_tree import child_numbers
from lidar_sim_ros.scene.sdf.frames import Model, placement_of
from lidar_sim_ros.scene.sdf.models import read_world
from lidar_sim_ros.scene.sdf.resources import sdf_file
from lidar_sim_ros.scene.sdf.visuals import Visuals
from lidar_sim_ros.scene.surfaces import placed, scaling

_log = logging.getLogger(__name__)
Piece = tuple[Mesh, Array]  # a visual's mesh and its matrix


def load_sdf(path: Path, table: MaterialTable) -> list[SceneObject]:
    """One object for each top-level model that has something to see."""
    path = sdf_file(path)
    world, state = read_world(path)
    deleted = {(name.text or "").strip() for name in state.iterfind("deletions/name")}
    states, visuals = _by_name(state, "model"), Visuals(table)
    alike: dict[tuple[object, ...], list[Piece]] = {}
    placings: list[tuple[str, tuple[object, ...], Array]] = []
    triangles = 0
    with blamed_on(path):
        for name, model in world.children.items():
            if name in deleted:
                continue
            pose = _saved_pose(states.get(name), world.frame(name))
            inverse, pieces, own = np.linalg.inv(pose), [], 0
            for mesh, matrix in _pieces(model, pose, states.get(name), (model.name, name), visuals):
                check_size(own := own + len(mesh))
                pieces.append((mesh, inverse @ matrix))
            if not pieces:
                _log.warning("%s: the model %r has no visual to cast and is left out", path, name)
                continue
            key = tuple((mesh, *np.round(matrix, 7).flat) for mesh, matrix in pieces)
            check_size(triangles := triangles + own * (key not in alike))
            alike.setdefault(key, pieces)
            placings.append((name, key, pose))
        meshes = {key: _joined(pieces) for key, pieces in alike.items()}
        objects = [SceneObject(name, k, meshes[key], pose) for k, (name, key, pose) in enumerate(placings)]
        if not objects and world.children:
            raise InputError("none of its models has a visual that can be cast")
    return objects


def _pieces(
    model: Model, pose: Array, state: Element | None, owners: tuple[str, ...], visuals: Visuals
) -> Iterator[Piece]:
    """The visuals of a model at `pose`, and of those inside it, in the world's frame."""
    state = Element("model") if state is None else state
    links, children = _by_name(state, "link"), _by_name(state, "model")
    scale = child_numbers(state, "scale", 1, 1, 1)
    for link in model.links:
        name = link.get("name", "link")
        rest = model.locate(placement_of(link))
        link_pose = _saved_pose(links.get(name), pose @ rest)
        for visual in link.iterfind("visual"):
            with blamed_on(model.files[-1]):
                offset = placement_of(visual)
                in_link = np.linalg.inv(rest) @ model.locate(offset) if offset.relative_to else offset.pose
                shape = visuals.shape(visual, (name, *owners), model.files)
            if shape:
                in_link[:3, 3] *= scale
                yield shape[0], link_pose @ in_link @ scaling(scale) @ shape[1]
    for name, child in model.children.items():
        child_pose = _saved_pose(children.get(name), pose @ model.frame(name))
        yield from _pieces(child, child_pose, children.get(name), (child.name, name, *owners), visuals)


def _by_name(state: Element, tag: str) -> dict[str, Element]:
    return {item.get("name", ""): item for item in state.iterfind(tag)}


def _saved_pose(state: Element | None, declared: Array) -> Array:
    """Gazebo saves where things were last, in the world's frame, and leaves their declarations stale."""
    return declared if state is None or state.find("pose") is None else placement_of(state).pose


def _joined(pieces: list[Piece]) -> Mesh:
    if len(pieces) == 1 and np.allclose(pieces[0][1], np.eye(4), rtol=0, atol=1e-9):
        return pieces[0][0]
    return Mesh.join(Mesh(placed(mesh.triangles, matrix), mesh.materials) for mesh, matrix in pieces)
