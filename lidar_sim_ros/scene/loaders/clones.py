"""Finds packages, models and meshes in a clone that was neither built nor put on any search path."""

import filecmp
import os
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.loaders.meshes.xml_tree import read_xml, text_of

MANIFEST = "package.xml"
MOST_FOLDERS = 20_000  # that one search looks into
MOST_LEVELS = 6  # between a file and the top of its project
PACKAGE_DEPTH = 4  # levels below a workspace: a clone, two folders and the package
_GENERATED = "build", "install", "log", "devel", "node_modules"


def forget_listings() -> None:
    """Call it as a load begins: folders are listed once for each load."""
    _names_in.cache_clear()
    _packages_in.cache_clear()


def in_project(relative: str, file: Path) -> Path | None:
    """The file or folder whose path ends in `relative`, in the project that holds `file`."""
    parts = PurePosixPath(relative).parts
    project = _project_of(file)
    if not (project and parts) or parts[0] in ("/", ".."):
        return None
    candidates = (folder.joinpath(*parts) for folder in _names_in(project).get(parts[0], ()))
    found = [path for path in candidates if path.is_file() or is_model_folder(path)]
    return _nearest(found, file, relative)


def package_near(name: str, file: Path) -> Path | None:
    """The folder of a ROS package: in the project that holds `file`, or in a clone beside that one."""
    project = _project_of(file)
    if not project:
        return None
    workspace = next((folder for folder in project.parents[:2] if folder.name == "src"), project.parent)
    for top in (project, workspace):
        if top != top.parent and (found := _packages_in(top).get(name)):
            return _nearest(found, file, f"the package {name}")
    return None


def is_model_folder(path: Path) -> bool:
    return (path / "model.config").is_file() or (path / "model.sdf").is_file()


def _project_of(file: Path) -> Path | None:
    """Its git clone. An unpacked archive is the folder above its package, or else above its `worlds`."""
    above = [folder for folder in file.resolve().parents[:MOST_LEVELS] if folder != Path.home()]
    clones = (folder for folder in above if (folder / ".git").exists())
    packages = (folder for folder in above if (folder / MANIFEST).is_file())
    if clone := next(clones, None):
        return clone
    if package := next(packages, None):
        has_siblings = package.parent in above and len(list(package.parent.glob(f"*/{MANIFEST}"))) > 1
        return package.parent if has_siblings else package
    return next(
        (folder.parent for folder in above if folder.name == "worlds" and folder.parent in above), None
    )


def _walk(top: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """As `os.walk`, without hidden and generated folders."""
    for folder, inner, files in islice(os.walk(top), MOST_FOLDERS):
        inner[:] = sorted(name for name in inner if not name.startswith(".") and name not in _GENERATED)
        yield Path(folder), inner, files


@cache
def _names_in(project: Path) -> dict[str, list[Path]]:
    """For each name of a file or folder, the folders that hold one."""
    holders: dict[str, list[Path]] = {}
    for folder, inner, files in _walk(project):
        for name in inner + files:
            holders.setdefault(name, []).append(folder)
    return holders


@cache
def _packages_in(top: Path) -> dict[str, list[Path]]:
    packages: dict[str, list[Path]] = {}
    for folder, inner, files in _walk(top):
        if MANIFEST in files:
            packages.setdefault(_package_name(folder), []).append(folder)
        if MANIFEST in files or len(folder.parts) - len(top.parts) >= PACKAGE_DEPTH:
            inner.clear()
    return packages


def _package_name(folder: Path) -> str:
    """A clone's folder is often named otherwise. Another package's broken manifest must not stop a load."""
    try:
        return text_of(read_xml(folder / MANIFEST), "name") or folder.name
    except (InputError, OSError):
        return folder.name


def _nearest(found: Sequence[Path], file: Path, what: str) -> Path | None:
    """The one that shares most of its path with `file`. Of several such, all must be copies."""
    if not found:
        return None
    resolved = file.resolve()
    shared = {path: len(Path(os.path.commonpath([path, resolved])).parts) for path in found}
    most = max(shared.values())
    first, *others = (path for path in found if shared[path] == most)
    for other in others:
        if not _are_copies(first, other):
            raise InputError(
                f"{what} could be {first} or {other}: add the folder that holds the right one to "
                "GZ_SIM_RESOURCE_PATH"
            )
    return first


def _are_copies(one: Path, other: Path) -> bool:
    if one.is_file() or other.is_file():
        return filecmp.cmp(one, other, shallow=False)
    names = sorted(os.listdir(one))  # noqa: PTH208
    has_same_names = names == sorted(os.listdir(other))  # noqa: PTH208
    return has_same_names and all(_are_copies(one / name, other / name) for name in names)
