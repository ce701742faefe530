"""The user's own robot, from its URDF."""

from pathlib import Path

import numpy as np
import pytest
from support.bags import read_bag, records, tf_pose, xyz
from support.robots import URDF

from lidar_sim_ros import InputError
from lidar_sim_ros.scene.body import FIRST_ID
from lidar_sim_ros.scene.loaders.robot.description import read_robot
from lidar_sim_ros.scene.materials import MATERIALS

WORDS = "run", "--sensor", "32x2048", "--ideal", "--point-type", "labelled", "--speed", 25, "-o", "b"


@pytest.mark.parametrize("source", ["rover.urdf", URDF], ids=["file", "text"])
def test_the_sensor_sees_out_of_its_housing_and_the_vehicle_occludes(source, cli):
    Path("rover.urdf").write_text(URDF, "utf-8-sig")
    cli(*WORDS, "--frames", 35, "--robot-description", source)
    topics = read_bag("b")
    np.testing.assert_allclose(tf_pose(topics, "lidar", [1])[0], [(0.4, 0, 1.05)], atol=1e-6)
    for cloud in topics["/points"][::17]:  # the last is in a tight corner
        points = records(cloud)[0]
        where, own = xyz(points), points["instance"] >= FIRST_ID
        behind = (where[:, 0] < 0) & (np.abs(where[:, 1]) < -0.19 * where[:, 0])
        assert own[behind].all()
        np.testing.assert_allclose(where[behind, 0], -1, atol=0.01)
        assert where[own & (where[:, 0] > -0.5), 1].min() == pytest.approx(0.8, abs=0.005)
        assert 0.85 < (~own).mean() < 0.95
    assert all(int(d.id) < FIRST_ID for d in topics["/ground_truth/boxes"][0].detections)


def test_a_mesh_comes_from_a_package(tmp_path, monkeypatch):
    (tmp_path / "share/rover/meshes").mkdir(parents=True)
    (tmp_path / "share/rover/meshes/a.obj").write_text("v 0 0 0\nv 100 0 0\nv 0 0 100\nf 1 2 3\n")
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    mesh = '<mesh filename="package://rover/meshes/a.obj" scale="0.01 0.01 0.02"/>'
    visual = f'<visual><origin xyz="1 0 0"/><geometry>{mesh}</geometry></visual>'
    shapes = read_robot(f'<robot><link name="a">{visual}</link></robot>').load_shapes(MATERIALS)
    np.testing.assert_allclose(shapes.visuals[0][1].triangles, [[(1, 0, 0), (2, 0, 0), (1, 0, 2)]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<robot><xacro:include/></robot>", "xacro"),
        ("<sdf/>", "one model, not 0"),
        ("<mujoco/>", "not an SDF or URDF"),
        ("<robot><link", "not XML"),
        ("<robot><link name='a'/><link name='b'/></robot>", "one tree, but not b"),
        (URDF.replace("0.4 0 1", "0.4 one"), "origin's xyz"),
        ("missing.urdf", "missing.urdf: no such file"),
    ],
)
def test_a_bad_urdf_gets_one_line(text, cause):
    with pytest.raises(InputError, match=cause):
        read_robot(text)
