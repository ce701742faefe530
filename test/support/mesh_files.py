"""Mesh files, written byte by byte so that no library is its own oracle."""

import base64
import json
import struct

import numpy as np

# One box, as quads, as triangles and as some of each.
CORNERS = np.array([(x, y, z) for x in (1, 2.0) for y in (3, 5) for z in (6, 9)])
QUADS = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
FACES = [face for a, b, c, d in QUADS for face in ([a, b, c], [a, c, d])]
MIXED = FACES[:4] + QUADS[2:]


def words(values):
    return " ".join(map(repr, np.ravel(values).tolist()))


def y_up(points):
    """Points with z up, as a file with y up holds them."""
    return points[:, [0, 2, 1]] * (1, 1, -1)


def obj(points=CORNERS, faces=MIXED):
    lines = [f"v {words(point)}" for point in points]
    lines += ["mtllib gone.mtl", "vt 0 0", "o Würfel 1"]
    lines += ["f " + " ".join(f"{index + 1}/1" for index in face) for face in faces]
    return "".join(f"{line}\n" for line in lines).encode()


def stl_text(points=CORNERS):
    loops = ("".join(f"vertex {words(p)}\n" for p in points[face]) for face in FACES)
    facets = "".join(f"facet normal 0 0 0\nouter loop\n{loop}endloop\nendfacet\n" for loop in loops)
    return f"solid Würfel\n{facets}endsolid\n".encode()


def stl_binary():
    facets = b"".join(struct.pack("<12fH", 0, 0, 0, *CORNERS[face].flat, 0) for face in FACES)
    return b"solid, though binary".ljust(80) + struct.pack("<I", 12) + facets


def ply(points=CORNERS, faces=MIXED, order=""):
    """Text, or binary in the byte `order` "<" or ">"."""
    form = {"": "ascii", "<": "binary_little_endian", ">": "binary_big_endian"}[order]
    header = (
        f"ply\nformat {form} 1.0\ncomment TextureFile göne.png\nelement vertex {len(points)}\n"
        + "".join(f"property double {axis}\n" for axis in "xyz")
        + f"element face {len(faces)}\nproperty list uchar int vertex_indices\n"
        + "property uchar red\nend_header\n"
    ).encode()
    rows = [("3d", point) for point in points]
    rows += [(f"B{len(face)}iB", [len(face), *face, 9]) for face in faces]
    if order:
        return header + b"".join(struct.pack(order + code, *row) for code, row in rows)
    return header + "".join(f"{words(row)}\n" for _, row in rows).encode()


BUFFER = y_up(CORNERS - (1, 3, 6)).astype("<f4").tobytes() + np.array(FACES, "<u2").tobytes()
EMBEDDED = "data:application/octet-stream;base64," + base64.b64encode(BUFFER).decode()


def gltf(points=CORNERS, uri=EMBEDDED, **more):
    """The box with its first corner at the first of `points`. `more` replaces keys of the header."""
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


def dae(points=CORNERS, faces=MIXED, *, metre=1, up="Z_UP", transforms=""):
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


# The writer of each text format, and the box in every format, by file name.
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
