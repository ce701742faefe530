"""Files as editors and spreadsheets save them give the clean file's result, or an error that says why not."""

import json
import re

import numpy as np
import pytest
from support.mesh_files import CORNERS, FACES, obj

from lidar_sim_ros import InputError, Raycaster, Scene, Sensor
from lidar_sim_ros.scene.loaders.trajectories import read_trajectory

SAVED = {
    "a byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n") + " \n",
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no last newline": str.rstrip,
    "exponents": lambda text: re.sub(r"\b0\.25", "25E-2", re.sub(r"1000(?!\.)", "1e3", text)),
}
UNITS = {"time,": "[s],[m],[m],[m]", "Chann": "-,deg,deg", "Time/": "(s),(deg),(deg)"}
SPREADSHEET = {
    "capitals": str.upper,
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "tabs and decimal commas": lambda text: text.replace(",", "\t").replace(".", ","),
    "spaces": lambda text: text.replace(",", "  "),
    "commas and spaces": lambda text: text.replace(",", ", "),
    "quotes": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "a title": lambda text: "Unit n° 7, 2 May,,\n,,\n" + text,
    "a title that is a date": lambda text: "2026-05-02,,\n" + text,
    "a separator line": lambda text: "sep=,\n" + text,
    "empty cells": lambda text: text.replace("\n", ",,\n") + ",,,,\n",
    "a row of units": lambda text: text.replace("\n", f"\n{UNITS[text[:5]]}\n", 1),
    "columns reversed": lambda text: "".join(",".join(x.split(",")[::-1]) + "\n" for x in text.splitlines()),
    "a column of notes": lambda text: text.replace("\n", ",checked\n"),
    "a comment": lambda text: "# by hand\n# " + text + "# the end\n",
}
TABLES = {
    "path.txt": "time,x,y,z,qx,qy,qz,qw\n0,1000,0,1,0,0,0,1\n"
    "0.25,1000.5,-0.25,1,0,0,0.6,0.8\n1,1002,1,1,0,0,0.8,0.6\n",
    "hesai.csv": "Channel,Elevation,Azimuth\n"
    + "".join(f"{k + 1},{15.25 - k},{k % 2 * 0.25}\n" for k in range(32)),
    "livox.csv": "Time/s,Azimuth/deg,Zenith/deg\n1,0.25,80\n2,-100.5,95\n1000,200,60.25\n",
}
OUSTER = {"lidar_mode": "512x10", "beam_altitude_angles": [0.25, -9], "beam_azimuth_angles": [3, -3]}
FILES = TABLES | {
    "scene.yaml": "objects:\n  - {file: box.obj, scale: 0.25}\n"
    "  - shape: box\n    scale: [1000, 1000, 0.25]\n",
    "sensor.yaml": "columns: 1000\nelevations_deg: [0.25, -20]\nmax_range: 1000\n",
    "ouster.json": json.dumps(OUSTER, indent=1),
    "materials.yaml": "materials:\n  default: {reflectance: 0.25}\n",
    "settings.yaml": "visibility: 1000\nrain: 0.25\nseed: 1000\n",
}


@pytest.fixture
def result(cli, tmp_path):
    """The scan that `lidar-sim run` gives with one of the files, in an awkward folder."""
    (folder := tmp_path / "Zoë's scans [1] 100%").mkdir()
    (folder / "box.obj").write_bytes(obj())
    (tmp_path / "room.yaml").write_text(
        "objects: [{shape: box, scale: [40, 30, 9], pose: [1001, 0, 0, 0, 0, 0]}]"
    )

    def run(name, content):
        (file := folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        options = {"--scene": "room.yaml", "--sensor": "4x64", "--ray-drop": "none"}
        kinds = {
            "path": "--trajectory",
            "scene": "--scene",
            "materials": "--materials",
            "settings": "--config",
        }
        options[kinds.get(file.stem, "--sensor")] = file
        cli(
            "run", *(word for pair in options.items() for word in pair), "-o", folder / "é.npz", "--overwrite"
        )
        with np.load(folder / "é.npz") as scan:
            assert np.isfinite(scan["range"]).any()
            return [scan[key].tobytes() for key in ("range", "intensity", "directions", "pose")]

    return run


@pytest.mark.parametrize("name", FILES)
@pytest.mark.slow
def test_however_it_is_saved(result, name):
    clean = result(name, FILES[name])
    ways = SAVED | (SPREADSHEET if name in TABLES else {})
    assert [way for way, change in ways.items() if result(name, change(FILES[name])) != clean] == []


@pytest.mark.parametrize("name", FILES)
def test_utf_16_gives_the_same_or_is_named(result, name):
    if name.endswith(".yaml"):
        assert result(name, FILES[name].encode("utf-16")) == result(name, FILES[name])
    else:
        with pytest.raises(SystemExit, match=f"{name} is not UTF-8"):
            result(name, FILES[name].encode("utf-16"))


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("scene.yaml", "scale: 0", "Scale: 0", "object 1: .*did you mean 'scale'"),
        ("scene.yaml", "objects", "object", "did you mean 'objects'"),
        ("scene.yaml", "  - shape", "objects:\n  - shape", "'objects' is given again on line 3"),
        ("scene.yaml", "shape: box", "shape: Box", "'box'"),
        ("scene.yaml", "  - {", "\t- {", "not valid YAML.* line 2"),
        ("sensor.yaml", "max_range", "max-range", "did you mean 'max_range'"),
        ("sensor.yaml", "columns: 1000", "columns: 10.5", "columns: .*integer"),
        ("materials.yaml", "reflectance", "reflectence", "'default'.*did you mean 'reflectance'"),
        ("settings.yaml", "rain", "RAIN", "did you mean 'rain'"),
        ("settings.yaml", "0.25", "0,25", "rain: .*number"),
        ("settings.yaml", "0.25", "2026-13-45", "not valid YAML"),
        ("hesai.csv", "\n3,13.25", "\n3,", "malformed"),
        ("path.txt", "0.25,1000.5,", "0.25,,", "malformed"),
        ("path.txt", "\n0,1000", "\nn/a,1000", "malformed"),
        ("path.txt", "\n0.25,", "\n#DIV/0!,", "malformed"),
        ("path.txt", "\n0,1000", "\n1.7e18,1000", "must rise"),
    ],
)
def test_a_mistake_is_named_with_its_file(result, name, old, new, message):
    with pytest.raises(SystemExit, match=f"{name}.*{message}"):
        result(name, FILES[name].replace(old, new))


def test_a_title_row_can_put_w_first(tmp_path):
    (tmp_path / "a.csv").write_text(
        "#timestamp [s],p_x,p_y,p_z,q_w [],q_x [],q_y [],q_z []\n0,0,0,0,1,0,0,0\n1,2,0,0,1,0,0,0"
    )
    assert read_trajectory(tmp_path / "a.csv")(0)[:3, :3] == pytest.approx(np.eye(3))


def test_a_calibration_sorted_by_another_column_keeps_its_channels(result):
    title, *rows = FILES["hesai.csv"].splitlines()
    assert result("hesai.csv", "\n".join([title, *rows[::-1]])) == result("hesai.csv", FILES["hesai.csv"])


def test_degenerate_broken_and_doubled_faces_in_utm_change_no_range(tmp_path):
    far = np.array([512_345.678, 5_412_345.678, 312.5])
    sensor = Sensor.grid(np.linspace(-60, 60, 9), 300)
    points = np.vstack([CORNERS, [np.nan, 0, 0], (CORNERS[0] + CORNERS[7]) / 2]) + far
    (tmp_path / "clean.obj").write_bytes(obj())
    (tmp_path / "dirty.obj").write_bytes(
        obj(points, [*FACES, *(f[::-1] for f in FACES), [0, 0, 1], [0, 9, 7], [0, 1, 8]])
    )
    ranges = []
    for name, offset in (("clean.obj", 0), ("dirty.obj", far)):
        pose = np.eye(4)
        pose[:3, 3] = np.add((1.4, 4.1, 7.2), offset)
        ranges.append(Raycaster(Scene.load(tmp_path / name), sensor).cast(pose).range)
    assert np.isfinite(ranges[0]).all()
    np.testing.assert_allclose(*ranges, atol=1e-3)


def test_a_missing_model_is_named_with_where_it_was_looked_for(tmp_path, monkeypatch):
    monkeypatch.setenv("GZ_SIM_RESOURCE_PATH", str(tmp_path / "my models"))
    (tmp_path / "a.world").write_text(
        "<sdf><world><include><uri>model://forklift</uri></include></world></sdf>"
    )
    with pytest.raises(InputError, match=r"a\.world: cannot find model://forklift in .*my models"):
        Scene.load(tmp_path / "a.world")
