"""SDF elements to a tree of models, following includes."""

import logging
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.loaders.meshes.parts import blamed_on
from lidar_sim_ros.scene.loaders.meshes.xml_tree import read_xml, text_of
from lidar_sim_ros.scene.loaders.sdf.frames import Model, Placement, is_true, placement_of
from lidar_sim_ros.scene.loaders.sdf.resources import MissingResourceError, model_name, resolve, sdf_file
from lidar_sim_ros.scene.mesh import check_size

_log = logging.getLogger(__name__)
_UNSUPPORTED = ("actor", "population", "road")
_DECLARATIONS = ("xacro:arg", "xacro:property")
_UNSEEN = ("plugin", "gui", "light", "physics", "scene", "sensor")
# Nearly every world includes these two, and expects Gazebo to supply them.
_BUILT_IN = {
    "sun": "<sdf><light name='sun'/></sdf>",
    "ground_plane": """<sdf><model name='ground_plane'><link name='link'><visual name='visual'>
        <geometry><plane><size>100 100</size></plane></geometry></visual></link></model></sdf>""",
}

# The models at a URI, as a file writes it. They are read once, however often it includes them.
Included = dict[tuple[Path, str], list[tuple[Element, Model]]]


def read_world(path: Path) -> tuple[Model, Element]:
    """A file's world, or a world that holds the file's model; and the world's saved <state>."""
    root = _read_sdf(path)
    worlds = root.findall("world") or [root]
    for other in worlds[1:]:
        _log.warning("%s: only the first world is loaded, not %r", path, other.get("name"))
    world, state = worlds[0], [Element("state"), *worlds[0].findall("state")][-1]
    world.extend(state.findall("insertions/model"))
    return _model(world, (path,), {}), state


def _read_sdf(path: Path) -> Element:
    with blamed_on(path):
        root = read_xml(path)
        if root.tag not in ("sdf", "gazebo"):
            raise InputError(f"not an SDF file: its root is <{root.tag}>")
        _refuse_macros(root)
    return root


def _refuse_macros(element: Element) -> None:
    """Nav2's worlds wrap only plugins in xacro's tags, and those can be passed over."""
    for child in element:
        if not child.tag.startswith("xacro:"):
            _refuse_macros(child)
        elif child.tag not in _DECLARATIONS and not (
            child.tag in ("xacro:if", "xacro:unless") and all(inner.tag in _UNSEEN for inner in child)
        ):
            raise InputError(f"it holds <{child.tag}>: expand it with xacro first")


def _model(element: Element, files: tuple[Path, ...], known: Included) -> Model:
    model = Model(element.get("name", ""), files, element.findall("link"))
    model.size += len(element.findall("link/visual"))
    with blamed_on(files[-1]):
        # Old files may give a joint its link's name; the link comes last and wins.
        for joint in element.iterfind("joint"):
            model.frames[joint.get("name", "joint")] = placement_of(joint, text_of(joint, "child"))
        for frame in element.findall("frame") + model.links:
            model.frames[frame.get("name", frame.tag)] = placement_of(frame, frame.get("attached_to", ""))
        for child in element:
            if child.tag == "model":
                _add(model, child, _model(child, files, known), Element("include"))
            elif child.tag == "include":
                _include(model, child, known)
            elif child.tag in _UNSUPPORTED:
                _warn_unsupported(child, files[-1])
    return model


def _include(parent: Model, include: Element, known: Included) -> None:
    uri, file = text_of(include, "uri"), parent.files[-1]
    if (file, uri) not in known:
        known[file, uri] = list(_models_at(uri, parent.files, known))
    if any(child.tag == "experimental:params" for child in include):
        _log.warning("%s: the <experimental:params> of %s are not applied", file, uri)
    for element, child in known[file, uri]:
        _add(parent, element, child, include)


def _models_at(uri: str, files: tuple[Path, ...], known: Included) -> Iterator[tuple[Element, Model]]:
    try:
        path = sdf_file(resolve(uri, files))
    except MissingResourceError as error:
        if model_name(uri) not in _BUILT_IN:
            yield Element("model"), Model(Path(model_name(uri) or uri).name, files, missing=error)
            return
        root = fromstring(_BUILT_IN[model_name(uri)])
    else:
        if any(path.resolve() == file.resolve() for file in files):
            raise InputError(f"includes form a cycle: {' -> '.join(map(str, (*files, path)))}")
        root, files = _read_sdf(path), (*files, path)
    if not any(item.tag in ("model", "light", *_UNSUPPORTED) for item in root):
        raise InputError(f"{uri} holds no model to include")
    for item in root:
        if item.tag == "model":
            yield item, _model(item, files, known)
        elif item.tag in _UNSUPPORTED:
            _warn_unsupported(item, files[-1])


def _add(parent: Model, element: Element, child: Model, include: Element) -> None:
    """Nest a model, with the name and the pose that its <include> gives it."""
    parent.size += child.size
    check_size(0, parent.size)
    wanted = text_of(include, "name") or child.name or "model"
    numbers = parent.numbers.setdefault(wanted, count())
    names = (f"{wanted}_{number}" if number else wanted for number in numbers)
    name = next(name for name in names if name not in parent.frames)
    if include.find("pose") is None:
        with blamed_on(child.files[-1]):
            pose, relative_to = placement_of(element)
    else:
        pose, relative_to = placement_of(include)
    anchor = child.frame(text_of(include, "placement_frame") or element.get("placement_frame", ""))
    parent.children[name] = child
    parent.frames[name] = Placement(pose @ np.linalg.inv(anchor), relative_to)
    if is_true(include.get("merge", "")):
        parent.merged.append(name)


def _warn_unsupported(element: Element, path: Path) -> None:
    _log.warning("%s: the %s %r is not supported and is left out", path, element.tag, element.get("name", ""))
