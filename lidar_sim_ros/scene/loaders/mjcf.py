"""MuJoCo's MJCF, as the `mujoco` package compiles it."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.poses import pose_from_quaternion
from lidar_sim_ros.scene.materials import MaterialTable
from lidar_sim_ros.scene.mesh import Mesh, check_size
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.primitives import box, capsule, cylinder, ellipsoid, plane
from lidar_sim_ros.scene.surfaces import height_field, height_grid, loft_quads, quads, rectangle

_log = logging.getLogger(__name__)
_KIND = mujoco.mjtGeom
SHOWN_GROUPS = 3  # MuJoCo's viewer hides the geoms of the others, which by custom are for collisions
ENDLESS = 500.0  # metres: the half size of a plane whose size is zero


def load_mjcf(path: Path, table: MaterialTable) -> list[SceneObject]:
    """An object for each body, in the body's frame and under its name; and one for each geom of the world."""
    try:
        model = mujoco.MjModel.from_xml_path(str(path))
    except ValueError as error:
        raise InputError(f"MuJoCo refuses it: {error}") from None
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    shown = [geom for geom in map(model.geom, range(model.ngeom)) if _is_shown(model, geom)]
    meshes = [geom.dataid[0] for geom in shown if geom.type[0] == _KIND.mjGEOM_MESH]
    check_size(int(model.mesh_facenum[meshes].sum()), len(shown))
    if model.nflex or model.nskin:
        _log.warning("%s: its flexes and skins are left out", path)
    groups: dict[tuple[str, int], list[Any]] = {}
    for geom in shown:
        body = model.body(geom.bodyid[0])
        name = (body.name or f"body_{body.id}") if body.id else geom.name or f"geom_{geom.id}"
        groups.setdefault((name, body.id), []).append(geom)
    of_bodies = {name for name, body in groups if body}
    objects: list[SceneObject] = []
    for (name, body), geoms in groups.items():
        mesh = _joined(model, geoms, name, table)
        unique = f"world/{name}" if not body and name in of_bodies else name
        objects.append(SceneObject(unique, len(objects), mesh, _pose(data.xpos[body], data.xquat[body])))
    if not objects:
        raise InputError("it has no visible geom")
    return objects


def _is_shown(model: Any, geom: Any) -> bool:
    is_clear = geom.rgba[3] == 0 or (geom.matid[0] >= 0 and model.mat_rgba[geom.matid[0], 3] == 0)
    return geom.group[0] < SHOWN_GROUPS and not is_clear


def _pose(position: Array, wxyz: Array) -> Array:
    return pose_from_quaternion(position, np.roll(wxyz, -1))


def _joined(model: Any, geoms: Iterable[Any], name: str, table: MaterialTable) -> Mesh:
    meshes = []
    for geom in geoms:
        material = model.material(geom.matid[0]).name if geom.matid[0] >= 0 else ""
        surface = table.surface([material], [geom.name], [name])
        meshes.append(_shape(model, geom).with_material(*surface).transformed(_pose(geom.pos, geom.quat)))
    return Mesh.join(meshes)


def _shape(model: Any, geom: Any) -> Mesh:
    """In the geom's frame. MuJoCo's sizes are halves."""
    x, y, z = 2 * geom.size
    match _KIND(geom.type[0]):
        case _KIND.mjGEOM_PLANE:
            return plane((x or 2 * ENDLESS, y or 2 * ENDLESS))
        case _KIND.mjGEOM_BOX:
            return box((x, y, z))
        case _KIND.mjGEOM_SPHERE:
            return ellipsoid((x, x, x))
        case _KIND.mjGEOM_ELLIPSOID:
            return ellipsoid((x, y, z))
        case _KIND.mjGEOM_CYLINDER:
            return cylinder((x, x, y))
        case _KIND.mjGEOM_CAPSULE:
            return capsule(x, y)
        case _KIND.mjGEOM_HFIELD:
            return _height_field(model.hfield(geom.dataid[0]))
    index = geom.dataid[0]  # a mesh, or the one that stands for a signed distance field
    faces = model.mesh_face[model.mesh_faceadr[index] :][: model.mesh_facenum[index]]
    return Mesh(model.mesh_vert[model.mesh_vertadr[index] + faces])


def _height_field(field: Any) -> Mesh:
    half_width, half_depth, height, base = field.size
    check_size(2 * field.data.size)
    grid = height_grid(field.data[::-1] * height, 2 * half_width, 2 * half_depth)
    rim = np.concatenate([grid[:-1, 0], grid[-1, :-1], grid[:0:-1, -1], grid[0, :0:-1]])
    foot = np.column_stack([rim[:, :2], np.full(len(rim), -base)])
    bottom = rectangle(-half_width, -half_depth, half_width, half_depth)[:, ::-1] - np.array([0, 0, base])
    return Mesh(np.concatenate([height_field(grid), quads(loft_quads(np.array([foot, rim]))), bottom]))
