"""Ground truth from names: parts decide before files, and no class is better than a wrong one."""

import numpy as np
import pytest
import trimesh

from lidar_sim_ros import Label, Raycaster, Scene, Sensor
from lidar_sim_ros.io.messages.marker_scene import MarkerScene, scene_markers

AROUND = Sensor.from_rays([(1, 0, 0), (0, 1, 0), (-1, 0, 0), (0, -1, 0)])


def four_parts(path, *names):
    """Write and load a mesh file that has a named box in front of each ray of AROUND."""
    scene = trimesh.Scene()
    for name, direction in zip(names, AROUND.rays.direction, strict=True):
        box = trimesh.creation.box().apply_translation(5 * direction)
        scene.add_geometry(box, geom_name=name, node_name=name)
    scene.export(path)
    return Scene.load(path)


def classes(scene):
    return [Label(label).name.lower() for label in Raycaster(scene, AROUND).cast(np.eye(4)).hits.label[0]]


@pytest.mark.parametrize("file", ["site.obj", "bus_station.obj", "post_office.obj", "bus.obj", "house.obj"])
def test_parts_decide_under_any_file_name_also_as_markers_and_in_a_scene_file(file, tmp_path):
    scene = four_parts(tmp_path / file, "road", "building", "car", "pedestrian")
    (tmp_path / "a.yaml").write_text(f"objects: [{{file: {file}, scale: 2}}]")
    sent = MarkerScene()
    for marker in scene_markers(scene, "map"):
        sent.apply(marker, 0)
    sent.place(lambda _: (np.eye(4), np.eye(4)), 0, 0.1)
    assert len(scene.objects) == len(sent.scene.objects) == 1
    assert classes(scene) == classes(sent.scene) == ["road", "building", "car", "person"]
    assert classes(Scene.load(tmp_path / "a.yaml")) == classes(scene)


def test_parts_decide_before_an_sdf_models_name(tmp_path):
    four_parts(tmp_path / "a.obj", "road", "building", "car", "pedestrian")
    visual = "<visual><geometry><mesh><uri>a.obj</uri></mesh></geometry></visual>"
    (tmp_path / "a.sdf").write_text(f"<sdf><model name='truck'><link>{visual}</link></model></sdf>")
    assert classes(Scene.load(tmp_path / "a.sdf")) == ["road", "building", "car", "person"]


@pytest.mark.parametrize(("file", "wanted"), [("robot", "other_object"), ("oak_tree", "trunk")])
def test_only_a_tree_has_a_trees_trunk(file, wanted, tmp_path):
    assert classes(four_parts(tmp_path / f"{file}.obj", "trunk", *"bcd"))[0] == wanted


def test_a_vehicles_own_parts_leave_it_whole(tmp_path):
    assert classes(four_parts(tmp_path / "truck.obj", "roof", "lamp", "trunk", "car_body")) == ["truck"] * 4


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("car_3", "car"),
        ("hatchback_blue", "car"),
        ("PersonStanding", "person"),
        ("school_bus", "bus"),
        ("lamp_post", "pole"),
        ("Lamp.001", "pole"),
        ("post_office", "building"),
        ("ground_plane", "other_ground"),
        ("oak_tree", "vegetation"),
        ("bus_station", "other_object"),
        ("desk_lamp", "other_object"),
        ("toy_truck", "other_object"),
        ("road_barrier", "other_object"),
        ("wall_clock", "other_object"),
        ("man_hole", "other_object"),
        ("car_wash", "other_object"),
    ],
)
def test_a_name_gives_the_class_of_its_head_noun(name, wanted, tmp_path):
    assert classes(four_parts(tmp_path / f"{name}.obj", *"abcd")) == [wanted] * 4
