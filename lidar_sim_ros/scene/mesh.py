"""A triangle soup with a material for each triangle."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.labels import Label
from lidar_sim_ros.scene.materials import DEFAULT, MATERIALS, MAX_MATERIALS
from lidar_sim_ros.scene.surfaces import placed, scaling

MAX_TRIANGLES = 50_000_000
MAX_COORDINATE = 1e8  # metres: room for UTM and Earth-centred coordinates
MAX_PARTS = 200_000  # models, visuals or nodes of one file, counting each use
FLOAT32_REACH = 512.0  # metres within which float32 resolves 0.03 mm


class Mesh:
    """Immutable geometry, in metres, that any number of objects can share.

    `triangles` is n x 3 x 3. `material` is a built-in name, an id, or an id for each triangle. Triangles
    with a corner that is not finite are left out. `labels` is a class id, or one for each triangle, for
    objects that have no class as a whole; 0 takes the material's.
    """

    def __init__(
        self, triangles: ArrayLike, material: str | ArrayLike = DEFAULT, labels: ArrayLike = 0
    ) -> None:
        corners = np.asarray(triangles)
        if corners.size == 0:
            corners = np.empty((0, 3, 3))
        if corners.shape[1:] != (3, 3) or corners.dtype.kind not in "fiu":
            raise InputError(
                f"triangles must be n x 3 x 3 numbers, not {corners.dtype} of shape {corners.shape}"
            )
        check_size(len(corners))
        ids = np.asarray(MATERIALS.id(material) if isinstance(material, str) else material)
        if ids.shape not in ((), (len(corners),)) or ((ids < 0) | (ids >= MAX_MATERIALS)).any():
            raise InputError(
                f"material must be one id from 0 to {MAX_MATERIALS - 1}, or one for each triangle"
            )
        if np.shape(labels) not in ((), (len(corners),)) or not np.isin(labels, list(Label)).all():
            raise InputError("labels must be the id of a class, or one for each triangle")
        ids, classes = np.broadcast_to(ids, len(corners)), np.broadcast_to(labels, len(corners))
        if not np.isfinite(_reach(corners)):
            finite = np.isfinite(corners).all(axis=(1, 2))
            corners, ids, classes = corners[finite], ids[finite], classes[finite]
        reach = _reach(corners)
        if reach > MAX_COORDINATE:
            raise InputError(
                f"a mesh reaches {reach:.3g} m from its origin; the limit is {MAX_COORDINATE:g} m"
            )
        self.triangles: Array = np.array(
            corners, np.float32 if reach <= FLOAT32_REACH else np.float64, order="C"
        )
        self.materials: Array = ids.astype(np.uint16)
        self.labels: Array = classes.astype(np.uint8)
        for array in (self.triangles, self.materials, self.labels):
            array.flags.writeable = False

    def __deepcopy__(self, _: dict) -> Mesh:
        """It cannot change, so a copied scene shares it and its BVH."""
        return self

    def __reduce__(self) -> tuple:
        return Mesh, (self.triangles, self.materials, self.labels)

    def __len__(self) -> int:
        return len(self.triangles)

    @cached_property
    def used_materials(self) -> Array:
        return np.flatnonzero(np.bincount(self.materials))

    @cached_property
    def used_labels(self) -> list[int]:
        return np.flatnonzero(np.bincount(self.labels)).tolist()

    def by_label(self) -> dict[int, Mesh]:
        """Its triangles as one mesh for each of `labels`. Every call gives the same meshes."""
        return self._split if len(self.used_labels) > 1 else dict.fromkeys(self.used_labels, self)

    @cached_property
    def _split(self) -> dict[int, Mesh]:
        masks = {label: self.labels == label for label in self.used_labels}
        return {label: Mesh(self.triangles[m], self.materials[m], label) for label, m in masks.items()}

    @cached_property
    def bounds(self) -> Array:
        """The lowest and the highest corner of the bounding box."""
        return np.array([(axis.min(), axis.max()) for axis in self.triangles.reshape(-1, 3).T], np.float64).T

    def corners(self) -> Array:
        """All eight."""
        return np.array(list(itertools.product(*self.bounds.T)))

    def transformed(self, matrix: Array) -> Mesh:
        """A copy under any 4x4 affine transform."""
        return Mesh(placed(self.triangles, matrix), self.materials, self.labels)

    def dressed(self, material: int, label: int = 0, *, forced: bool = False) -> Mesh:
        """A copy with a material on the triangles that have the default one, or on all if `forced`.

        Those of them that have no class take `label`.
        """
        changed = forced | (self.materials == DEFAULT)
        labels = np.where(changed & (self.labels == 0), label, self.labels)
        return Mesh(self.triangles, np.where(changed, material, self.materials), labels)

    def scaled(self, factors: ArrayLike) -> Mesh:
        """A copy scaled about the origin by one factor, or one for each axis."""
        return self.transformed(scaling(factors))

    @staticmethod
    def join(meshes: Iterable[Mesh]) -> Mesh:
        parts = [Mesh([]), *meshes]
        check_size(sum(map(len, parts)))
        return Mesh(
            np.concatenate([m.triangles for m in parts]),
            np.concatenate([m.materials for m in parts]),
            np.concatenate([m.labels for m in parts]),
        )


def check_size(triangles: int, parts: int = 0) -> None:
    """Readers call this with what a file announces, before they spend time or memory on it."""
    if triangles > MAX_TRIANGLES:
        raise InputError(f"it comes to {triangles:,} triangles; the limit is {MAX_TRIANGLES:,}")
    if parts > MAX_PARTS:
        raise InputError(f"it comes to {parts:,} parts; the limit is {MAX_PARTS:,}")


def _reach(corners: Array) -> float:
    return float(np.maximum(-float(corners.min(initial=0)), corners.max(initial=0)))
