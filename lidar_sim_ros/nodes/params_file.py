"""A `ros__parameters` file as settings. Like `launching`, it imports none of our dependencies.

The launch reads the file itself, since a setting such as `sensor` must reach every node whichever section
has it, and some decide what is launched.
"""

import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

NODES = "scene_publisher", "raycaster", "attenuation_noise", "ray_drop"
COPY_FRACTION = 0.75  # of all parameters; a section that lists more was not written by hand
WILDCARDS = "*", "**"
OF_EVERY_ROS_NODE = "qos_overrides", "start_type_description_service"


def as_text(value: Any) -> str:
    """As a launch argument gives it."""
    if isinstance(value, list):
        return " ".join(map(str, value))
    return "" if value is None else str(value)


def read_params_file(path: Path, namespace: str, defaults: dict[str, Any]) -> dict[str, str]:
    """The settings for the nodes in `namespace`. `defaults` has every name that is known."""
    try:
        sections = list(_sections(yaml.safe_load(path.read_bytes())))
    except (OSError, yaml.YAMLError, RecursionError) as error:
        raise RuntimeError(f"params_file: cannot read {path}: {error}") from None
    ours = [(name, values) for name, values in sections if _is_for(name, namespace)]
    if not ours:
        raise RuntimeError(
            f"params_file: {path} has no `ros__parameters` under /** or under one of {', '.join(NODES)}"
        )
    general: dict[str, str] = {}
    specific: dict[str, str] = {}
    for name, values in ours:
        is_general = name[-1] in WILDCARDS
        # A copy of config/params.yaml lists every default, which must not undo a scenario or a config.
        is_copy = len(values.keys() & defaults.keys()) > COPY_FRACTION * len(defaults)
        for key, value in values.items():
            if key not in defaults:
                _check_unknown(path, key, defaults, may_be_anothers=is_general)
            elif is_general:
                if not (is_copy and value == defaults[key]):
                    general[key] = as_text(value)
            elif specific.setdefault(key, as_text(value)) != as_text(value):
                raise RuntimeError(f"params_file: {path} gives the nodes different values of {key}")
    return {key: text for key, text in (general | specific).items() if text}


def _sections(tree: Any, name: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    """Each node's full name in parts, with its parameters. A namespace may be a level of its own."""
    for key, branch in tree.items() if isinstance(tree, dict) else ():
        if key == "ros__parameters" and name and isinstance(branch, dict):
            yield name, branch
        else:
            yield from _sections(branch, (*name, *filter(None, str(key).split("/"))))


def _is_for(name: tuple[str, ...], namespace: str) -> bool:
    """A section with no namespace holds in any."""
    *spaces, node = name
    is_here = "/".join(spaces) in ("", namespace, *WILDCARDS)
    return is_here and node in (*NODES, *WILDCARDS)


def _check_unknown(path: Path, key: str, known: dict[str, Any], *, may_be_anothers: bool) -> None:
    """Under a wildcard, only a name that is nearly one of ours counts as a mistake."""
    close = difflib.get_close_matches(str(key), known, 1, 0.88 if may_be_anothers else 0.6)
    if not str(key).startswith(OF_EVERY_ROS_NODE) and (close or not may_be_anothers):
        hint = f": did you mean {close[0]}?" if close else ""
        raise RuntimeError(f"params_file: {path} has the unknown parameter {key}{hint}")
