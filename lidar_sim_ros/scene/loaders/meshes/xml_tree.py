"""XML as Gazebo reads it, and numbers out of its elements."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.loaders.meshes.parts import check_not_empty

# Comments, and the declarations that name UTF-8 or no encoding.
_SKIPPED = re.compile(
    rb"<!--.*?-->|<\?xml\s[^>]*[uU][tT][fF]-?8[^>]*>|<\?xml\s+version\s*=\s*\S+\s*\?>", re.DOTALL
)
_RAW_AMPERSAND = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);|\0)")
_START_TAG = re.compile(rb"""<[\w:.-]+(?:\s+[\w:.-]+\s*=\s*(?:"[^"]*"|'[^']*'))+""")


def read_xml(path: Path) -> Element:
    """The root element of a file: see `parse_xml`."""
    check_not_empty(path)
    return parse_xml(path.read_bytes())


def parse_xml(raw: bytes) -> Element:
    """The root element, with namespaces left unresolved.

    Published worlds use undeclared prefixes such as `gz:`, put `--` in comments, and put comments or blank
    lines before the declaration. Meshes have raw `<` and `&` in their names, and letters that are not
    UTF-8. Gazebo accepts all that; a strict parser does not.
    """
    tree = TreeBuilder()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = tree.start
    parser.EndElementHandler = tree.end
    parser.CharacterDataHandler = tree.data
    try:
        parser.Parse(repaired(raw), True)
    except expat.ExpatError as error:
        raise InputError(f"not XML, or cut short: {error}") from error
    return tree.close()


def repaired(raw: bytes) -> bytes:
    """XML that a strict parser takes. Its lines keep their numbers, for errors."""
    data = _SKIPPED.sub(lambda skipped: b"\n" * skipped[0].count(b"\n"), raw)
    has_other_encoding = data.startswith((b"<?xml", BOM_UTF16_LE, BOM_UTF16_BE))
    if not has_other_encoding:
        data = data.decode("utf-8-sig", "replace").encode()
    if b"<!ENTITY" not in data:
        data = _RAW_AMPERSAND.sub(b"&amp;", data)
    return _START_TAG.sub(_escaped_tag, data)


def _escaped_tag(tag: re.Match[bytes]) -> bytes:
    return b"<" + tag[0][1:].replace(b"<", b"&lt;")


def text_of(parent: Element, tag: str) -> str:
    """The stripped text of a child element; empty if there is none."""
    return parent.findtext(tag, "").strip()


def numbers(element: Element, count: int) -> Array:
    """The `count` finite numbers that are the element's text."""
    words = (element.text or "").split()
    try:
        values = np.array(words, float)
    except ValueError:
        values = np.empty(0)
    if len(values) != count or not np.isfinite(values).all():
        wanted = "a number" if count == 1 else f"{count} numbers"
        raise InputError(f"<{element.tag}> must hold {wanted}, not {' '.join(words)[:80]!r}")
    return values


def child_numbers(parent: Element, tag: str, default: Sequence[float]) -> Array:
    """As many numbers as `default` has, from a child element; `default` if that is missing or empty."""
    child = parent.find(tag)
    if child is None or not text_of(parent, tag):
        return np.array(default, float)
    return numbers(child, len(default))


def is_xml(source: str) -> bool:
    """Whether a text is XML itself, and not the name of a file."""
    return source.lstrip("\ufeff \t\r\n").startswith("<")
