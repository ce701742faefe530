"""A tree of SDF models to scene objects."""

import logging
from collections.abc import Collection, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.loaders.meshes.parts import FileError, blamed_on
from lidar_sim_ros.scene.loaders.meshes.xml_tree import child_numbers
from lidar_sim_ros.scene.loaders.sdf.frames import Model, placement_of
from lidar_sim_ros.scene.loaders.sdf.models import read_world
from lidar_sim_ros.scene.loaders.sdf.resources import MissingResourceError, all_missing, folder_name, sdf_file
from lidar_sim_ros.scene.loaders.sdf.visuals import Names, Visuals
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.mesh import Mesh, check_size
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.surfaces import scaling

_log = logging.getLogger(__name__)
Piece = tuple[Mesh, Array]  # a visual's mesh and its matrix


def load_sdf(path: Path, table: MaterialTable, unwanted: Collection[str] = ()) -> list[SceneObject]:
    """One object for each top-level model that has something to see; an empty one for those `unwanted`."""
    path = sdf_file(path)
    world, state = read_world(path)
    deleted = {(name.text or "").strip() for name in state.iterfind("deletions/name")}
    states, visuals = _states(state, "model"), Visuals(table)
    alike: dict[tuple[object, ...], list[Piece]] = {(): []}
    placings: list[tuple[str, tuple[object, ...], Array]] = []
    missing: dict[str, list[MissingResourceError]] = {}
    skipped: set[str] = set()
    triangles = 0
    with blamed_on(path):
        for name, model in world.children.items():
            if name in deleted:
                continue
            # However often a missing model is included, its own name leaves all of them out.
            listed = [
                x
                for x in unwanted
                if x == name or (model.missing and folder_name(x) == folder_name(model.name))
            ]
            if listed:
                placings += [(x, (), np.eye(4)) for x in listed if x not in skipped]
                skipped.update(listed)
                continue
            pose = _saved_pose(states.get(name), world.frame(name))
            inverse, pieces, own = np.linalg.inv(pose), [], 0
            for piece in _pieces(model, pose, states.get(name), (), (model.name, name), visuals):
                if isinstance(piece, MissingResourceError):
                    missing.setdefault(model.name if model.missing else name, []).append(piece)
                else:
                    check_size(own := own + len(piece[0]))
                    pieces.append((piece[0], inverse @ piece[1]))
            if not pieces:
                if name not in missing and not model.missing:
                    _log.warning("%s: the model %r has no visual to cast and is left out", path, name)
                continue
            key = tuple((mesh, *np.round(matrix, 7).flat) for mesh, matrix in pieces)
            check_size(triangles := triangles + own * (key not in alike))
            alike.setdefault(key, pieces)
            placings.append((name, key, pose))
    if missing:
        raise FileError(f"{path}: {all_missing(missing)}")
    with blamed_on(path):
        meshes = {key: _joined(pieces) for key, pieces in alike.items()}
        objects = [SceneObject(name, k, meshes[key], pose) for k, (name, key, pose) in enumerate(placings)]
        if not objects and world.children:
            raise InputError("none of its models has a visual that can be cast")
    return objects


def _pieces(
    model: Model, pose: Array, state: Element | None, parts: Names, wholes: Names, visuals: Visuals
) -> Iterator[Piece | MissingResourceError]:
    """The visuals of a model at `pose`, and of those inside it, in the world's frame."""
    if model.missing:
        yield model.missing
    state = Element("model") if state is None else state
    links, children = _states(state, "link"), _states(state, "model")
    scale = child_numbers(state, "scale", 1, 1, 1)
    for link in model.links:
        name = link.get("name", "link")
        rest = model.locate(placement_of(link))
        link_pose = _saved_pose(links.get(name), pose @ rest)
        for visual in link.iterfind("visual"):
            with blamed_on(model.files[-1]):
                offset = placement_of(visual)
                in_link = np.linalg.inv(rest) @ model.locate(offset) if offset.relative_to else offset.pose
                try:
                    shape = visuals.shape(visual, link, (name, *parts), wholes, model.files)
                except MissingResourceError as error:
                    yield error
                    continue
            if shape:
                in_link[:3, 3] *= scale
                yield shape[0], link_pose @ in_link @ scaling(scale) @ shape[1]
    for name, child in model.children.items():
        child_pose = _saved_pose(children.get(name), pose @ model.frame(name))
        yield from _pieces(child, child_pose, children.get(name), (child.name, name, *parts), wholes, visuals)


def _states(state: Element, tag: str) -> dict[str, Element]:
    """By name. SDF 1.12 renamed <model> and <link> in a state to <model_state> and <link_state>."""
    return {item.get("name", ""): item for item in state if item.tag in (tag, f"{tag}_state")}


def _saved_pose(state: Element | None, declared: Array) -> Array:
    """Gazebo saves where things were last, in the world's frame, and leaves their declarations stale."""
    return declared if state is None or state.find("pose") is None else placement_of(state).pose


def _joined(pieces: list[Piece]) -> Mesh:
    if len(pieces) == 1 and np.allclose(pieces[0][1], np.eye(4), rtol=0, atol=1e-9):
        return pieces[0][0]
    return Mesh.join(mesh.transformed(matrix) for mesh, matrix in pieces)
