"""Input past a limit is refused in one line, within a cap on CPU time and on memory."""

import json
import resource
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from support.mesh_files import BOXES, dae, gltf, ply

from lidar_sim_ros import InputError, Scene

SPHERE = "<link name='l'><visual><geometry><sphere/></geometry></visual></link>"
# YAML aliases that expand to 9 to the power of 12 numbers.
ALIASES = "a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1]\n"
ALIASES += "".join(f"a{k}: &a{k} [{', '.join([f'*a{k - 1}'] * 9)}]\n" for k in range(1, 12))
VAST = "[" + ", ".join(line.partition(": ")[2] for line in ALIASES.splitlines()) + "]"


def nested_includes(levels, last=SPHERE):
    """Files that each include the next ten times."""
    files = {}
    for level in range(levels):
        includes = f"<include><uri>{level + 1}.sdf</uri></include>" * 10
        files[f"{level}.sdf"] = f"<sdf><model>{includes}</model></sdf>"
    files[f"{levels}.sdf"] = f"<sdf><model>{last}</model></sdf>"
    return files


def nested_nodes():
    """Collada nodes that each hold ten instances of the next."""
    names = [*(f"n{level}" for level in range(10)), "n"]
    nodes = ""
    for outer, inner in pairwise(names):
        instances = f'<instance_node url="#{inner}"/>' * 10
        nodes += f'<node id="{outer}">{instances}</node>'
    text = dae().decode().replace('url="#n"/></node>', 'url="#n0"/></node>')
    return text.replace("</library_nodes>", nodes + "</library_nodes>")


def edited_gltf(change):
    header = json.loads(gltf())
    change(header)
    return json.dumps(header)


ENTITIES = "".join(f'<!ENTITY e{k + 1} "{f"&e{k};" * 10}">' for k in range(11))
SCALED = "".join(f"- {{shape: ellipsoid, scale: {1 + k / 1000}}}\n" for k in range(11_000))
# The option, its files and a part of the message. A number stands for an empty file of that size.
CASES = {
    "includes that multiply": ("--scene", nested_includes(10), "parts; the limit"),
    "included triangles": ("--scene", nested_includes(4, SPHERE * 2), "triangles; the limit"),
    "an include cycle": ("--scene", nested_includes(3, "<include><uri>1.sdf</uri></include>"), "cycle"),
    "endless nesting": (
        "--scene",
        {"a.sdf": "<sdf>" + "<model>" * 5000 + "</model>" * 5000 + "</sdf>"},
        "recursion",
    ),
    "XML entities": (
        "--scene",
        {"a.sdf": f'<!DOCTYPE sdf [<!ENTITY e0 "a">{ENTITIES}]><sdf>&e11;</sdf>'},
        "amplification",
    ),
    "Collada instances": ("--scene", {"a.dae": nested_nodes()}, "the limit"),
    "a glTF count": (
        "--scene",
        {"a.gltf": edited_gltf(lambda h: h["accessors"][0].update(count=2**31))},
        "the limit",
    ),
    "a glTF cycle": (
        "--scene",
        {"a.gltf": edited_gltf(lambda h: h["nodes"][1].update(children=[0]))},
        "contains itself",
    ),
    "a PLY count": (
        "--scene",
        {"a.ply": ply().decode().replace("element face 8", "element face 80000000")},
        "the limit",
    ),
    "an STL's size": ("--scene", {"a.stl": 3 * 10**9}, "the limit"),
    "scaled copies": ("--scene", {"a.yaml": "objects:\n" + SCALED}, "triangles; the limit"),
    "many streets": ("--scene", {"a.yaml": "objects:\n" + "- {file: street}\n" * 1000}, "parts; the limit"),
    "aliases in a scene": ("--scene", {"a.yaml": f"objects: [{{shape: box, name: {VAST}}}]"}, "name: input"),
    "aliases in a sensor": ("--sensor", {"a.yaml": f"columns: 9\nelevations_deg: {VAST}"}, "elevations_deg"),
    "aliases in lasers": (
        "--sensor",
        {"a.yaml": f"lasers: [{{laser_id: 0, rot_correction: 0, vert_correction: {VAST}}}]"},
        "16, 32, 64 or 128",
    ),
    "aliases in settings": ("--config", {"a.yaml": f"pose: {VAST}"}, "pose"),
    "deep brackets": ("--config", {"a.yaml": "pose: " + "[" * 200_000}, "not valid YAML"),
    "deep JSON": ("--sensor", {"a.json": "[" * 200_000}, "malformed"),
    "a YAML's size": ("--scene", {"a.yaml": 10**9}, "the limit"),
    "a table's size": ("--trajectory", {"a.txt": 10**10}, "the limit"),
    "columns": ("--sensor", {"a.yaml": "columns: 1e12\nelevations_deg: [0]"}, "the limit"),
    "an Ouster's columns": (
        "--sensor",
        {
            "a.json": json.dumps(
                {
                    "prod_line": "OS-1-1",
                    "lidar_mode": "9999999999x10",
                    "beam_altitude_angles": [1],
                    "beam_azimuth_angles": [0],
                }
            )
        },
        "the limit",
    ),
}


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_it_is_refused_quickly(case, tmp_path):
    option, files, message = CASES[case]
    for name, content in files.items():
        with (tmp_path / name).open("w") as file:
            if isinstance(content, int):
                file.truncate(content)
            else:
                file.write(content)
    Scene.street()  # compiles what loading needs
    command = [sys.executable, "-m", "lidar_sim_ros", "run", option, next(iter(files)), "-o", "out.pcd"]
    done = subprocess.run(command, cwd=tmp_path, preexec_fn=capped, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr[-2000:]
    assert message in done.stderr


@pytest.mark.parametrize("name", [name for name in BOXES if name != "a.obj"])
def test_a_file_cut_short_anywhere_is_refused(name, tmp_path):
    """An OBJ cannot tell: it has neither counts nor an end mark."""
    whole = BOXES[name].rstrip()
    accepted = []
    for size in np.linspace(0, len(whole) - 3, 60).astype(int):
        (tmp_path / name).write_bytes(whole[:size])
        try:
            accepted.append((size, Scene.load(tmp_path / name)))
        except InputError as error:
            assert name in str(error)  # noqa: PT017
    assert accepted == []
