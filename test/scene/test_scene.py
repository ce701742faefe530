"""Meshes and scenes, and the values that they refuse."""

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
