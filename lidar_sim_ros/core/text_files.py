"""Text and YAML files, as editors save them."""

from pathlib import Path
from typing import Any

import yaml

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.inputs import as_input

LARGEST_YAML = 32 * 2**20  # bytes
LARGEST_TEXT = 512 * 2**20  # bytes


class _Loader(yaml.composer.Composer, yaml.CSafeLoader):  # type: ignore[misc]
    """libyaml's fast parser with PyYAML's composer, since libyaml's overflows the stack on deep nesting."""

    def __init__(self, raw: bytes) -> None:
        yaml.CSafeLoader.__init__(self, raw)
        yaml.composer.Composer.__init__(self)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Refuse a repeated key. PyYAML would keep the last, and so lose a first `objects:` list."""
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if not isinstance(key.value, str) or key.value == "<<":  # YAML's merge key may be repeated
                continue
            if key.value in seen:
                raise ValueError(f"{key.value!r} is given again on line {key.start_mark.line + 1}")
            seen.add(key.value)
        return node


def read_text(path: Path) -> str:
    """A UTF-8 file's text, without any byte-order mark. Bytes that are not UTF-8 are replaced."""
    text = _read(path, LARGEST_TEXT).decode("utf-8-sig", "replace")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text: save it as that")
    return text


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file, with its keys as strings. Any other content is an InputError."""
    raw = _read(path, LARGEST_YAML)
    try:
        content = yaml.load(raw, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:  # an impossible date is a ValueError
        cause = " ".join(str(error).replace('in "<byte string>",', "at").split())
        raise InputError(f"{path} is not valid YAML: {cause}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold lines of the form 'name: value'")
    return {str(name): value for name, value in content.items()}


def _read(path: Path, largest: int) -> bytes:
    try:
        if (size := path.stat().st_size) > largest:
            raise InputError(f"{path} has {size >> 20:,} MB; the limit for such a file is {largest >> 20} MB")
        return as_input(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
