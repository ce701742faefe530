"""SDF worlds and models give the geometry that Gazebo shows for them."""

import codecs

import numpy as np
import pytest
from PIL import Image
from support.sdf_files import CUBE, at, include, link, load_world, model, write

from lidar_sim_ros import InputError, Label, Scene, Sensor, Simulator
from lidar_sim_ros.scene.materials import MATERIALS

QUARTER_TURN = "1.5707963267948966"
TWO_PARTS = "g a\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\ng b\nv 4 4 4\nv 6 4 4\nv 4 8 5\nf 4 5 6\n"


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
    return lambda body, **options: load_world(root / "worlds", body, **options)


def centre_of(scene):
    corners = scene.triangles().reshape(-1, 3)
    return ((corners.min(axis=0) + corners.max(axis=0)) / 2).tolist()


def assert_box(scene, centre, size):
    triangles = scene.triangles()
    low, high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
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
        f"<pose frame=''>10 0 0 0 0 {QUARTER_TURN}</pose>",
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
        + f"<joint name='j'><child>arm::tip</child><pose>0 0 0 0 0 {QUARTER_TURN}</pose></joint>"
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
    with pytest.raises(InputError, match="lidar-sim download"):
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
    write(root / "worlds/alps.ter", "")
    shapes = {
        "hill": "<heightmap><uri>alps.ter</uri></heightmap>",
        "logo": "<image/>",
        "art": "<mesh><uri>statue.fbx</uri></mesh>",
    }
    body = "".join(model(link(shape), name) for name, shape in shapes.items())
    body += "<actor name='walker'/>" + model(link().replace("visual", "collision"), "ghost")
    assert list(world(body + model(link())).objects) == ["m"]
    for word in (*shapes, "alps.ter", "image", "statue.fbx", "walker", "ghost"):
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
        (model(link("<empty/>")), "none of its models"),
        (model(link("<polyline/>")), "three points"),
        ("<population name='crowd'/>", "has no <model>"),
        ("<xacro:arg name='a'/>", "xacro: .*missing attribute"),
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
    (tmp_path / "store" / folder / "model.sdf").write_text(f"<sdf>{model(at(3, 0, 0) + link())}</sdf>")
    monkeypatch.setenv(variable, str(tmp_path / "store"))
    assert centre_of(world(include(uri))) == [3, 0, 0]


def test_xacro_in_an_included_file_is_refused_unless_it_wraps_nothing_visible(world, root):
    write(root / "worlds/a.sdf", f"<sdf>{model(link())}<xacro:unless><plugin/></xacro:unless></sdf>")
    write(root / "worlds/b.sdf", f"<sdf><xacro:if value='true'>{model(link())}</xacro:if></sdf>")
    assert len(world(include("a.sdf")).objects) == 1
    with pytest.raises(InputError, match="expand it with xacro"):
        world(include("b.sdf"))


def test_laser_retro_brightens_in_order_and_keeps_the_class(world):
    sensor = Sensor.from_rays([(1, 0, 0)])
    scans = []
    for value in (0, 100, 500, 2000):
        wall = model(at(5, 0, 0) + link(CUBE, visual=f"<laser_retro>{value}</laser_retro>"), "wall")
        scans.append(Simulator(world(wall), sensor, ray_drop=False).scan(np.eye(4)))
    assert (np.diff([scan.intensity.item() for scan in scans]) > 10).all()
    assert {scan.hits.label.item() for scan in scans} == {Label.BUILDING}


def test_a_visual_without_visibility_flags_is_not_seen(world):
    hidden = model(link(visual="<visibility_flags>0</visibility_flags>"), "hidden")
    shown = model(link(visual="<visibility_flags>4</visibility_flags>"), "shown")
    assert list(world(hidden + shown).objects) == ["shown"]


def test_a_model_state_moves_its_model(world):
    state = f"<state><model_state name='m'>{at(5, 0, 0)}</model_state></state>"
    assert centre_of(world(model(link()) + state)) == [5, 0, 0]


def test_all_missing_models_are_named_at_once_and_can_be_left_out(world):
    rack = model(link("<mesh><uri>model://shelf/a.dae</uri></mesh>"), "rack")
    body = include("model://one") + model(link()) + include("model://two") + rack
    with pytest.raises(InputError, match=r"model://one, model://two, model://shelf/a\.dae .* one,two,rack$"):
        world(body)
    assert list(world(body, left_out=["one", "two", "rack"]).objects) == ["m"]
    assert list(world(body, left_out=["one", "two", "rack", "one"]).objects) == ["m"]
    with pytest.raises(InputError, match="unknown object 'typo'"):
        world(model(link()), left_out=["typo"])


def test_a_missing_models_own_name_leaves_out_all_its_copies(world):
    uri = "https://fuel.gazebosim.org/1.0/No/models/Office Chair"
    chairs = include(uri, "<name>a</name>") + include(uri, "<name>b</name>")
    assert list(world(chairs + model(link()), left_out=["Office Chair"]).objects) == ["m"]
