"""Vendors' calibration files, against their own numbers and against ouster-sdk."""

import json

import numpy as np
import pytest
import yaml
from oracles import room
from test_sensor import angles

from lidar_sim_ros import InputError, Raycaster, Scene, Sensor, Simulator
from lidar_sim_ros.formats.point_types import OutputSettings

OUSTERS = ["OS-1-32-G_v2.1.1_1024x10", "OS-1-128_767798045_1024x10_20230712_120049"]
HESAI = "Channel,Elevation,Azimuth\n" + "".join(f"{k + 1},{15.25 - k},{k % 2 * 1.5}\n" for k in range(32))
ROOM = Scene.from_triangles(room((20, 12, 6)))


def test_every_real_calibration_loads_and_scans(data):
    files = [
        f
        for kind in ("velodyne/*.yaml", "ouster/*.json", "hesai/*.csv")
        for f in data.glob(f"sensor-files/{kind}")
    ]
    assert len(files) == 10
    for file in files:
        assert np.isfinite(Simulator(ROOM, Sensor.load(file)).scan(np.eye(4)).range).mean() > 0.85, file


@pytest.mark.parametrize(
    ("file", "columns"),
    [("32db", 2170), ("VeloView-VLP-32C", 1808), ("64e_s2.1-sztaki", 2083), ("64e_s3-xiesc", 1736)],
)
def test_a_velodynes_file_chooses_its_model_and_gives_its_beams(file, columns, data):
    path = data / f"sensor-files/velodyne/{file}.yaml"
    lasers, sensor = (
        sorted(yaml.safe_load(path.read_text())["lasers"], key=lambda x: -x["vert_correction"]),
        Sensor.load(path),
    )
    assert sensor.rays.shape == (len(lasers), columns)
    np.testing.assert_allclose(
        angles(sensor)[0][:, 5], [np.degrees(x["vert_correction"]) for x in lasers], atol=1e-4
    )
    np.testing.assert_allclose(
        sensor.rays.origin[::columns, 2], [x["vert_offset_correction"] for x in lasers], atol=1e-6
    )


@pytest.mark.parametrize("name", OUSTERS)
def test_ouster_beams_and_clouds_agree_with_the_sdk(name, data):
    sdk, path = pytest.importorskip("ouster.sdk.core"), data / f"sensor-files/ouster/{name}.json"
    info, sensor = sdk.SensorInfo(path.read_text()), Sensor.load(path)
    project, scan = sdk.XYZLut(info), Raycaster(ROOM, sensor).cast(np.eye(4))
    near, far = (project(np.full(sensor.rays.shape, mm, np.uint32)) for mm in (1000, 101_000))
    np.testing.assert_allclose(scan.directions, (far - near) / 100, atol=1e-6)

    cloud = OutputSettings(point_type="ouster").pack(scan, sensor.head)
    theirs = sdk.destagger(
        info, project(sdk.destagger(info, np.ascontiguousarray(cloud["range"]), inverse=True))
    )
    ours = (
        np.dstack([cloud["x"], cloud["y"], cloud["z"], np.ones(cloud.shape)])
        @ info.lidar_to_sensor_transform.T
    )
    ours[..., 2] += info.lidar_to_sensor_transform[2, 3] * (1e-3 - 1)  # its translation is in millimetres
    np.testing.assert_allclose(ours[..., :3], theirs, atol=6e-4)


def test_an_ousters_window_becomes_the_field_of_view(data, tmp_path):
    content = json.loads((data / f"sensor-files/ouster/{OUSTERS[0]}.json").read_text())
    whole = Sensor.load(data / f"sensor-files/ouster/{OUSTERS[0]}.json").rays.direction.reshape(32, 1024, 3)
    content["data_format"]["column_window"] = [900, 99]
    (tmp_path / "w.JSON").write_text(json.dumps(content), "utf-8-sig")
    part = Sensor.load(tmp_path / "w.JSON").rays.direction.reshape(32, -1, 3)
    np.testing.assert_allclose(part, whole[:, np.r_[900:1024, :100]], atol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        HESAI,
        "\ufeffUnit 7\r\n\r\n" + HESAI.upper().replace("\n", "\r\n") + "\r\n",
        HESAI.replace(",", ";").replace(".", ","),
        HESAI.replace(",", "\t").replace("Channel", '"Laser id"'),
    ],
)
def test_a_hesai_file_however_saved_points_by_hesais_formula(text, tmp_path):
    (tmp_path / "é x.CSV").write_bytes(text.encode())
    sensor = Sensor.named(str(tmp_path / "é x.CSV"))
    k, column = np.ogrid[:32, :2000]
    e, a = np.radians(15.25 - k), np.radians(0.18 * (column + 1.512 * k / 50) + k % 2 * 1.5)
    expected = np.dstack(np.broadcast_arrays(np.cos(e) * np.sin(a), np.cos(e) * np.cos(a), np.sin(e)))
    np.testing.assert_allclose(sensor.rays.direction.reshape(32, 2000, 3), expected, atol=1e-6)


def test_a_livox_recording_runs_on_from_sweep_to_sweep(tmp_path):
    table = np.c_[np.arange(50_000), np.random.default_rng(0).uniform((0, 38), (360, 97), (50_000, 2))]
    np.savetxt(tmp_path / "p.csv", table, delimiter=",", header="Time/s,Azimuth/deg,Zenith/deg", comments="")
    (tmp_path / "s.yaml").write_text("calibration: p.csv\nmax_range: 7")
    sensor = Sensor.load(tmp_path / "s.yaml")
    a, z = np.radians(table[np.r_[40_000:50_000, :10_000], 1:]).T
    scan = Simulator(ROOM, sensor).scan(np.eye(4), frame=2)
    np.testing.assert_allclose(
        scan.directions[0], np.c_[np.sin(z) * np.cos(a), np.sin(z) * np.sin(a), np.cos(z)], atol=1e-6
    )
    assert 6.9 < scan.range[np.isfinite(scan.range)].max() <= 7


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", "{", "malformed"),
        ("a.json", "[1]", "malformed"),
        ("a.json", "{}", "lacks 'beam_altitude_angles'"),
        ("a.csv", "1,2,3", "azimuth column"),
        ("a.csv", "Channel,Elevation,Azimuth\n", "no rows of numbers"),
        ("a.csv", "Channel,Elevation,Azimuth\n1,x,0", "malformed"),
        ("a.csv", "Time,Azimuth,Zenith\n1,nan,0", "finite"),
        ("a.yaml", "lasers: [{laser_id: 0, vert_correction: 0, rot_correction: 0}]", "16, 32, 64 or 128"),
        ("a.yaml", "lasers: [{laser_id: 0}]\nnum_lasers: 16", "num_lasers"),
        ("a.yaml", "calibration: gone.json", "gone.json"),
        ("a.yaml", "preset: vlp17", "did you mean 'vlp16'"),
    ],
)
def test_a_bad_calibration_gets_one_line(name, text, cause, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        Sensor.load(tmp_path / name)
