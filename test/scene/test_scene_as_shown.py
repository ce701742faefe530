"""Files give the geometry that Gazebo or rviz shows for them."""

import base64
import json

import numpy as np
import pytest
import trimesh

from lidar_sim_ros import InputError, Scene, Sensor, Simulator
from lidar_sim_ros.scene.loaders.urdf import read_urdf
from lidar_sim_ros.scene.materials import MATERIALS
from lidar_sim_ros.scene.viewpoint import viewpoint

BOX = "<geometry><box><size>1 1 1</size></box></geometry>"
TRIANGLE = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]], "f4")
OFFSETS = np.array([[0, 0, 0], [5, 0, 0], [10, 0, 0]], "f4")


def model(name="m", inside=BOX, pose="0 0 0"):
    link = f"<link name='l'><visual name='v'>{inside}</visual></link>"
    return f"<model name='{name}'><pose>{pose} 0 0 0</pose>{link}</model>"


def include(uri):
    return f"<include><uri>{uri}</uri></include>"


def centre(scene):
    corners = scene.triangles().reshape(-1, 3)
    return ((corners.min(axis=0) + corners.max(axis=0)) / 2).tolist()


@pytest.fixture
def world(tmp_path):
    """Loads a world from a folder too deep for its neighbours to be searched."""
    (folder := tmp_path / "a/b/c/d").mkdir(parents=True)

    def load(body, **options):
        (folder / "w.sdf").write_text(f"<sdf version='1.12'><world name='w'>{body}</world></sdf>")
        return Scene.load(folder / "w.sdf", **options)

    return load


def test_laser_retro_brightens_in_order_and_keeps_the_class(world):
    sensor = Sensor.from_rays([(1, 0, 0)])
    scans = [
        Simulator(
            world(model("wall", f"<laser_retro>{v}</laser_retro>{BOX}", "5 0 0")), sensor, ray_drop=False
        ).scan(np.eye(4))
        for v in (0, 100, 500, 2000)
    ]
    assert (np.diff([scan.intensity.item() for scan in scans]) > 10).all()
    assert {scan.hits.label.item() for scan in scans} == {50}


def test_a_visual_without_visibility_flags_is_not_seen(world):
    hidden, shown = (
        model(f"m{flags}", f"<visibility_flags>{flags}</visibility_flags>{BOX}") for flags in (0, 4)
    )
    assert list(world(hidden + shown).objects) == ["m4"]


def test_a_model_state_places_its_model(world):
    state = "<state><model_state name='m'><pose>5 0 0 0 0 0</pose></model_state></state>"
    assert centre(world(model() + state)) == [5, 0, 0]


@pytest.mark.parametrize(
    ("variable", "folder", "uri"),
    [
        ("SDF_PATH", "crate", "model://crate"),
        ("GAZEBO_RESOURCE_PATH", "Media/models/crate", "file://crate"),
        (
            "GZ_FUEL_CACHE_PATH",
            "fuel.gazebosim.org/org/models/big%20crate/3",
            "https://fuel.gazebosim.org/1.0/Org/models/Big%20Crate",
        ),
        (
            "GZ_FUEL_CACHE_PATH",
            "fuel.gazebosim.org/org/models/big crate/3",
            "https://fuel.ignitionrobotics.org/Org/models/Big Crate",
        ),
    ],
)
def test_models_are_found_where_gazebo_finds_them(variable, folder, uri, world, tmp_path, monkeypatch):
    (tmp_path / "store" / folder).mkdir(parents=True)
    (tmp_path / "store" / folder / "model.sdf").write_text(f"<sdf>{model(pose='3 0 0')}</sdf>")
    monkeypatch.setenv(variable, str(tmp_path / "store"))
    assert centre(world(include(uri))) == [3, 0, 0]


def test_all_missing_models_are_named_at_once_and_can_be_left_out(world):
    mesh = "<geometry><mesh><uri>model://shelf/a.dae</uri></mesh></geometry>"
    body = include("model://one") + model() + include("model://two") + model("rack", mesh)
    with pytest.raises(InputError, match=r"model://one, model://two, model://shelf/a\.dae .* one,two,rack$"):
        world(body)
    assert list(world(body, left_out=["one", "two", "rack"]).objects) == ["m"]
    with pytest.raises(InputError, match="unknown object 'typo'"):
        world(model(), left_out=["typo"])


def test_xacro_is_refused_unless_it_wraps_nothing_visible(world):
    assert len(world(model() + "<xacro:arg name='a'/><xacro:unless><plugin/></xacro:unless>").objects) == 1
    with pytest.raises(InputError, match="expand it with xacro"):
        world(f"<xacro:if value='true'>{model()}</xacro:if>")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"<node ", b'<node sid="<STL_BINARY> R&D \xe9" '),
        (b"</visual_scene>", b"<node><matrix>" + b"nan " * 16 + b"</matrix></node></visual_scene>"),
        (b"0.5", b"0,5"),
    ],
)
def test_collada_that_gazebo_reads_gives_the_clean_files_triangles(old, new, tmp_path):
    clean = trimesh.exchange.dae.export_collada(trimesh.creation.box())
    assert old in clean
    (tmp_path / "clean.dae").write_bytes(clean)
    (tmp_path / "odd.dae").write_bytes(clean.replace(old, new))
    np.testing.assert_array_equal(
        *(Scene.load(tmp_path / name).triangles() for name in ("clean.dae", "odd.dae"))
    )


SPARSE = {
    "count": 1,
    "indices": {"bufferView": 2, "componentType": 5121},
    "values": {"bufferView": 1, "byteOffset": 24},
}
INSTANCES = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 1}}}


@pytest.mark.parametrize(
    ("node", "mesh", "accessor", "wanted"),
    [
        ({}, {}, {}, [TRIANGLE]),
        ({}, {"weights": [0.5]}, {}, [TRIANGLE + OFFSETS / 2]),
        ({"weights": [1]}, {"weights": [0.5]}, {}, [TRIANGLE + OFFSETS]),
        ({"extensions": INSTANCES, "scale": [2, 2, 2]}, {}, {}, 2 * (TRIANGLE + OFFSETS[:, None])),
        ({}, {}, {"sparse": SPARSE}, [[(0, 0, 0), (10, 0, 0), (0, 1, 0)]]),
    ],
    ids=["plain", "morph", "a node's morph", "instances", "sparse"],
)
def test_gltf_stands_as_a_viewer_first_shows_it(node, mesh, accessor, wanted, tmp_path):
    raw = base64.b64encode(TRIANGLE.tobytes() + OFFSETS.tobytes() + b"\1").decode()
    vectors = {"componentType": 5126, "count": 3, "type": "VEC3"}
    header = {
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0} | node],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "targets": [{"POSITION": 1}]}]} | mesh],
        "buffers": [{"uri": f"data:;base64,{raw}"}],
        "bufferViews": [{"buffer": 0, "byteOffset": offset} for offset in (0, 36, 72)],
        "accessors": [vectors | {"bufferView": 0} | accessor, vectors | {"bufferView": 1}],
    }
    (tmp_path / "a.gltf").write_text(json.dumps(header))
    np.testing.assert_allclose(Scene.load(tmp_path / "a.gltf").triangles(), np.array(wanted)[..., [0, 2, 1]])


def test_gltf_stands_upright_in_a_urdf_as_in_rviz_and_lies_in_sdf_as_in_gazebo(world, tmp_path):
    trimesh.creation.box((0.1, 2, 0.1)).export(mast := tmp_path / "mast.glb")
    visual = f"<visual><geometry><mesh filename='file://{mast}'/></geometry></visual>"
    robot = read_urdf(f"<robot><link name='l'>{visual}</link></robot>", MATERIALS)
    lying = world(model(inside=f"<geometry><mesh><uri>{mast}</uri></mesh></geometry>"))
    assert np.ptp(robot.parts[0][1].bounds, axis=0) == pytest.approx([0.1, 0.1, 2])
    assert np.ptp(lying.triangles().reshape(-1, 3), axis=0) == pytest.approx([0.1, 2, 0.1])


def test_a_urdf_without_the_sensors_link_gives_its_lidars_place_or_is_refused(cli, tmp_path):
    robot = (
        "<robot><link name='base_link'/><link name='laser'/><joint><parent link='base_link'/>"
        "<child link='laser'/><origin xyz='0 0 0.25'/></joint>{}</robot>"
    )
    lidar = "<gazebo reference='laser'><sensor type='ray'><pose>0 0 0.05 0 0 0</pose></sensor></gazebo>"
    command = "run", "--sensor", "2x8", "--ideal", "-o", "a.npz", "--overwrite", "--robot-description"
    cli(*command, robot.format(lidar))
    assert np.load("a.npz")["pose"][0, 2, 3] == pytest.approx(0.3)
    with pytest.raises(SystemExit, match=r"no link 'lidar'.*base_link, laser"):
        cli(*command, robot.format(""))
    cli(*command, robot.format(""), "--height", 0.5)
    assert np.load("a.npz")["pose"][0, 2, 3] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("above", "height"),
    [
        ("<heightmap><uri>{}</uri><size>200 200 10</size></heightmap>", 11),
        ("<box><size>50 50 0.2</size></box>", 1),
    ],
    ids=["a plateau", "a ceiling"],
)
def test_the_default_pose_is_above_the_ground_and_below_a_ceiling(above, height, world, tmp_path):
    (tmp_path / "hill.pgm").write_bytes(b"P5 5 5 255 " + np.pad(np.full((3, 3), 255, "u1"), 1).tobytes())
    geometry = f"<geometry>{above.format(tmp_path / 'hill.pgm')}</geometry>"
    scene = world(include("model://ground_plane") + model(inside=geometry, pose=f"0 0 {3 * (height == 1)}"))
    assert viewpoint(scene)[:3, 3] == pytest.approx([0, 0, height])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("map.yaml", "image: map.pgm\nresolution: 0.05", "Nav2 map"),
        ("a.sdf.xacro", "<sdf/>", "expand it with xacro"),
        ("a.urdf", "<robot/>", "robot_description"),
        ("a.xml", "<mujoco/>", "MJCF"),
    ],
)
def test_a_kind_of_scene_that_is_not_read_is_told_so(name, text, cause, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        Scene.load(tmp_path / name)


def test_the_default_pose_is_beside_a_pillar_at_the_origin(world):
    pillar = model(inside=BOX.replace("1 1 1", "1 1 3"), pose="0 0 1.5")
    x, y, z = viewpoint(world(include("model://ground_plane") + pillar))[:3, 3]
    assert (np.hypot(x, y), z) == (1.5, 1)


def test_a_missing_models_own_name_leaves_out_all_its_copies(world):
    chair = (
        "<include><name>{}</name><uri>https://fuel.gazebosim.org/1.0/No/models/Office Chair</uri></include>"
    )
    assert list(
        world(chair.format("a") + chair.format("b") + model(), left_out=["Office Chair"]).objects
    ) == ["m"]


def test_a_robot_drives_the_street_on_its_base_footprint(cli):
    chain = ("base_footprint", "base_link", 0.3), ("base_link", "lidar", 0.5)
    joints = "".join(
        f"<link name='{b}'/><joint><parent link='{a}'/><child link='{b}'/><origin xyz='0 0 {z}'/></joint>"
        for a, b, z in chain
    )
    robot = f"<robot><link name='base_footprint'/>{joints}</robot>"
    cli("run", "--sensor", "2x8", "--ideal", "-o", "a.npz", "--robot-description", robot)
    assert np.load("a.npz")["pose"][0, 2, 3] == pytest.approx(0.8)
