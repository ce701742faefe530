"""STL, text or binary, through trimesh's parser."""

from pathlib import Path

from trimesh.exchange.stl import HeaderError, load_stl_ascii, load_stl_binary

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.loaders.meshes.parts import MeshFile, Part
from lidar_sim_ros.scene.mesh import check_size

RECORD = 50  # bytes a triangle


def read_stl(path: Path) -> MeshFile:
    check_size(path.stat().st_size // RECORD)  # a text file that large cannot be read either
    try:
        with path.open("rb") as file:
            loaded = load_stl_binary(file)
    except HeaderError:
        # Given bytes that are not UTF-8, trimesh imports a package that it does not depend on.
        with path.open(encoding="utf-8-sig", errors="replace") as text:
            loaded = load_stl_ascii(text)
    solids = loaded.get("geometry", {"": loaded}).values()
    if not solids:
        raise InputError("holds no complete solid: it is cut short or not an STL file")
    return MeshFile(
        [Part(s["vertices"].reshape(-1, 3, 3), s.get("metadata", {}).get("name", "")) for s in solids]
    )
