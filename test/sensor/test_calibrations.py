"""Vendors' calibration files, against their own numbers and against ouster-sdk."""

import json

import numpy as np
import pytest
import yaml
from support.oracles import angles, room

from lidar_sim_ros import InputError, Raycaster, Scene, Sensor, Simulator
from lidar_sim_ros.io.clouds.point_types import OutputSettings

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
    lasers = sorted(yaml.safe_load(path.read_text())["lasers"], key=lambda x: -x["vert_correction"])
    sensor = Sensor.load(path)
    assert sensor.rays.shape == (len(lasers), columns)
    np.testing.assert_allclose(
        angles(sensor)[0][:, 5], [np.degrees(x["vert_correction"]) for x in lasers], atol=1e-4
    )
    np.testing.assert_allclose(
        sensor.rays.origin[::columns, 2], [x["vert_offset_correction"] for x in lasers], atol=1e-6
    )


@pytest.mark.parametrize("name", OUSTERS)
def test_ouster_beams_and_clouds_agree_with_the_sdk(name, data):
    sdk = pytest.importorskip("ouster.sdk.core")
    path = data / f"sensor-files/ouster/{name}.json"
    info = sdk.SensorInfo(path.read_text())
    sensor = Sensor.load(path)
    project = sdk.XYZLut(info)
    scan = Raycaster(ROOM, sensor).cast(np.eye(4))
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
    e = np.radians(15.25 - k)
    a = np.radians(0.18 * (column + 1.512 * k / 50) + k % 2 * 1.5)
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
        ("a.csv", "1,15\n2,13\n3,11", "counts the rows"),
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


def table_sensor(folder, titles, *columns, last=""):
    rows = "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))
    (folder / "unit.csv").write_text(f"{titles}\n{rows}{last}")
    return Sensor.load(folder / "unit.csv")


@pytest.mark.parametrize(
    ("known_by", "columns", "ranges", "latest_us"),
    [
        ((64, -52.121, 52.133, 8.736), 600, (0.1, 60), 134.14),  # PandarQT64
        ((128, -52.627, 52.627, 10.108), 900, (0.05, 50), 99.92),  # QT128
        ((32, 19.407, -20.72, 0.094), 2000, (0.5, 300), 43.32),  # XT32M
        ((16, 15, -15, 0), 2000, (0.05, 120), 45.36),  # XT16
        ((40, 14.794, -24.985, -1.042), 1800, (0.3, 200), 51.05),  # Pandar40P
        ((40, 14.985, -24.765, 0.186), 1800, (0.1, 230), 46.645),  # OT128 with 40 channels
        ((128, 15.139, -24.71, 0.157), 1800, (0.1, 230), 46.645),  # OT128
    ],
)
def test_a_hesai_gets_its_own_models_timing_and_range(known_by, columns, ranges, latest_us, tmp_path, caplog):
    """The ranges are those in Nebula's decoders, and the times those in Hesai's firetime files."""
    channels, first, last, azimuth = known_by
    table = range(1, channels + 1), np.linspace(first, last, channels), [azimuth] * channels
    sensor = table_sensor(tmp_path, "Laser id,Elevation,Azimuth", *table, last="ab12" * 16 + ",,\n")
    assert sensor.rays.shape == (channels, columns)
    assert (sensor.datasheet.min_range, sensor.datasheet.max_range) == ranges
    assert sensor.head.delay.max() == pytest.approx(latest_us * 1e-6)
    assert not caplog.text


def test_an_unknown_model_is_told_its_stand_in_unless_it_names_a_preset(tmp_path, caplog):
    (tmp_path / "own.yaml").write_text("calibration: unit.csv\npreset: xt32")
    table_sensor(tmp_path, "Channel,Elevation,Azimuth", range(32), np.linspace(40, -40, 32), [0] * 32)
    assert "200 m of a pandar64" in caplog.text
    caplog.clear()
    assert Sensor.load(tmp_path / "own.yaml").datasheet.max_range == 120
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("across", "up", "rays", "lines", "reach"),
    [(38.4, 38.4, 10_000, 1, 260), (70.4, 77.2, 24_000, 6, 450), (81.7, 25.1, 24_000, 6, 260)],
    ids=["Mid-40", "Avia", "Horizon"],
)
def test_a_livox_cone_gets_its_own_rate_and_range(across, up, rays, lines, reach, tmp_path):
    azimuth, height = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 500))
    sensor = table_sensor(
        tmp_path, "Time/s,Azimuth/deg,Zenith/deg", range(500), azimuth * across % 360, 90 + height * up
    )
    assert len(sensor.rays) == rays
    assert sensor.rays.ring.max() + 1 == lines
    assert sensor.datasheet.max_range == reach


def test_robosenses_angles_point_by_its_drivers_formula(tmp_path):
    up = np.linspace(15, -55, 32)
    right = np.tile([4, -4], 16)
    sensor = table_sensor(tmp_path, "", up, right)
    e = np.radians(up)[:, None]
    a = np.radians(0.2 * np.arange(1800) + right[:, None])
    expected = np.dstack(np.broadcast_arrays(np.cos(e) * np.cos(a), -np.cos(e) * np.sin(a), np.sin(e)))
    np.testing.assert_allclose(sensor.rays.direction.reshape(32, 1800, 3), expected, atol=1e-6)
    assert sensor.datasheet.max_range == 150
    assert table_sensor(tmp_path, "", range(-15, 16, 2)).rays.shape == (16, 1800)  # an RS-16 has one column


@pytest.mark.parametrize("file", ["32db", "64e_s2.1-sztaki"])
def test_a_db_xml_gives_the_beams_of_its_yaml(file, data, tmp_path):
    path = data / f"sensor-files/velodyne/{file}.yaml"
    lasers = yaml.safe_load(path.read_text())["lasers"]
    degrees = {"rotCorrection_": "rot_correction", "vertCorrection_": "vert_correction"}
    centimetres = {
        "distCorrection_": "dist_correction",
        "vertOffsetCorrection_": "vert_offset_correction",
        "horizOffsetCorrection_": "horiz_offset_correction",
    }
    items = [
        f"<item><px><id_>{laser['laser_id']}</id_>"
        + "".join(f"<{tag}>{np.degrees(laser[key])}</{tag}>" for tag, key in degrees.items())
        + "".join(f"<{tag}>{100 * laser[key]}</{tag}>" for tag, key in centimetres.items())
        + "</px></item>"
        for laser in lasers
    ] + [f"<item><px><id_>{k}</id_></px></item>" for k in range(len(lasers), 64)]
    (tmp_path / "db.xml").write_text(
        "<?xml version='1.0'?><!DOCTYPE boost_serialization><boost_serialization><DB><distLSB_>0.2</distLSB_>"
        f"<points_><count>64</count>{''.join(items)}</points_></DB></boost_serialization>"
    )
    ours = Sensor.load(tmp_path / "db.xml")
    theirs = Sensor.load(path)
    assert ours.datasheet == theirs.datasheet
    np.testing.assert_allclose(ours.head.range_offset, theirs.head.range_offset)
    for mine, other in zip(ours.rays.arrays, theirs.rays.arrays, strict=True):
        np.testing.assert_allclose(mine, other, atol=1e-6)


def test_old_ouster_firmware_gets_the_sdks_defaults_and_its_own_range(tmp_path):
    sdk = pytest.importorskip("ouster.sdk.core")
    content = {
        "lidar_mode": "1024x10",
        "prod_line": "OS-1-64",
        "prod_pn": "840-101855-02",
        "beam_altitude_angles": np.linspace(16.6, -16.6, 64).tolist(),
        "beam_azimuth_angles": [3.1, 0.9, -1.3, -3.4] * 16,
    }
    (tmp_path / "a.json").write_text(json.dumps(content))
    info = sdk.SensorInfo(json.dumps(content))
    sensor = Sensor.load(tmp_path / "a.json")
    ours = sensor.rays.origin + sensor.rays.direction * (5 - sensor.head.range_offset[0])
    np.testing.assert_allclose(
        ours, sdk.XYZLut(info)(np.full((64, 1024), 5000, np.uint32)).reshape(-1, 3), atol=1e-5
    )
    assert sensor.head.pixel_shift.tolist() == list(info.format.pixel_shift_by_row)
    assert sensor.datasheet.reach == (40, 120)


@pytest.mark.parametrize(("name", "content"), [("a.dat", b"\xee\xff\x01"), ("a.sdf", b"<sdf/>")])
def test_another_kind_of_file_is_told_which_are_read(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=r"not read as a sensor: use .*db\.xml"):
        Sensor.load(tmp_path / name)
