"""Reads a file that the user named, and expands its xacro."""

import re
import threading
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any
from unittest import mock
from xml.dom import expatbuilder
from xml.etree.ElementTree import Element

import xacro
from xacro import substitution_args

from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.inputs import as_input
from lidar_sim_ros.scene.loaders.meshes.parts import check_not_empty
from lidar_sim_ros.scene.loaders.meshes.xml_tree import parse_xml, repaired
from lidar_sim_ros.scene.loaders.sdf.resources import package_folder

Arguments = Mapping[str, object]  # the values of a xacro file's arguments, by name
XACRO_SUFFIX = ".xacro"
# Stands for a package that is not found. Descriptions name many only in the parameters of Gazebo's plugins.
_NO_PACKAGE = "/package-not-found/"
_MACRO = re.compile(rb"""<xacro:macro\s[^>]*?\bname\s*=\s*["']([\w.-]+)""")
_URDF_TAGS = {"link", "joint", "material", "gazebo", "transmission", "ros2_control", "model", "world"}
_ONE_AT_A_TIME = threading.Lock()  # xacro keeps its state in globals


class _Asked(dict):
    """Remembers which arguments the file asked for, since xacro ignores a misspelt one."""

    def __init__(self, values: Mapping[str, str]) -> None:
        super().__init__(values)
        self.names: set[Any] = set()

    def __contains__(self, name: object) -> bool:
        self.names.add(name)
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self.names.add(name)
        return super().__getitem__(name)


def read_expanded(path: Path, arguments: Arguments | None = None) -> Element:
    """The root element of an XML file. Whatever its suffix, any xacro in it is expanded."""
    check_not_empty(path)
    return parse_expanded(path.read_bytes(), path, arguments)


def parse_expanded(raw: bytes, path: Path, arguments: Arguments | None = None) -> Element:
    """The same for XML that is in memory. Its includes and packages are looked for from `path`."""
    if arguments and not isinstance(arguments, Mapping):
        raise InputError(f"arguments must be a dict, such as {{'gpu': True}}, not {arguments!r:.60}")
    root = parse_xml(raw)
    if path.suffix.lower() != XACRO_SUFFIX and not any(item.tag.startswith("xacro:") for item in root.iter()):
        if arguments:
            raise InputError(f"it holds no xacro, so it has no argument {next(iter(arguments))!r}")
        return root
    given = {name: str(value) for name, value in (arguments or {}).items()}
    asked = _Asked(given)
    expanded, macros = _expand(raw, path, asked, ())
    # Before 2019 a macro could be called without `xacro:`. Today's xacro leaves such a call unexpanded.
    if unprefixed := macros.intersection(child.tag for child in expanded) - _URDF_TAGS:
        expanded, _ = _expand(raw, path, _Asked(given), unprefixed)
    for name in given.keys() - asked.names:
        raise unknown("xacro argument", name, sorted(asked.names))
    return expanded


def _expand(
    raw: bytes, path: Path, arguments: _Asked, unprefixed: Collection[str]
) -> tuple[Element, set[str]]:
    """The root element and the macros' names. The file's own elements named in `unprefixed` call macros."""
    document = expatbuilder.parseString(repaired(raw), namespaces=False)  # worlds use undeclared prefixes
    for name in unprefixed:
        for call in document.getElementsByTagName(name):
            call.tagName = call.nodeName = f"xacro:{name}"

    def find(package: str) -> str:
        return str(package_folder(package, (path,)) or _NO_PACKAGE + package)

    # By itself, xacro finds only installed packages, and only under ROS.
    with _ONE_AT_A_TIME, mock.patch.object(substitution_args, "_eval_find", find):
        xacro.init_stacks(str(path.absolute()))
        xacro.all_includes.clear()
        try:
            xacro.process_doc(document, mappings=arguments, verbosity=0)
        except (xacro.XacroException, RuntimeError) as error:
            raise InputError(_explained(str(error))) from None
        sources = [raw, *(as_input(Path(included)).read_bytes() for included in set(xacro.all_includes))]
    macros = {name.decode() for source in sources for name in _MACRO.findall(source)}
    return parse_xml(document.toxml().encode()), macros


def _explained(message: str) -> str:
    if package := re.search(rf"{_NO_PACKAGE}([\w-]+)", message):
        return f"cannot find the ROS package {package[1]}: install it, or clone it beside this one"
    return f"xacro: {message}"
