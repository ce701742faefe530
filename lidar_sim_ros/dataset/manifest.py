"""What a data set was made with."""

import hashlib
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from lidar_sim_ros.dataset.ranges import each_text
from lidar_sim_ros.dataset.recipe import VARIABLE, Recipe
from lidar_sim_ros.dataset.sequence import shared_scene
from lidar_sim_ros.raydrop.model import SHIPPED, Model
from lidar_sim_ros.raydrop.options import MODEL
from lidar_sim_ros.simulation.config import FILES

FORMAT = "lidar_sim_ros.dataset/1"


def describe(recipe: Recipe) -> dict[str, Any]:
    """Files count by their content, so that a moved one is the same and an edited one is not."""
    settings = {"seed": recipe.seed} | recipe.layout.model_dump(exclude={"format"})
    for name, value in recipe.values.items():
        fingerprint = partial(_with_geometry, recipe) if name == "scene" else _fingerprint
        settings[name] = each_text(value, fingerprint) if name in FILES else _checked(name, value)
    models = [
        Path(name or SHIPPED) for name in recipe.ends("model") if set(recipe.ends("ray_drop")) != {"none"}
    ]
    return {
        "format": FORMAT,
        "versions": {name: version(name) for name in ("lidar_sim_ros", "numpy", "scipy", "numba")},
        "settings": settings,
        "ray_drop_models": [
            {
                "file": _fingerprint(str(path)),
                "licence": Model.load(path).notes.get("licence") or "not stated",
            }
            for path in models
        ],
    }


def differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """What would make new frames unlike the old."""
    defaults = {
        name: _checked(name, field.default) for kind in VARIABLE for name, field in kind.model_fields.items()
    }
    before, now = (
        defaults
        | manifest["settings"]
        | {
            "release": manifest["versions"]["lidar_sim_ros"],
            "ray-drop model": [m["file"] for m in manifest["ray_drop_models"]],
        }
        for manifest in (old, new)
    )
    return [
        f"{name} was {before.get(name)}, not {now.get(name)}"
        for name in before | now
        if before.get(name) != now.get(name)
    ]


def _checked(name: str, value: Any) -> Any:
    """A fixed value as its setting reads it, so that "200" and 200.0 are the same. JSON has no infinity."""
    (kind,) = (kind for kind in VARIABLE if name in kind.model_fields)
    try:
        value = getattr(kind(**{name: value}), name)
    except ValueError:  # a range
        return value
    return list(value) if isinstance(value, tuple) else "inf" if value == float("inf") else value


def _with_geometry(recipe: Recipe, text: str) -> str:
    """A scene file stays the same when a mesh that it names is edited."""
    if not Path(text).is_absolute():
        return text
    members = shared_scene({"scene": text, "materials": recipe.ends("materials")[0]}).members
    digest = hashlib.sha256()
    for mesh in dict.fromkeys(item.mesh for item in members):
        digest.update(np.rint(mesh.triangles * 1000).astype(np.int64).data)  # machines round differently
        digest.update(mesh.materials.data)
    return f"{_fingerprint(text)} with meshes {digest.hexdigest()[:16]}"


def _fingerprint(text: str) -> str:
    path = Path(text)
    if not path.is_absolute():
        return text
    files = (
        [path / MODEL]
        if (path / MODEL).is_file()
        else sorted(path.glob("*.sdf"))
        if path.is_dir()
        else [path]
    )
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    return f"{path.name} (sha256 {digest[:16]})"
