"""A robot's description gives its meshes, and the sensor's mount."""

import numpy as np
import pytest
import trimesh
from support.sdf_files import link, load_world, model

from lidar_sim_ros.scene.loaders.robot.description import read_robot
from lidar_sim_ros.scene.materials import MATERIALS


def test_gltf_stands_upright_in_a_urdf_as_in_rviz_and_lies_in_sdf_as_in_gazebo(tmp_path):
    mast = tmp_path / "mast.glb"
    trimesh.creation.box((0.1, 2, 0.1)).export(mast)
    visual = f"<visual><geometry><mesh filename='file://{mast}'/></geometry></visual>"
    shapes = read_robot(f"<robot><link name='l'>{visual}</link></robot>").load_shapes(MATERIALS)
    lying = load_world(tmp_path, model(link(f"<mesh><uri>{mast}</uri></mesh>")))
    assert np.ptp(shapes.visuals[0][1].bounds, axis=0) == pytest.approx([0.1, 0.1, 2])
    assert np.ptp(lying.triangles().reshape(-1, 3), axis=0) == pytest.approx([0.1, 2, 0.1])


def test_a_urdf_without_the_sensors_link_gives_its_lidars_pose_or_is_refused(cli, tmp_path):
    robot = (
        "<robot><link name='base_link'/><link name='laser'/><joint><parent link='base_link'/>"
        "<child link='laser'/><origin xyz='0 0 0.25'/></joint>{}</robot>"
    )
    lidar = "<gazebo reference='laser'><sensor type='ray'><pose>0 0 0.05 0 0 0</pose></sensor></gazebo>"
    command = "run", "--sensor", "2x8", "--ideal", "-o", "a.npz", "--overwrite", "--robot-description"
    cli(*command, robot.format(lidar))
    assert np.load("a.npz")["pose"][0, 2, 3] == pytest.approx(0.3)
    cli(*command, robot.format(""))  # the link's name tells
    assert np.load("a.npz")["pose"][0, 2, 3] == pytest.approx(0.25)
    with pytest.raises(SystemExit, match=r"no link 'lazer'.*one of laser"):
        cli(*command, robot.format(""), "--sensor-frame", "lazer")
    cli(*command, robot.format(""), "--height", 0.5)
    assert np.load("a.npz")["pose"][0, 2, 3] == pytest.approx(0.5)


def test_a_robot_drives_the_street_on_its_base_footprint(cli):
    chain = ("base_footprint", "base_link", 0.3), ("base_link", "lidar", 0.5)
    joints = "".join(
        f"<link name='{b}'/><joint><parent link='{a}'/><child link='{b}'/><origin xyz='0 0 {z}'/></joint>"
        for a, b, z in chain
    )
    robot = f"<robot><link name='base_footprint'/>{joints}</robot>"
    cli("run", "--sensor", "2x8", "--ideal", "-o", "a.npz", "--robot-description", robot)
    assert np.load("a.npz")["pose"][0, 2, 3] == pytest.approx(0.8)
