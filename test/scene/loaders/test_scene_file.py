"""Scene YAML files."""

import tracemalloc

import numpy as np

from lidar_sim_ros import MotionPath, Scene
from lidar_sim_ros.scene.loaders import scene_file


def test_the_street_in_a_file_keeps_its_seed_traffic_and_route(tmp_path):
    (tmp_path / "a.yaml").write_text("objects: [{file: street, seed: 1}]")
    loaded = Scene.load(tmp_path / "a.yaml")
    street = Scene.street(1)
    assert list(loaded.objects) == list(street.objects)
    assert list(loaded.paths) == list(street.paths)
    np.testing.assert_array_equal(loaded.poses_at(3), street.poses_at(3))
    np.testing.assert_array_equal(loaded.route, street.route)


def test_an_empty_path_is_no_path(tmp_path):
    (tmp_path / "a.yaml").write_text("objects: [{shape: box, pose: [1, 2, 3, 0, 0, 0], path: {}}]")
    scene = Scene.load(tmp_path / "a.yaml")
    assert not scene.paths
    assert scene.objects["box"].pose[:3, 3].tolist() == [1, 2, 3]


def test_the_paths_of_many_objects_share_a_budget_of_memory(tmp_path, monkeypatch):
    """A fiftieth of 10,000 boxes, with a fiftieth of the budget, must fit a fiftieth of 300 MB."""
    monkeypatch.setattr(scene_file, "PATH_SAMPLES", scene_file.PATH_SAMPLES // 50)
    MotionPath.through([(0, 0, 0), (1, 0, 0)])  # imports scipy
    boxes = [{"shape": "box", "path": {"waypoints": [[0, k, 0], [20, k, 0]]}} for k in range(200)]
    (tmp_path / "a.yaml").write_text(f"objects: {boxes}")
    tracemalloc.start()
    scene = Scene.load(tmp_path / "a.yaml")
    scene.set_time(7)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6e6
    np.testing.assert_allclose(scene.transforms.pose[:, :3, 3], [(7, k, 0) for k in range(200)], atol=1e-6)
