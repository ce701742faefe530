"""The markers that viewers get."""

import numpy as np
import pytest
import trimesh
from support.oracles import wall
from support.robots import cart

ARM = """<link name="arm"><visual><geometry><box size="0.77 0.1 0.1"/></geometry></visual></link>
<joint name="shoulder" type="continuous"><parent link="base_link"/><child link="arm"/>
<origin xyz="0 0 0.6"/><axis xyz="0 0 1"/></joint>"""

from lidar_sim_ros import Mesh, Scene, SceneObject, Simulation
from lidar_sim_ros.core.frames import FrameSettings
from lidar_sim_ros.io.messages.marker_scene import scene_markers
from lidar_sim_ros.io.messages.markers import read_markers
from lidar_sim_ros.io.messages.views import MOST_TRIANGLES, robot_markers
from lidar_sim_ros.simulation.truth import ground_truth


def test_a_finely_modelled_robot_keeps_its_shape_with_fewer_triangles(tmp_path):
    trimesh.creation.icosphere(6, radius=0.3).export(tmp_path / "ball.stl")
    visual = '<visual><geometry><mesh filename="ball.stl"/></geometry></visual>'
    (tmp_path / "ball.urdf").write_text(f'<robot name="ball"><link name="base_link">{visual}</link></robot>')
    simulation = Simulation(Scene())
    simulation.add_robot("ball", tmp_path / "ball.urdf")
    vehicles = ground_truth(simulation, FrameSettings()).vehicles
    (marker,) = read_markers(robot_markers(vehicles, 0).raw)
    assert MOST_TRIANGLES / 4 < len(marker.points) / 3 <= MOST_TRIANGLES
    np.testing.assert_allclose(np.linalg.norm(marker.points, axis=1), 0.3, atol=0.02)


def test_a_stack_of_walls_hides_little_more_than_one_does():
    def light_through(count):
        walls = np.concatenate([wall(x, 9) for x in np.linspace(0, 0.1, count)])
        (marker,) = scene_markers(Scene([SceneObject("walls", 0, Mesh(walls))]), "map")
        return (1 - marker.colour[3]) ** count

    assert 0.6 < light_through(1) < 0.8
    assert 0.6 < light_through(30) < 0.8


def test_a_link_hangs_from_the_base_until_its_joint_has_a_position():
    simulation = Simulation(Scene())
    robot = simulation.add_robot("r", cart().replace("</robot>", f"{ARM}</robot>"))

    def arm():
        markers = read_markers(robot_markers(ground_truth(simulation, FrameSettings()).vehicles, 0).raw)
        (marker,) = (each for each in markers if np.isclose(np.ptp(each.points), 0.77))
        return marker.frame, marker.pose[:3]

    assert arm() == ("r/base_link", pytest.approx((0, 0, 0.6)))
    robot.set_joints({"shoulder": 1.0})
    assert arm() == ("r/arm", pytest.approx((0, 0, 0)))
