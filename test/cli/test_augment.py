"""Weather on other people's clouds, bags and files."""

import contextlib
import shutil
import sqlite3
import tarfile
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from pypcd4 import PointCloud
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore

from lidar_sim_ros import Augmenter, InputError, Raycaster, RayDrop, Scene, Sensor, Weather, pose_from_rpy
from lidar_sim_ros.io.clouds.reading import read_stored
from lidar_sim_ros.io.messages.clouds import records_of, rewritten

SENSOR, FOG = Sensor.preset("hdl64e"), Weather(visibility=40)
FILES = [
    "kitti/object_000008.bin",
    "nuscenes/n015-2018-07-24-11-22-45+0800__LIDAR_TOP__1532402927647951.pcd.bin",
    "pcd/ascii_helios16p.pcd",
    "pcd/binary_kitti.pcd",
    "pcd/binary_vlp16_mixed_fields.pcd",
    "pcd/binary_compressed.pcd",
    "weather/wads_snow_041570.bin",
]


@pytest.fixture(scope="module")
def ideal():
    """A clean organised cloud, with NaN for the sky, and intensities from 0 to 1."""
    scan = Raycaster(Scene.street(), Sensor.named("32x512")).cast(pose_from_rpy(z=1.73))
    cloud = np.zeros(scan.range.shape, [(name, "<f4") for name in ("x", "y", "z", "intensity")])
    for k, axis in enumerate("xyz"):
        cloud[axis] = np.where(np.isfinite(scan.range), scan.range, np.nan) * scan.directions[..., k]
    cloud["intensity"] = np.random.default_rng(0).integers(0, 150, cloud.shape) / 255
    return cloud


def metres(cloud):
    return np.linalg.norm([cloud[axis].astype(float) for axis in "xyz"], axis=0)


def augmented(cloud, weather=FOG, **options):
    return Augmenter(SENSOR, weather, **options).augment(cloud)


def recast(cloud, layout, **columns):
    out = np.zeros(cloud.shape, layout)
    for name in out.dtype.names:
        out[name] = columns[name] if name in columns else cloud[name]
    return out


def test_a_recorded_point_stays_put_goes_or_becomes_clutter_on_its_own_ray(ideal):
    out = augmented(ideal)
    same, lost = out["x"] == ideal["x"], np.isnan(out["x"])
    clutter = ~same & ~lost
    assert out.shape == ideal.shape
    assert min(same.mean(), (lost & ~np.isnan(ideal["x"])).mean(), clutter.mean()) > 0.01
    assert lost[np.isnan(ideal["x"])].all()
    assert (metres(out)[clutter] < 8).all()
    np.testing.assert_allclose(
        (out["y"] / metres(out))[clutter], (ideal["y"] / metres(ideal))[clutter], atol=1e-5
    )
    through = (
        out["intensity"][same].sum()
        / (ideal["intensity"] * np.exp(-2 * np.log(20) / 40 * metres(ideal)))[same].sum()
    )
    assert through == pytest.approx(1, abs=0.15)
    flat = augmented(ideal.ravel())
    np.testing.assert_array_equal(flat["x"][np.isfinite(flat["x"])], out["x"][~lost])


def test_the_intensity_scale_does_not_change_the_result(ideal):
    layout = [("x", "<f4"), ("y", "<f4"), ("z", "<f4")]
    unit = augmented(ideal)["x"]
    for cloud, options in (
        (recast(ideal, [*layout, ("intensity", "u1")], intensity=np.rint(ideal["intensity"] * 255)), {}),
        (recast(ideal, ideal.dtype, intensity=ideal["intensity"] * 255), {}),
        (recast(ideal, ideal.dtype, intensity=ideal["intensity"] * 4000), {"intensity_scale": 4000}),
        (
            recast(
                ideal,
                [*layout, ("intensity", "<f4"), ("reflectivity", "<f4")],
                intensity=9000,
                reflectivity=ideal["intensity"] * 100,
            ),
            {},
        ),
    ):
        assert np.isclose(augmented(cloud, **options)["x"], unit, equal_nan=True).mean() > 0.9995
    with pytest.raises(InputError, match="intensity_scale"):
        augmented(recast(ideal, ideal.dtype, intensity=ideal["intensity"] * 4000))


def test_a_stray_value_does_not_change_the_scale_and_a_changed_scale_is_refused(ideal):
    stray, stream = ideal.copy(), Augmenter(SENSOR, FOG)
    stray["intensity"][0, 0] = 7
    assert np.isclose(stream.augment(stray)["x"], augmented(ideal)["x"], equal_nan=True).mean() > 0.9995
    with pytest.raises(InputError, match="intensity_scale"):
        stream.augment(recast(ideal, ideal.dtype, intensity=ideal["intensity"] * 255))


def test_our_own_cloud_fades_as_if_simulated_in_fog_and_keeps_its_truth(cli):
    run = "run", "--pose", 0, 0, 1.7, 0, 0, 0, "--point-type", "truth"
    cli(*run, "-o", "clear.pcd")
    cli(*run, "--weather", "dense_fog", "-o", "simulated.pcd")
    cli("augment", "clear.pcd", "--weather", "dense_fog", "-o", "augmented.pcd")
    simulated, ours = (read_stored(Path(f"{name}.pcd")).records for name in ("simulated", "augmented"))
    assert ours.shape == simulated.shape
    assert (metres(ours) > 15).sum() == pytest.approx((metres(simulated) > 15).sum(), rel=0.05)
    assert (ours["loss"] == 4).sum() == pytest.approx((simulated["loss"] == 4).sum(), rel=0.25)
    assert ((ours["label"] == 130) == (np.abs(metres(ours) - ours["true_range"].clip(max=999)) > 0.5)).all()


def test_an_ideal_cloud_keeps_near_points_its_holes_stay_and_a_mask_applies(ideal, tmp_path):
    near = recast(ideal, ideal.dtype, **{axis: ideal[axis] / 20 for axis in "xyz"})
    assert (
        np.isnan(augmented(near, Weather(), source="ideal", ray_drop=False)["x"]).sum()
        == np.isnan(near["x"]).sum()
    )
    stream = Augmenter(SENSOR, Weather(), source="ideal")
    first, second = (np.isnan(stream.augment(ideal)["x"])[metres(ideal) < 30] for _ in range(2))
    assert 0.7 < second[first].mean() < 1
    np.savez(tmp_path / "mask.npz", shadow=np.tile([True, False], (64, 1)))
    masked = augmented(
        ideal.ravel(), Weather(), source="ideal", ray_drop=RayDrop.load(shadow=tmp_path / "mask.npz")
    )
    assert np.nanmax(masked["y"]) < 0


def test_points_of_zero_intensity_were_seen_and_survive_thin_haze(ideal):
    ideal = recast(ideal, ideal.dtype, intensity=np.where(np.arange(512) == 0, 1, 0))
    assert (
        np.isnan(augmented(ideal, Weather(visibility=20_000))["x"]).mean()
        < np.isnan(ideal["x"]).mean() + 0.01
    )


def test_only_an_ideal_cloud_gets_noise_and_ray_drop(ideal):
    assert augmented(ideal, Weather()).tobytes() == ideal.tobytes()
    bare = recast(ideal, [(axis, "<f8") for axis in "xyz"])
    noisy, dropped = (augmented(bare, Weather(), source="ideal", ray_drop=drop) for drop in (False, True))
    assert np.nanstd(metres(noisy) - metres(ideal)) == pytest.approx(0.012, abs=0.004)
    assert 0.01 < np.isnan(dropped["x"]).mean() - np.isnan(noisy["x"]).mean() < 0.15


def test_wet_ground_takes_the_far_road_from_a_recording(ideal):
    dim = recast(ideal, ideal.dtype, intensity=0.06)
    lost, road = np.isnan(augmented(dim, Weather(wetness=1))["x"]), np.abs(ideal["z"] + 1.73) < 0.02
    assert lost[road & (metres(ideal) > 25)].mean() > 0.8
    assert not lost[(metres(ideal) < 12) | (ideal["z"] > -1.2)].any()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("organised", [True, False])
def test_a_message_keeps_its_layout_padding_and_byte_order(ideal, order, organised):
    cloud, rng = ideal if organised else ideal.reshape(1, -1), np.random.default_rng(1)
    members = {
        "z": (0, 8, "f8"),
        "x": (9, 7, "f4"),
        "y": (13, 7, "f4"),
        "range": (20, 6, "u4"),
        "reflectivity": (24, 4, "u2"),
        "ring": (26, 2, "u1"),
    }
    layout = np.dtype(
        {
            "names": list(members),
            "offsets": [m[0] for m in members.values()],
            "formats": [order + m[2] for m in members.values()],
            "itemsize": 37,
        }
    )
    (height, width), step = cloud.shape, 37 * cloud.shape[1] + 5 * organised
    data = rng.integers(256, size=height * step, dtype="u1")
    points = np.ndarray(cloud.shape, layout, data, strides=(step, 37))
    for axis in "xyz":
        points[axis] = np.nan_to_num(cloud[axis])  # this driver writes zeros for a miss
    points["range"], points["reflectivity"] = np.rint(1000 * metres(points)), 100 * cloud["intensity"]
    fields = [SimpleNamespace(name=name, offset=m[0], datatype=m[1], count=1) for name, m in members.items()]
    fields.append(SimpleNamespace(name="normal", offset=28, datatype=3, count=3))
    message = SimpleNamespace(
        fields=fields,
        height=height,
        width=width,
        point_step=37,
        row_step=step,
        is_bigendian=order == ">",
        is_dense=True,
        data=data,
    )

    new_data, changes = rewritten(message, augmented(records_of(message)))
    new = SimpleNamespace(**vars(message) | changes | {"data": new_data})
    out = np.ndarray((new.height, new.width), layout, new_data, strides=(new.row_step, 37))
    np.testing.assert_allclose(out["range"], 1000 * metres(out), atol=1.5)
    assert out["reflectivity"].sum() < 0.6 * points["reflectivity"].sum()
    assert (metres(out) > 30).sum() < 0.1 * (metres(points) > 30).sum()
    tails = [
        np.ndarray((m.height, m.width), "V11", m.data, 26, (m.row_step, 37)).ravel().tolist()
        for m in (message, new)
    ]
    if organised:
        assert tails[0] == tails[1]
        np.testing.assert_array_equal(
            new_data.reshape(height, step)[:, -5:], data.reshape(height, step)[:, -5:]
        )
    else:
        assert set(tails[1]) < set(tails[0])
        assert len(new_data) == new.row_step == 37 * new.width


@pytest.mark.parametrize("size", [0, 12, 107])
def test_a_message_with_too_little_data_is_refused(size):
    fields = [SimpleNamespace(name=name, offset=4 * k, datatype=7, count=1) for k, name in enumerate("xyz")]
    sizes = {"height": 1, "width": 9, "point_step": 12, "row_step": 108}
    with pytest.raises(InputError, match="do not describe"):
        records_of(SimpleNamespace(fields=fields, is_bigendian=False, data=bytes(size), **sizes))


@pytest.mark.parametrize("source", ["recorded", "ideal"])
@pytest.mark.parametrize("points", [0, 1, 5])
def test_tiny_and_broken_clouds_pass(points, source):
    cloud = np.zeros(points, [(name, "<f4") for name in ("x", "y", "z", "intensity")])
    cloud["x"], cloud["intensity"] = [np.nan, np.inf, 0, 1e30, 3][:points], np.nan
    assert len(augmented(cloud, Weather(rain=5, visibility=500), source=source)) in (points, points - 1)


@pytest.mark.parametrize("name", FILES)
def test_real_files_are_unchanged_in_clear_air_and_fade_as_it_thickens(name, cli, data):
    source, far = data / "sensor-files" / name, []
    before = read_stored(source).records
    for visibility in ("inf", 20_000, 100, 30):
        cli("augment", source, "--visibility", visibility, "-o", target := f"{visibility}/{source.name}")
        after = read_stored(Path(target)).records
        assert (after.dtype, len(after)) == (before.dtype, len(before))
        far.append((metres(after) > 4).sum())
        if visibility == "inf":
            assert after.tobytes() == before.tobytes()
        if visibility == 20_000:
            assert (metres(after) > 0).sum() > 0.99 * (metres(before) > 0).sum()
    assert far == sorted(far, reverse=True)
    assert far[-1] < far[0]
    if source.suffix == ".pcd":
        assert PointCloud.from_path(target).metadata.data == PointCloud.from_path(source).metadata.data


def test_a_folder_of_our_own_files_and_a_text_ply(cli, tmp_path):
    for suffix in ("ply", "pcd"):
        cli("run", "--sensor", "vlp16", "-o", f"in/own/a.{suffix}")
    header = "ply\nformat ascii 1.0\nelement vertex 2\nproperty float x\nproperty float y\n"
    header += "property float z\nproperty uchar intensity\nend_header\n"
    (tmp_path / "in/b.ply").write_text(f"{header}1.5 0 0.25 200\n90 0 0 10\n")
    assert "3 clouds" in cli(
        "augment",
        "in",
        "--visibility",
        100,
        "--no-clutter",
        "--patchiness",
        0,
        "--visibility-spread",
        0,
        "-o",
        "out",
    )
    assert (tmp_path / "out/b.ply").read_text() == header.replace(
        "vertex 2", "vertex 1"
    ) + "1.5 0.0 0.25 183\n"
    sizes = [
        read_stored(Path(f"{folder}/own/a.{suffix}")).records.size
        for folder in ("in", "out")
        for suffix in ("ply", "pcd")
    ]
    assert max(sizes[2:]) < 0.95 * sizes[0]


def messages(bag):
    with Reader(bag) as reader:
        return [(c.topic, c.msgtype, c.ext, time, bytes(raw)) for c, time, raw in reader.messages()]


def test_a_bags_other_topics_are_copied_and_memory_stays_flat(cli):
    def peak(frames):
        cli("run", "--sensor", "vlp16", "--frames", frames, "-o", f"in{frames}")
        tracemalloc.start()
        cli("augment", f"in{frames}", "--weather", "dense_fog", "-o", f"out{frames}")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    _, short, long = map(peak, (1, 3, 60))
    assert long < 1.1 * short
    for before, after in zip(messages("in3"), messages("out3"), strict=True):
        assert before[:4] == after[:4]
        assert len(after[4]) < len(before[4]) if before[0] == "/points" else after[4] == before[4]
    cli("augment", "in3", "-o", "same")
    assert messages("same") == messages("in3")


def test_an_old_bag_keeps_topics_of_types_that_it_does_not_describe(cli, data):
    shutil.copytree(data / "sensor-files/bags/vlp32c_packets", "in", copy_function=shutil.copyfile)
    Path("in").chmod(0o755)
    cli("run", "--sensor", "4x64", "--frames", 1, "-o", "own")
    (cloud,) = (raw for topic, *_, raw in messages("own") if topic == "/points")
    with contextlib.closing(sqlite3.connect(next(Path("in").glob("*.db3")))) as database, database:
        database.execute("INSERT INTO topics VALUES (9, '/points', 'sensor_msgs/msg/PointCloud2', 'cdr', '')")
        database.execute("INSERT INTO messages SELECT 99, 9, MIN(timestamp) + 1, ? FROM messages", [cloud])
    metadata = yaml.safe_load(Path("in/metadata.yaml").read_text())
    topic = {
        "name": "/points",
        "type": "sensor_msgs/msg/PointCloud2",
        "serialization_format": "cdr",
        "offered_qos_profiles": "",
    }
    metadata["rosbag2_bagfile_information"]["topics_with_message_count"].append(
        {"topic_metadata": topic, "message_count": 1}
    )
    Path("in/metadata.yaml").write_text(yaml.safe_dump(metadata))
    cli("augment", "in", "-o", "out")
    assert messages("out") == messages("in")
    assert len(messages("out")) == 6


def test_a_real_rosbag2_in_mcap(cli, data):
    with tarfile.open(data / "sensor-files/bags/rosbag2_2023_08_05-16_08_51.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            Path("in").mkdir(exist_ok=True)
            Path("in", Path(member.name).name).write_bytes(archive.extractfile(member).read())
    assert "263 clouds" in cli("augment", "in", "--visibility", 2, "-o", "out")
    with AnyReader([Path("in")]) as old, AnyReader([Path("out")]) as new:
        assert {n: t.msgcount for n, t in old.topics.items()} == {
            n: t.msgcount for n, t in new.topics.items()
        }
        before, after = (
            next(
                bag.deserialize(raw, c.msgtype) for c, _, raw in bag.messages() if "PointCloud2" in c.msgtype
            )
            for bag in (old, new)
        )
    assert (after.header.stamp, after.point_step) == (before.header.stamp, before.point_step)
    assert after.data.tobytes() != before.data.tobytes()
    shutil.rmtree("in"), shutil.rmtree("out")


def test_an_ousters_ros1_mcap(cli, data):
    source, store = data / "sensor-files/bags/ouster_os1_ros1.mcap", get_typestore(Stores.ROS1_NOETIC)
    with pytest.raises(SystemExit, match="intensity_scale"):  # this old firmware's is not calibrated
        cli("augment", source, "--visibility", 15, "-o", "out.mcap")
    cli("augment", source, "--visibility", 5, "--intensity-scale", 3000, "-o", "out.mcap")
    with source.open("rb") as old, Path("out.mcap").open("rb") as new:
        pairs = list(zip(make_reader(old).iter_messages(), make_reader(new).iter_messages(), strict=True))
    clouds = [
        [store.deserialize_ros1(m.data, "sensor_msgs/msg/PointCloud2") for _, _, m in pair]
        for pair in pairs
        if "PointCloud2" in pair[0][0].name
    ]
    assert all(a[2].data == b[2].data for a, b in pairs if "PointCloud2" not in a[0].name)
    assert len(clouds) == 2
    before, after = map(records_of, clouds[0])
    assert after.shape == before.shape
    assert (after["range"] > 5000).sum() < 0.5 * (before["range"] > 5000).sum()
    np.testing.assert_array_equal(after["t"], before["t"])
    np.testing.assert_allclose(after["range"] / 1000, np.nan_to_num(metres(after)), atol=0.06)


def test_a_bag_of_packets_is_refused_with_the_way_to_convert_it(cli, data, tmp_path):
    with pytest.raises(SystemExit, match="velodyne_pointcloud"):
        cli("augment", data / "sensor-files/bags/vlp32c_packets", "--rain", 5, "-o", "out")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["none.bin", "-o", "b.bin"], "does not exist"),
        (["a.bin", "-o", "a.bin", "--overwrite"], "is the input"),
        (["a.bin", "-o", "b.pcd"], "keeps its format"),
        (["a.bin", "-o", "cut.bin"], "--overwrite"),
        (["cut.bin", "-o", "b.bin"], "cut.bin.*size"),
        (["bad.pcd", "-o", "b.pcd"], "bad.pcd"),
        ([".", "-o", "../elsewhere"], "bad.mcap"),
        (["a.bin", "-o", "b.bin", "--shadow", "model"], "no effect"),
        (["bad.mcap", "-o", "b.mcap"], "bad.mcap"),
    ],
)
def test_bad_input_gets_one_line(words, cause, cli, tmp_path):
    files = {
        "a.bin": bytes(32),
        "cut.bin": bytes(30),
        "bad.pcd": b"hello",
        "bad.mcap": b"hello, this is no bag at all",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(SystemExit, match=f"^error: .*{cause}[^\n]*$"):
        cli("augment", *words, "--rain", 1)
    assert not (tmp_path.parent / "elsewhere").exists()
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files
