"""Worlds in other forms than plain SDF and meshes, and worlds in a plain clone."""

import base64
import json
import runpy
from pathlib import Path

import DracoPy
import mujoco
import numpy as np
import pytest
import rasterio
from PIL import Image
from support.mesh_files import CORNERS, FACES
from support.sdf_files import BOX, CUBE, at, include, link, load_world, model, write

from lidar_sim_ros import InputError, Label, Raycaster, Scene, Sensor, pose_from_rpy

URDF = """<robot name="site"><link name="l">
  <visual><origin xyz="2 0 0"/><geometry><box size="1 2 3"/></geometry></visual></link></robot>"""


def bounds(scene):
    corners = scene.triangles().reshape(-1, 3)
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def area(triangles):
    return (
        np.linalg.norm(
            np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]), axis=1
        ).sum()
        / 2
    )


def volume(triangles):
    """Right only if the surface is closed and faces outward."""
    return np.linalg.det(triangles).sum() / 6


def heights(scene, points, top=2000):
    """Of the highest surface at each x and y; -inf where there is none."""
    origins = np.c_[points, np.zeros(len(points))]
    sensor = Sensor.from_rays(np.tile((0, 0, -1), (len(points), 1)), origins=origins, max_range=5000)
    return top - Raycaster(scene, sensor).cast(pose_from_rpy(z=top)).range[0]


def test_xacro_is_expanded_under_any_suffix_and_takes_arguments(tmp_path):
    body = model(at("${$(arg x) + 1}", 0, 0) + link(CUBE))
    text = f"""<sdf xmlns:xacro="x"><xacro:arg name="x" default="2"/><world name="w"><gz:odd/>
      <xacro:if value="${{$(arg x) > 0}}">{body}</xacro:if>{model(link(CUBE), "always")}</world></sdf>"""
    for name in ("w.sdf", "w.sdf.xacro"):
        file = write(tmp_path / name, text)
        assert Scene.load(file).objects["m"].pose[0, 3] == 3
        assert Scene.load(file, arguments={"x": 5}).objects["m"].pose[0, 3] == 6
        assert list(Scene.load(file, arguments={"x": -1}).objects) == ["always"]
    with pytest.raises(InputError, match="holds no xacro"):
        Scene.load(write(tmp_path / "site.urdf", URDF), arguments={"x": 1})


def test_a_urdf_is_a_scene_or_an_include(tmp_path):
    np.testing.assert_allclose(
        bounds(Scene.load(write(tmp_path / "site.urdf", URDF))), [(1.5, -1, -1.5), (2.5, 1, 1.5)]
    )
    included = load_world(tmp_path, include("site.urdf", "<pose>0 0 1 0 0 1.57079633</pose>"))
    np.testing.assert_allclose(bounds(included), [(-1, 1.5, -0.5), (1, 2.5, 2.5)], atol=1e-6)


def test_polylines_are_extruded_with_their_holes_and_islands(tmp_path):
    def ring(*corners):
        return (
            f"<polyline>{''.join(f'<point>{x} {y}</point>' for x, y in corners)}<height>2</height></polyline>"
        )

    ell = ring((0, 0), (0, 9), (5, 9), (5, 5), (9, 5), (9, 0), (0, 0))
    hole = ring((1, 1), (4, 1), (4, 4), (1, 4))
    island = ring((2, 2), (3, 2), (3, 3), (2, 3))
    scene = load_world(tmp_path, model(link(hole + ell + island)))
    assert volume(scene.triangles()) == pytest.approx(2 * (65 - 9 + 1))
    assert list(heights(scene, [(0.5, 0.4), (1.5, 1.4), (2.5, 2.4), (7, 7)])) == pytest.approx(
        [2, -np.inf, 2, -np.inf], abs=1e-3
    )


def test_a_road_keeps_its_width_round_a_corner(tmp_path):
    points = "".join(f"<point>{point}</point>" for point in ("0 0 0", "10 0 0", "10 0 0", "10 10 0"))
    scene = load_world(tmp_path, f"<road name='lane'><width>2</width>{points}</road>")
    assert area(scene.triangles()) == pytest.approx(40)
    np.testing.assert_allclose(bounds(scene)[:, :2], [(0, -1), (11, 10)], atol=1e-6)
    assert set(scene.objects["lane"].classified()) == {Label.ROAD}


def population(folder, region, kind, more=""):
    body = f"{model(link(CUBE), 'can')}{at(10, 0, 0)}{region}<model_count>20</model_count>"
    scene = load_world(
        folder,
        f"<population name='p'>{body}<distribution><type>{kind}</type>{more}</distribution></population>",
    )
    assert next(iter(scene.objects)) == "can_clone_0"
    return scene.transforms.pose[:, :3, 3] - (10, 0, 0)


def test_populations_fill_their_regions(tmp_path):
    grid = population(tmp_path, "", "grid", "<rows>2</rows><cols>3</cols><step>1 4 0</step>")
    assert grid.tolist() == [[x, y, 0] for y in (-2, 2) for x in (-1, 0, 1)]
    box = "<box><size>4 2 0.2</size></box>"
    np.testing.assert_allclose(population(tmp_path, box, "linear-x")[:, 0], np.arange(-2, 2, 0.2), atol=1e-9)
    for kind in ("random", "uniform"):
        spread = population(tmp_path, box, kind)
        assert (len(spread), (np.abs(spread) <= (2, 1, 0.1)).all(), np.ptp(spread[:, 0]) > 2) == (
            20,
            True,
            True,
        )
        np.testing.assert_array_equal(spread, population(tmp_path, box, kind))
    disc = population(tmp_path, "<cylinder><radius>3</radius><length>0.1</length></cylinder>", "uniform")
    assert 2.5 < np.hypot(*disc[:, :2].T).max() <= 3
    with pytest.raises(InputError, match="the limit is"):
        population(tmp_path, "", "grid", "<rows>100000</rows><cols>100000</cols>")


def test_an_elevation_model_has_its_own_size_or_the_worlds(tmp_path):
    metres = np.array([[700, 700, 740], [700, 720, 700], [-32768, 700, 700]], "int16")
    grid = rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 3, 3, 1, "EPSG:32632", grid, "int16") as file:
        file.write(metres, 1)
    own = load_world(tmp_path, model(link("<heightmap><uri>a.tif</uri></heightmap>")))
    assert list(heights(own, [(0, 0), (9.999, 9.999), (-9.9, -9.9)])) == pytest.approx(
        [720, 740, 700], abs=0.3
    )
    scaled = "<heightmap><uri>a.tif</uri><size>8 6 4</size><pos>0 0 -700</pos></heightmap>"
    np.testing.assert_allclose(
        bounds(load_world(tmp_path, model(link(scaled)))), [(-4, -3, 0), (4, 3, 4)], atol=1e-4
    )


def test_a_collada_polygon_keeps_its_hole(tmp_path, caplog):
    corners = "0 0 0 4 0 0 4 0 4 0 0 4 1 0 1 1 0 2 2 0 2 2 0 1"
    accessor = "".join(f"<param name='{axis}' type='float'/>" for axis in "XYZ")
    text = f"""<COLLADA><library_geometries><geometry id="g"><mesh>
      <source id="s"><float_array id="a" count="24">{corners}</float_array>
        <technique_common><accessor source="#a" count="8" stride="3">{accessor}</accessor>
        </technique_common></source>
      <vertices id="v"><input semantic="POSITION" source="#s"/></vertices>
      <polygons count="1"><input semantic="NORMAL" source="#s" offset="0"/>
        <input semantic="VERTEX" source="#v" offset="1"/>
        <ph><p>0 0 0 1 0 2 0 3</p><h>0 4 0 5 0 6 0 7</h></ph></polygons>
      </mesh></geometry></library_geometries>
      <library_visual_scenes><visual_scene><node><instance_geometry url="#g"/></node>
      </visual_scene></library_visual_scenes></COLLADA>"""
    assert area(Scene.load(write(tmp_path / "wall.dae", text)).triangles()) == pytest.approx(15)
    assert not caplog.text


def gltf(folder, buffer, views, accessors, primitive, **node):
    content = {
        "buffers": [{"uri": "data:;base64," + base64.b64encode(buffer).decode()}],
        "bufferViews": [{"buffer": 0} | view for view in views],
        "accessors": accessors,
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1} | primitive]}],
        "nodes": [{"mesh": 0} | node],
        "extensionsRequired": [*primitive.get("extensions", ["KHR_mesh_quantization"])],
    }
    return Scene.load(write(folder / "a.gltf", json.dumps(content)))


def test_draco_and_quantised_gltf(tmp_path):
    upright = [(1, -9, 3), (2, -6, 5)]
    positions = {"componentType": 5126, "type": "VEC3", "count": 8}
    indices = {"componentType": 5123, "type": "SCALAR", "count": 36}
    packed = DracoPy.encode(CORNERS, np.array(FACES))
    draco = {"extensions": {"KHR_draco_mesh_compression": {"bufferView": 0, "attributes": {"POSITION": 0}}}}
    scene = gltf(tmp_path, packed, [{"byteLength": len(packed)}], [positions, indices], draco)
    np.testing.assert_allclose(bounds(scene), upright, atol=1e-3)
    assert volume(scene.triangles()) == pytest.approx(6, abs=0.01)

    buffer = np.c_[CORNERS * 3000, np.zeros(8)].astype("<i2").tobytes() + np.array(FACES, "<u2").tobytes()
    views = [{"byteStride": 8}, {"byteOffset": 64}]
    for normalized, scale in ((False, 1 / 3000), (True, 32767 / 3000)):
        short = positions | {"bufferView": 0, "componentType": 5122, "normalized": normalized}
        scene = gltf(tmp_path, buffer, views, [short, indices | {"bufferView": 1}], {}, scale=[scale] * 3)
        np.testing.assert_allclose(bounds(scene), upright, atol=1e-5)


@pytest.mark.parametrize(("negate", "picture"), [(0, "map.pgm"), (1, "map.png")])
def test_each_occupied_cell_of_a_nav2_map_is_a_wall(tmp_path, negate, picture):
    shades = np.random.default_rng(0).choice(np.array([0, 0, 205, 254], np.uint8), (20, 30))
    Image.fromarray(255 - shades if negate else shades).save(tmp_path / picture)
    keys = f"image: {picture}\nresolution: 0.5\norigin: [-3, 2, 0]\nnegate: {negate}\nfree_thresh: 0.2"
    scene = Scene.load(write(tmp_path / "map.yaml", keys))
    row, column = np.indices(shades.shape).reshape(2, -1)
    centres = np.c_[-3 + 0.5 * (column + 0.4), 12 - 0.5 * (row + 0.3)]
    np.testing.assert_allclose(heights(scene, centres, 5), 2 * (shades.ravel() == 0), atol=1e-4)
    assert "walls" in Scene.load(write(tmp_path / "both.yaml", "objects: [{file: map.yaml}]")).objects
    (tmp_path / picture).unlink()
    with pytest.raises(InputError, match=f"{picture}: no such file"):
        Scene.load(tmp_path / "map.yaml")


def test_mjcf_gives_the_ranges_that_mujoco_does(tmp_path):
    kinds = "sphere", "capsule", "ellipsoid", "cylinder", "box"
    bodies = "".join(
        f"<body name='{kind}' pos='3 {1.5 * k - 3} 0' euler='20 30 0'>"
        f"<geom type='{kind}' size='.4 .3 .5' pos='0 0 .1'/></body>"
        for k, kind in enumerate(kinds)
    )
    text = f"""<mujoco><asset><mesh name="m" vertex="0 0 0 2 0 0 0 1 0 0 0 2"/>
        <hfield name="h" nrow="3" ncol="3" size="1 2 1 .1" elevation="0 0 0 1 1 1 3 3 3"/></asset>
      <worldbody><geom name="floor" type="plane" size="0 0 1" pos="0 0 -1"/>
        <geom type="mesh" mesh="m" pos="-3 1 -1"/>
        <geom type="hfield" hfield="h" pos="-2 -3 -.8"/>
        <geom size="1" pos="0 2 0" group="3"/>{bodies}</worldbody></mujoco>"""
    scene = Scene.load(write(tmp_path / "a.xml", text))
    assert set(scene.objects) == {"floor", "geom_1", "geom_2", *kinds}
    sensor = Sensor.grid(np.linspace(-20, 10, 16), 256, max_range=30)
    ours = Raycaster(scene, sensor).cast(np.eye(4)).range.ravel()
    compiled = mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(compiled)
    mujoco.mj_forward(compiled, data)
    shown = np.array([1, 1, 1, 0, 0, 0], np.uint8)
    theirs = np.array(
        [
            mujoco.mj_ray(compiled, data, np.zeros(3), ray.astype(float), shown, True, -1, None)
            for ray in sensor.rays.direction
        ]
    )
    theirs[(theirs < 0) | (theirs > 30)] = np.inf
    assert np.isclose(ours, theirs, rtol=0, atol=0.01).mean() > 0.997


def test_the_mujoco_example_sees_its_box_fall(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples/mujoco_poses.py"))
    tops = [float(line.split()[-2]) for line in capsys.readouterr().out.splitlines()]
    assert (tops[0] > 1.5, tops[-1]) == (True, pytest.approx(0.5, abs=0.1))


def test_a_clones_models_and_media_are_found_but_never_guessed(tmp_path):
    clone = tmp_path / "clone"
    (clone / ".git").mkdir(parents=True)
    write(clone / "assets/deep/er/crate/model.sdf", f"<sdf>{model(link(BOX), 'crate')}</sdf>")
    write(clone / "sim/Media/models/panel.obj", "v 0 0 0\nv 9 0 0\nv 0 0 1\nf 1 2 3\n")
    write(tmp_path / "stranger/lamp/model.sdf", f"<sdf>{model(link(BOX))}</sdf>")
    worlds = clone / "sim/data/worlds"
    body = include("model://crate") + model(link("<mesh><uri>file://panel.obj</uri></mesh>"))
    np.testing.assert_allclose(bounds(load_world(worlds, body)), [(-0.5, -1, -1.5), (9, 1, 1.5)])
    with pytest.raises(InputError, match="cannot find model://lamp"):
        load_world(worlds, include("model://lamp"))
    write(clone / "other/crate/model.sdf", f"<sdf>{model(link(CUBE), 'crate')}</sdf>")
    with pytest.raises(InputError, match=r"crate could be .* or .*GZ_SIM_RESOURCE_PATH"):
        load_world(worlds, body)
