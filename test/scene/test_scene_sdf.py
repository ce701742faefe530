import codecs

import numpy as np
import pytest
from PIL import Image

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.materials import MATERIALS
from lidar_sim_ros.scene.scene import Scene

BOX = "<box><size>1 2 3</size></box>"
QUARTER = "1.5707963267948966"
TWO_PARTS = "g a\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\ng b\nv 4 4 4\nv 6 4 4\nv 4 8 5\nf 4 5 6\n"


def link(shape=BOX, pose="", visual="", name="link"):
    return f"<link name='{name}'>{pose}<visual name='v'>{visual}<geometry>{shape}</geometry></visual></link>"


def model(body, name="m"):
    return f"<model name='{name}'>{body}</model>"


def include(uri, more=""):
    return f"<include><uri>{uri}</uri>{more}</include>"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def install(folder, body):
    write(folder / "model.sdf", f"<sdf version='1.9'>{model(body, folder.name)}</sdf>")
    return folder


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A package folder, deep enough that the search stays within this test's files."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in (
        "GZ_SIM_RESOURCE_PATH",
        "GAZEBO_MODEL_PATH",
        "IGN_GAZEBO_RESOURCE_PATH",
        "GZ_FUEL_CACHE_PATH",
    ):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "src" / "mon entrepôt"


@pytest.fixture
def world(root):
    return lambda body: Scene.load(write(root / "worlds/w.world", f"<sdf><world>{body}</world></sdf>"))


def assert_box(scene, centre, size):
    low, high = scene.triangles().min(axis=(0, 1)), scene.triangles().max(axis=(0, 1))
    assert (low + high) / 2 == pytest.approx(centre, abs=1e-5)
    assert high - low == pytest.approx(size, abs=1e-5)


@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ("<box/>", (1, 1, 1)),
        ("<sphere><radius>2</radius></sphere>", (4, 4, 4)),
        ("<ellipsoid><radii>1 2 3</radii></ellipsoid>", (2, 4, 6)),
        ("<cylinder><radius>1</radius><length>5</length></cylinder>", (2, 2, 5)),
        ("<cone><radius>1</radius><length>5</length></cone>", (2, 2, 5)),
        ("<capsule><radius>1</radius><length>5</length></capsule>", (2, 2, 7)),
        ("<plane><normal>0 1 0</normal><size>4 6</size></plane>", (4, 0, 6)),
    ],
)
def test_primitives(world, shape, size):
    assert_box(world(model(link(shape))), (0, 0, 0), size)


@pytest.mark.parametrize(
    "pose",
    [
        f"<pose frame=''>10 0 0 0 0 {QUARTER}</pose>",
        "<pose degrees='true'>10 0 0\n 0 0 90</pose>",
        "<pose rotation_format='quat_xyzw'>10 0 0 0 0 1 1</pose>",
    ],
)
def test_poses_compose_from_model_to_visual(world, pose):
    inner = link(pose="<pose>0 2 0 0 0 0</pose>", visual="<pose>0 0 3 0 0 0</pose>")
    scene = world(model(pose + model("<pose>1 0 0 0 0 0</pose>" + inner, "inner")))
    assert_box(scene, (8, 1, 3), (2, 1, 3))
    assert scene.objects["m"].pose[:3, 3].tolist() == [10, 0, 0]


def test_poses_can_be_relative_to_frames_joints_and_nested_links(world):
    body = (
        "<pose relative_to='site'/>"
        + model("<pose>1 0 0 0 0 0</pose><link name='tip'><pose>0 0 1 0 0 0</pose></link>", "arm")
        + f"<joint name='j'><child>arm::tip</child><pose>0 0 0 0 0 {QUARTER}</pose></joint>"
        + "<frame name='f' attached_to='j'><pose>2 0 0 0 0 0</pose></frame>"
        + link(pose="<pose>7 7 7 1 1 1</pose>", visual="<pose relative_to='f'>0 0 4 0 0 0</pose>")
    )
    scene = world(model(body) + "<frame name='site'><pose>100 0 0 0 0 0</pose></frame>")
    assert_box(scene, (101, 2, 5), (2, 1, 3))


def test_includes_override_name_and_pose_and_share_their_mesh(world, root):
    install(root / "models/crate", "<pose>0 0 5 0 0 0</pose>" + link(pose="<pose>1 0 0 0 0 0</pose>"))
    moved = "<name>Kiste ü</name><pose>512345.678 5412345.001 0 0 0 1</pose>"
    scene = world(include("model://crate") + include("model://crate", moved) + include("../models/crate"))
    assert {name: (item.id, *item.pose[:3, 3]) for name, item in scene.objects.items()} == {
        "crate": (0, 0, 0, 5),
        "Kiste ü": (1, 512345.678, 5412345.001, 0),
        "crate_1": (2, 0, 0, 5),
    }
    assert len({item.mesh for item in scene.objects.values()}) == 1
    assert set(scene.materials()) == {MATERIALS.id("wood")}


def test_placement_frames_and_merged_includes(world, root):
    install(root / "models/part", "<link name='foot'><pose>0 0 -2 0 0 0</pose></link>")
    placed = "<placement_frame>foot</placement_frame><pose>5 0 0 0 0 0</pose>"
    merged = f"<include merge='true'><uri>model://part</uri>{placed}</include>"
    assert_box(world(model(merged + link(pose="<pose relative_to='foot'/>"))), (5, 0, 0), (1, 2, 3))


def test_a_saved_state_wins(world):
    saved = "<pose>5 0 0 0 0 0</pose><scale>2 1 1</scale><link name='link'><pose>5 1 0 0 0 0</pose></link>"
    state = f"<state>{model(saved)}<deletions><name>old</name></deletions></state>"
    scene = world(model("<pose>9 9 9 0 0 0</pose>" + link()) + model(link(), "old") + state)
    assert_box(scene, (5, 1, 0), (2, 2, 3))


@pytest.mark.parametrize(
    ("options", "centre", "size"),
    [
        ("<scale>1 -1 2</scale>", (3, -4, 5), (6, 8, 10)),
        ("<submesh><name>b</name></submesh>", (5, 6, 4.5), (2, 4, 1)),
        ("<scale>2 2 2</scale><submesh><name>b</name><center>true</center></submesh>", (0, 0, 0), (4, 8, 2)),
    ],
)
def test_scales_and_submeshes(world, root, options, centre, size):
    write(root / "worlds/parts.obj", TWO_PARTS)
    assert_box(world(model(link(f"<mesh><uri>parts.obj</uri>{options}</mesh>"))), centre, size)


def test_mesh_uris(world, root, monkeypatch, tmp_path):
    path = write(tmp_path / "install/share/depot/my meshes/a.OBJ", TWO_PARTS)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    uris = [path, path.as_uri(), f"file://{path}", "package://depot/my meshes/a.OBJ"]
    scene = world("".join(model(link(f"<mesh><uri> {uri}\n</uri></mesh>")) for uri in uris))
    assert len(scene.triangles()) == 8


def test_the_search_order(world, root, tmp_path, monkeypatch):
    monkeypatch.setenv("GZ_SIM_RESOURCE_PATH", f"{tmp_path}/none:{tmp_path}/gz")
    monkeypatch.setenv("GAZEBO_MODEL_PATH", f"{tmp_path}/classic:")
    folders = [tmp_path / "home/.gazebo/models", tmp_path / "classic", tmp_path / "gz", root / "models"]
    with pytest.raises(InputError, match=r"w\.world: cannot find model://thing in ") as caught:
        world(include("model://thing"))
    assert all(str(folder) in str(caught.value) for folder in folders[:3])
    for x, folder in enumerate(folders):
        install(folder / "thing", link(pose=f"<pose>{x} 0 0 0 0 0</pose>"))
        assert_box(world(include("model://thing")), (x, 0, 0), (1, 2, 3))


@pytest.mark.parametrize(
    "uris",
    [
        ("model://sun", "model://ground_plane"),
        [f"https://fuel.gazebosim.org/1.0/OpenRobotics/models/{name}" for name in ("Sun", "Ground Plane")],
    ],
)
def test_the_sun_and_the_ground_need_no_installing(world, uris, caplog):
    assert_box(world("".join(map(include, uris))), (0, 0, 0), (100, 100, 0))
    assert not caplog.records


def test_fuel_models_come_from_the_cache(world, tmp_path):
    url = "https://fuel.gazebosim.org/1.0/Owner/models/Big%20Box"
    with pytest.raises(InputError, match="gz fuel download"):
        world(include(url))
    for version in (2, 10):
        folder = tmp_path / f"home/.gz/fuel/fuel.gazebosim.org/owner/models/big box/{version}"
        install(folder, link(pose=f"<pose>{version} 0 0 0 0 0</pose>"))
    assert_box(world(include(url)), (10, 0, 0), (1, 2, 3))
    assert_box(world(include(f"{url}/2")), (2, 0, 0), (1, 2, 3))


def test_the_config_chooses_the_newest_version(root):
    folder = install(root / "thing", link("<box/>"))
    write(folder / "new.sdf", f"<sdf>{model(link())}</sdf>")
    listing = "<sdf version='1.10'>new.sdf</sdf><sdf version='1.9'>model.sdf</sdf>"
    write(folder / "model.config", f"<model>{listing}</model>")
    assert_box(Scene.load(folder), (0, 0, 0), (1, 2, 3))


def test_xml_that_only_gazebo_accepts(tmp_path):
    body = model("<gz:x gz:y='é'/>" + link())
    text = f"\n<!-- a -- b -->\n<?xml version='1.0'?>\n<sdf>{body}</sdf>"
    (tmp_path / "a.SDF").write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    assert_box(Scene.load(tmp_path / "a.SDF"), (0, 0, 0), (1, 2, 3))


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_a_heightmap_has_its_top_row_to_the_north_and_its_peak_at_its_size(world, root, kind):
    folder = install(
        root / "models/hills",
        link("<heightmap><uri>model://hills/h.png</uri><size>40 20 6</size><pos>0 0 -1</pos></heightmap>"),
    )
    Image.fromarray(np.array([[0, 0, 200], [0, 100, 0], [50, 0, 0]], kind)).save(folder / "h.png")
    corners = {*map(tuple, world(include("model://hills")).triangles().reshape(-1, 3).tolist())}
    assert {c for c in corners if c[2] > -1} == {(20, 10, 5), (0, 0, 2), (-20, -10, 0.5)}
    assert len(corners) == 9


def test_what_is_left_out_is_named(world, root, caplog):
    write(root / "worlds/statue.fbx", "")
    write(root / "worlds/alps.dem", "")
    shapes = {
        "hill": "<heightmap><uri>alps.dem</uri></heightmap>",
        "logo": "<polyline/>",
        "art": "<mesh><uri>statue.fbx</uri></mesh>",
    }
    body = "".join(model(link(shape), name) for name, shape in shapes.items())
    body += "<actor name='walker'/><population name='crowd'/>" + model("<link name='l'/>", "ghost")
    assert list(world(body + model(link())).objects) == ["m"]
    for word in (*shapes, "alps.dem", "polyline", "statue.fbx", "walker", "crowd", "ghost"):
        assert word in caplog.text


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (model("<pose>1,5 0 0 0 0 0</pose>"), r"w\.world: <pose> must hold 6 numbers, not '1,5"),
        (model(link("<sphere><radius>nan</radius></sphere>")), r"w\.world: <radius> must hold a number"),
        (model(link("<box><size>1 -1 1</size></box>")), "negative size"),
        (model(link(pose="<pose relative_to='nowhere'/>")), "'nowhere'"),
        (model(link(pose="<pose relative_to='f'/>") + "<frame name='f' attached_to='link'/>"), "circle"),
        (model(link("<mesh><uri>gone.dae</uri></mesh>")), "cannot find gone.dae"),
        (model(link("<mesh><uri>p.obj</uri><submesh><name>c</name></submesh></mesh>")), "has 'a', 'b'"),
        (model(link("<polyline/>")), "none of its models"),
        (include("model://egg"), "cycle: .*egg.*hen.*egg"),
        ("<include/>", "<uri> is missing"),
        ("<model>", r"w\.world: not XML.*line 1"),
    ],
)
def test_a_bad_world_gets_one_line(world, root, body, cause):
    write(root / "worlds/p.obj", TWO_PARTS)
    install(root / "models/egg", include("model://hen"))
    install(root / "models/hen", include("model://egg"))
    with pytest.raises(InputError, match=cause) as caught:
        world(body)
    assert "\n" not in str(caught.value)


def test_a_folder_must_be_a_model(tmp_path):
    with pytest.raises(InputError, match="not a model folder"):
        Scene.load(tmp_path)


def test_a_script_name_outranks_the_model_name(world):
    script = "<material><script><name>Gazebo/Bricks</name></script></material>"
    scene = world(model(link(visual=script), "tree") + model(link(), "tree"))
    assert np.unique(scene.materials()).tolist() == [MATERIALS.id("brick"), MATERIALS.id("foliage")]
