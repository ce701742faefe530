"""Where a sensor stands when no pose is given."""

import numpy as np
import pytest
from support.sdf_files import at, include, link, load_world, model

from lidar_sim_ros.scene.viewpoint import viewpoint


def default_position(tmp_path, body):
    """In a world with a ground plane. Its folder is deep enough that the search stays within `tmp_path`."""
    scene = load_world(tmp_path / "a/b/c/d", include("model://ground_plane") + model(body))
    return viewpoint(scene)[:3, 3]


def test_the_default_pose_is_above_a_plateau(tmp_path):
    picture = tmp_path / "hill.pgm"
    picture.write_bytes(b"P5 5 5 255 " + np.pad(np.full((3, 3), 255, "u1"), 1).tobytes())
    plateau = link(f"<heightmap><uri>{picture}</uri><size>200 200 10</size></heightmap>")
    assert default_position(tmp_path, plateau) == pytest.approx([0, 0, 11])


def test_the_default_pose_is_below_a_ceiling(tmp_path):
    ceiling = at(0, 0, 3) + link("<box><size>50 50 0.2</size></box>")
    assert default_position(tmp_path, ceiling) == pytest.approx([0, 0, 1])


def test_the_default_pose_is_beside_a_pillar_at_the_origin(tmp_path):
    x, y, z = default_position(tmp_path, at(0, 0, 1.5) + link("<box><size>1 1 3</size></box>"))
    assert (np.hypot(x, y), z) == (1.5, 1)
