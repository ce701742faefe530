"""Mesh, Scene, the primitives and the choice of materials."""

from collections import Counter

import numpy as np
import pytest

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.poses import pose_from_rpy
from lidar_sim_ros.scene import primitives
from lidar_sim_ros.scene.materials import MATERIALS, MAX_MATERIALS
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.scene import Scene

TRIANGLE = np.array([[[0, 0, 0], [1, 0, 0], [0, 2, 0.0]]])


@pytest.mark.parametrize(
    ("mesh", "size", "volume"),
    [
        (primitives.box((1, 2, 3)), (1, 2, 3), 6),
        (primitives.box((-1, 2, 3)), (1, 2, 3), 6),
        (primitives.ellipsoid((1, 2, 3)), (1, 2, 3), np.pi),
        (primitives.cylinder((1, 2, 3)), (1, 2, 3), 1.5 * np.pi),
        (primitives.cylinder((2, 2, 1), segments=4), (2, 2, 1), 2),
        (primitives.cone((1, 2, 3)), (1, 2, 3), np.pi / 2),
        (primitives.capsule(2, 3), (2, 2, 5), 13 / 3 * np.pi),
    ],
)
def test_a_primitive_is_centred_closed_and_wound_outward(mesh, size, volume):
    corners = mesh.triangles.astype(float)
    assert corners.max(axis=(0, 1)) == pytest.approx(np.divide(size, 2))
    assert corners.min(axis=(0, 1)) == pytest.approx(np.divide(size, -2))
    assert np.linalg.det(corners).sum() / 6 == pytest.approx(volume, rel=0.005)
    edges = Counter((tuple(t[i - 1]), tuple(t[i])) for t in corners for i in range(3))
    assert all(count == 1 == edges[end, start] for (start, end), count in edges.items())


def test_a_one_metre_sphere_is_round_to_a_millimetre():
    a, b, c = primitives.ellipsoid((1, 1, 1)).triangles.astype(float).transpose(1, 0, 2)
    normals = np.cross(b - a, c - a)
    assert ((normals * a).sum(axis=1) / np.linalg.norm(normals, axis=1)).min() > 0.499


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: primitives.box((1, 2)), "size"),
        (lambda: primitives.ellipsoid((1, np.nan, 1)), "finite"),
        (lambda: primitives.cylinder((1, 1, 1), segments=2), "segments"),
        (lambda: Mesh(np.zeros((2, 3))), "n x 3 x 3"),
        (lambda: Mesh(TRIANGLE, "glas"), "did you mean 'glass'"),
        (lambda: Mesh(TRIANGLE, [1, 2]), "one for each triangle"),
        (lambda: Mesh(TRIANGLE, MAX_MATERIALS), "one id"),
        (lambda: Mesh(TRIANGLE * 1e9), "limit"),
        (lambda: Scene().remove("ghost"), "ghost"),
        (lambda: Scene([SceneObject("a", i, Mesh(TRIANGLE)) for i in (0, 1)]), "two objects"),
        (lambda: Scene.from_triangles(TRIANGLE).move("mesh", np.diag([2, 2, 2, 1])), "rigid"),
    ],
)
def test_bad_values_are_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


def test_a_mesh_is_a_frozen_copy_without_broken_triangles():
    corners = np.concatenate([TRIANGLE * np.nan, TRIANGLE])
    mesh = Mesh(corners, [1, 2])
    corners[:] = 9
    assert mesh.triangles.tolist() == TRIANGLE.tolist()
    assert mesh.materials.tolist() == [2]
    assert not mesh.triangles.flags.writeable


def test_a_far_mesh_keeps_its_precision_through_a_join():
    far = TRIANGLE + 5_400_000.001
    joined = Mesh.join([Mesh(TRIANGLE, "glass").scaled(2), Mesh(far, "wood")])
    assert joined.triangles.tolist() == [*(2 * TRIANGLE).tolist(), *far.tolist()]
    assert joined.materials.tolist() == [MATERIALS.id("glass"), MATERIALS.id("wood")]


def test_a_scene_follows_its_objects_without_copying_their_meshes():
    mesh = Mesh(TRIANGLE, "metal")
    scene = Scene([SceneObject("a", 4, mesh), SceneObject("b", 7, mesh)])
    revision = scene.revision
    scene.move("b", pose_from_rpy(10, 0, 1, yaw=np.pi / 2), velocity=(1, 0, 0))
    assert scene.triangles()[1] == pytest.approx(np.array([[10, 0, 1], [10, 1, 1], [8, 0, 1]]))
    assert scene.objects["b"].mesh is mesh
    assert scene.objects["b"].velocity.tolist() == [1, 0, 0]
    scene.remove("a")
    assert scene.revision == revision + 2
    assert (scene.object_ids().tolist(), scene.materials().tolist()) == ([7], [MATERIALS.id("metal")])
    scene.remove("b")
    assert scene.triangles().shape == (0, 3, 3)


@pytest.mark.parametrize(
    ("names", "material"),
    [
        (["CarWindows_02"], "glass"),
        (["car_paint_black"], "car_paint_black"),
        (["SUV_Wheels"], "rubber"),
        (["Material #946", "Box001", "brick wall"], "wall"),
        (["Gazebo/Wood", "wall"], "wood"),
        (["StreetLight"], "metal"),
        (["carpet", "design"], "default"),
        ([], "default"),
    ],
)
def test_names_choose_materials(names, material):
    assert MATERIALS.names[MATERIALS.match(*names)] == material


def test_no_word_selects_two_materials():
    words = [*MATERIALS.names, *(word for material in MATERIALS for word in material.words)]
    assert len(words) == len(set(words))
