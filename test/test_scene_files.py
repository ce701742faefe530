"""Mesh files, written here byte by byte so that no library is its own oracle."""

import base64
import codecs
import json
import struct

import numpy as np
import pytest

from lidar_sim_ros.errors import InputError
from lidar_sim_ros.scene.materials import MATERIALS
from lidar_sim_ros.scene.readers import obj as obj_reader
from lidar_sim_ros.scene.scene import Scene

CORNERS = np.array([(x, y, z) for x in (1, 2.0) for y in (3, 5) for z in (6, 9)])
QUADS = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
FACES = [face for a, b, c, d in QUADS for face in ([a, b, c], [a, c, d])]
MIXED = FACES[:4] + QUADS[2:]


def words(values):
    return " ".join(map(repr, np.ravel(values).tolist()))


def y_up(points):
    return points[:, [0, 2, 1]] * (1, 1, -1)


def obj(points=CORNERS, faces=MIXED):
    lines = [f"v {words(p)}" for p in points] + ["mtllib gone.mtl", "vt 0 0", "o Würfel 1"]
    return "\n".join(lines + ["f " + " ".join(f"{i + 1}/1" for i in face) for face in faces] + [""]).encode()


def stl_text(points=CORNERS):
    loops = ("".join(f"vertex {words(p)}\n" for p in points[face]) for face in FACES)
    facets = "".join(f"facet normal 0 0 0\nouter loop\n{loop}endloop\nendfacet\n" for loop in loops)
    return f"solid Würfel\n{facets}endsolid\n".encode()


def stl_binary():
    facets = b"".join(struct.pack("<12fH", 0, 0, 0, *CORNERS[face].flat, 0) for face in FACES)
    return b"solid, though binary".ljust(80) + struct.pack("<I", 12) + facets


def ply(points=CORNERS, faces=MIXED, order=""):
    form = {"": "ascii", "<": "binary_little_endian", ">": "binary_big_endian"}[order]
    header = (
        f"ply\nformat {form} 1.0\ncomment TextureFile göne.png\nelement vertex {len(points)}\n"
        + "".join(f"property double {axis}\n" for axis in "xyz")
        + f"element face {len(faces)}\nproperty list uchar int vertex_indices\n"
        + "property uchar red\nend_header\n"
    ).encode()
    rows = [("3d", p) for p in points] + [(f"B{len(f)}iB", [len(f), *f, 9]) for f in faces]
    packed = (struct.pack(order + code, *row) if order else f"{words(row)}\n".encode() for code, row in rows)
    return header + b"".join(packed)


BUFFER = y_up(CORNERS - (1, 3, 6)).astype("<f4").tobytes() + np.array(FACES, "<u2").tobytes()
EMBEDDED = "data:application/octet-stream;base64," + base64.b64encode(BUFFER).decode()


def gltf(points=CORNERS, uri=EMBEDDED, **more):
    header = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"translation": y_up(points)[0].tolist(), "children": [1]}, {"mesh": 0, "name": "Würfel"}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1, "material": 0}]}],
        "materials": [{"name": "Glass", "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
        "textures": [{"source": 0}],
        "images": [{"uri": "gone.png"}],
        "buffers": [{"byteLength": 168} | ({"uri": uri} if uri else {})],
        "bufferViews": [{"buffer": 0, "byteLength": 96}, {"buffer": 0, "byteOffset": 96, "byteLength": 72}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 8, "type": "VEC3"},
            {"bufferView": 1, "componentType": 5123, "count": 36, "type": "SCALAR"},
        ],
    }
    return json.dumps(header | more, indent=1, ensure_ascii=False).encode()


def glb():
    text = gltf(uri="")
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", 168, b"BIN") + BUFFER
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def dae(points=CORNERS, faces=MIXED, metre=1, up="Z_UP", transforms=""):
    return f"""<?xml version="1.0" encoding="utf-8"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit meter="{metre}"/><up_axis>{up}</up_axis></asset>
<library_materials><material id="m" name="Glass"><instance_effect url="#gone"/></material></library_materials>
<library_geometries><geometry id="g"><mesh><source id="p">
<float_array id="a" count="{points.size}">{words(points)}</float_array><technique_common>
<accessor source="#a" count="{len(points)}" stride="3"><param name="X"/><param name="Y"/><param name="Z"/>
</accessor></technique_common></source><vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
<polylist material="s" count="{len(faces)}"><input semantic="VERTEX" source="#v" offset="0"/>
<vcount>{words([len(face) for face in faces])}</vcount><p>{words(np.concatenate(faces))}</p></polylist>
</mesh></geometry></library_geometries>
<library_nodes><node id="n" name="Würfel"><instance_geometry url="#g"><bind_material><technique_common>
<instance_material symbol="s" target="#m"/></technique_common></bind_material></instance_geometry></node>
</library_nodes><library_visual_scenes><visual_scene id="s"><node>{transforms}<instance_node url="#n"/></node>
</visual_scene></library_visual_scenes><scene><instance_visual_scene url="#s"/></scene></COLLADA>""".encode()


TEXT = {"a.obj": obj, "a.stl": stl_text, "a.ply": ply, "a.gltf": gltf, "a.dae": dae}
BOXES = {name: write() for name, write in TEXT.items()} | {
    "binary.stl": stl_binary(),
    "little.ply": ply(order="<"),
    "big.ply": ply(faces=FACES, order=">"),
    "quads.ply": ply(faces=QUADS, order="<"),
    "a.glb": glb(),
    "centimetres_y.dae": dae(y_up(CORNERS) * 100, metre=0.01, up="Y_UP"),
    "x.dae": dae(CORNERS[:, [2, 0, 1]] * (1, -1, -1), up="X_UP"),
    "nodes.dae": dae(
        (CORNERS - (1, 0, 0))[:, [1, 0, 2]] * (0.5, -1, 1),
        transforms="<translate>1 0 0</translate><rotate>0 0 1 90</rotate><scale>2 1 1</scale>",
    ),
}


@pytest.fixture
def load(tmp_path):
    def write_and_load(name, content):
        (tmp_path / name).write_bytes(content)
        return Scene.load(tmp_path / name)

    return write_and_load


def assert_is_the_box(scene, corners=CORNERS):
    assert sorted(scene.triangles().round(5).tolist()) == sorted(corners[np.array(FACES)].round(5).tolist())


def material_names(scene):
    return [MATERIALS.names[index] for index in scene.materials()]


@pytest.mark.parametrize("name", BOXES)
def test_one_box_is_the_same_in_every_format(load, name, caplog):
    assert_is_the_box(load(name, BOXES[name]))
    assert [record for record in caplog.records if record.levelname != "DEBUG"] == []


@pytest.mark.parametrize("name", TEXT)
def test_a_file_saved_on_windows_is_the_same(load, name):
    content = codecs.BOM_UTF8 + BOXES[name].replace(b"\n", b"\r\n")
    assert_is_the_box(load(f"ma boîte {name.upper()}", content))


@pytest.mark.parametrize("name", TEXT)
def test_utm_coordinates_keep_their_millimetres(load, name):
    far = CORNERS + np.array([512_345.678, 5_412_345.001, 300.002])
    assert_is_the_box(load(name, TEXT[name](far)), far)


@pytest.mark.parametrize("name", ["a.obj", "a.ply", "a.dae"])
@pytest.mark.parametrize(
    ("outline", "area"),
    [
        ([(2, 0), (2, 1), (1, 1), (1, 2), (0, 2), (0, 0)], 3),
        ([(0, 0), (0, 3), (1, 3), (1, 1), (2, 1), (2, 3), (3, 3), (3, 0), (1.5, 0)], 7),
        ([(0, 0), (2, 1), (4, 0), (2, 3)], 4),
    ],
)
def test_a_concave_polygon_keeps_its_notch(load, name, outline, area):
    points = np.insert(np.array(outline, float), 1, 7, axis=1)
    a, b, c = load(name, TEXT[name](points, [list(range(len(points)))])).triangles().transpose(1, 0, 2)
    assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2 == pytest.approx(area)


@pytest.mark.parametrize("block", [1, 40, 1000])
def test_obj_statements_hold_across_blocks(load, monkeypatch, block):
    monkeypatch.setattr(obj_reader, "_BLOCK", block)
    text = (
        "# comment\ng tyre\nv 0 0 0 1 1 1\n  v\t1 0 0 # red\nv 0 1 0\nf -3 -2 \\\n -1\n"
        "v 0 0 5\nv 1 0 5\nv 0 1 5\nf -3//1 -2//1 -1//1\nusemtl Window\nf 1 2 6"
    )
    scene = load("a.obj", text.encode())
    assert scene.triangles()[..., 2].tolist() == [[0, 0, 0], [5, 5, 5], [0, 0, 5]]
    assert material_names(scene) == ["rubber", "rubber", "glass"]


@pytest.mark.parametrize(
    ("name", "material"),
    [("a.gltf", "glass"), ("a.dae", "glass"), ("a.obj", "asphalt"), ("a.ply", "asphalt")],
)
def test_a_material_name_outranks_the_file_name(load, name, material):
    assert set(material_names(load(f"road_{name}", BOXES[name]))) == {material}


def test_a_mirrored_node_still_faces_outward(load):
    scene = load("a.dae", dae(transforms="<scale>-1 1 1</scale>"))
    assert np.linalg.det(scene.triangles()).sum() / 6 == pytest.approx(6)


def test_a_gltf_buffer_can_be_a_file(load, tmp_path):
    with pytest.raises(InputError, match=r"a\.gltf: no such file.*my box\.bin"):
        load("a.gltf", gltf(uri="my%20box.bin"))
    (tmp_path / "my box.bin").write_bytes(BUFFER)
    assert_is_the_box(load("a.gltf", gltf(uri="my%20box.bin")))


def test_broken_triangles_are_counted_in_a_warning(load, caplog):
    assert len(load("a.obj", obj() + b"v nan 0 0\nf 1 2 9\n").triangles()) == 12
    assert "1 triangles" in caplog.text


BAD = [
    *((name, b"", "empty") for name in TEXT),
    *((name, content[:-20], "cut short") for name, content in BOXES.items() if name != "a.obj"),
    *((name, np.random.default_rng(0).bytes(500), "") for name in (*TEXT, "a.glb", "a.sdf")),
    ("a.obj", obj()[:-9], "fewer than three corners"),
    ("a.obj", obj().replace(b"2.0", b"2,0"), "2,0"),
    ("a.obj", obj(faces=[[0, 1, 8]]), "vertex that is not among"),
    ("a.obj", obj(faces=[]), "point cloud"),
    ("a.ply", ply(faces=[]), "point cloud"),
    ("a.ply", ply(faces=[[0, 1, -1]]), "vertex that is not among"),
    ("a.ply", ply().replace(b"double y", b"real y"), "'property real y'"),
    ("a.ply", stl_text(), "not a PLY"),
    ("a.dae", dae().replace(b'url="#g"', b'url="#h"'), "'#h'"),
    ("a.dae", dae(metre=0), "unit"),
    ("a.gltf", gltf(extensionsRequired=["KHR_draco_mesh_compression"]), "draco"),
    ("a.fbx", obj(), "use one of .obj"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD, ids=[f"{name}-{cause}" for name, _, cause in BAD])
def test_a_bad_file_gets_one_line(load, name, content, cause):
    with pytest.raises(InputError) as caught:
        load(name, content)
    (line,) = str(caught.value).splitlines()
    assert line.count(name) == 1
    assert cause in line.partition(name)[2]


@pytest.mark.parametrize("name", ["gone.obj", "gone.world", "gone"])
def test_a_missing_file_is_named(tmp_path, name):
    with pytest.raises(InputError, match=f"{name}: no such file"):
        Scene.load(tmp_path / name)
