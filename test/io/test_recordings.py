"""`augment` on recordings as people keep them: only the LiDAR's scans change, and nothing is lost."""

from pathlib import Path

import laspy
import numpy as np
import pytest
import yaml
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from support.bags import records

from lidar_sim_ros import Augmenter, Sensor, Weather
from lidar_sim_ros.io.recording.scans import read_bag

CLOUD = "sensor_msgs/msg/PointCloud2"
FOG = "--weather", "fog"
COUNT = 3000


def points(near=3, far=70):
    """x y z intensity."""
    rng = np.random.default_rng(0)
    angle, reach = rng.uniform(0, 6.28, COUNT), rng.uniform(near, far, COUNT)
    height = rng.uniform(-1.7, 1, COUNT)
    return np.c_[reach * np.cos(angle), reach * np.sin(angle), height, np.full(COUNT, 0.5)].astype("<f4")


def header(store, frame):
    kind, stamp = store.types["std_msgs/msg/Header"], store.types["builtin_interfaces/msg/Time"](9, 0)
    return kind(*[0] * ("seq" in kind.__dataclass_fields__), stamp, frame)


def cloud(store, frame, values, last="intensity"):
    fields = [
        store.types["sensor_msgs/msg/PointField"](name, 4 * k, 7, 1) for k, name in enumerate([*"xyz", last])
    ]
    data = values.view("u1").ravel()
    return store.types[CLOUD](header(store, frame), 1, COUNT, fields, False, 16, len(data), data, True)


def messages(path):
    with AnyReader([Path(path)], default_typestore=get_typestore(Stores.ROS2_JAZZY)) as bag:
        return {c.topic: bag.deserialize(raw, c.msgtype) for c, _, raw in bag.messages()}


def write_bag(kind, topics):
    """Returns the bag's path, and a name for its copy."""
    store = get_typestore(Stores.ROS1_NOETIC if kind == "bag" else Stores.ROS2_JAZZY)
    plugin = rosbag2.StoragePlugin.MCAP if kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
    writer = (
        rosbag1.Writer("in.bag") if kind == "bag" else rosbag2.Writer("in", version=8, storage_plugin=plugin)
    )
    with writer:
        if kind != "bag":
            writer.set_custom_data("vehicle", "truck7")
        for topic, arguments in topics.items():
            serialize = store.serialize_ros1 if kind == "bag" else store.serialize_cdr
            writer.write(
                writer.add_connection(topic, CLOUD, typestore=store),
                1,
                serialize(cloud(store, *arguments), CLOUD),
            )
    return {"folder": ("in", "out"), "bag": ("in.bag", "out.bag")}.get(kind, (f"in/in.{kind}", f"out.{kind}"))


@pytest.mark.parametrize("kind", ["folder", "db3", "mcap", "bag"])
def test_every_kind_of_bag_gets_fog_on_its_lidar_alone(kind, cli):
    others = {"/map": ("map", points(100, 400)), "/radar/points": ("radar", points(), "doppler")}
    source, target = write_bag(kind, {"/points": ("lidar", points())} | others)
    cli("augment", source, *FOG, "-o", target)
    after = messages(target)
    assert 0.5 * COUNT < after["/points"].width < 0.9 * COUNT
    assert [after[topic].data.tobytes() for topic in others] == [x[1].tobytes() for x in others.values()]
    (scan,) = read_bag(Path(source), "", 5)  # as training reads it
    np.testing.assert_array_equal(scan.xyz, points()[:, :3])
    if kind == "folder":
        metadata = yaml.safe_load(Path("out/metadata.yaml").read_text())
        assert metadata["rosbag2_bagfile_information"]["custom_data"] == {"vehicle": "truck7"}


def test_two_clouds_in_one_frame_need_a_choice(cli):
    write_bag("folder", {"/raw": ("lidar", points()), "/ground": ("lidar", points())})
    with pytest.raises(SystemExit, match="pass --topic"):
        cli("augment", "in", *FOG, "-o", "out")
    cli("augment", "in", *FOG, "-o", "out", "--topic", "raw")
    assert messages("out")["/raw"].width < messages("out")["/ground"].width == COUNT


def test_livoxs_own_messages_get_fog_and_keep_their_other_fields(cli):
    store, kind = get_typestore(Stores.ROS2_JAZZY), "livox_ros_driver2/msg/CustomMsg"
    point = "uint32 offset_time\nfloat32 x\nfloat32 y\nfloat32 z\nuint8 reflectivity\nuint8 tag\nuint8 line"
    whole = "std_msgs/Header header\nuint64 timebase\nuint32 point_num\nuint8 lidar_id\n"
    whole += "uint8[3] rsvd\nCustomPoint[] points"
    store.register(
        get_types_from_msg(point, "livox_ros_driver2/msg/CustomPoint") | get_types_from_msg(whole, kind)
    )
    rows = [
        store.types["livox_ros_driver2/msg/CustomPoint"](k, *row[:3], 50, 0, k % 4)
        for k, row in enumerate(points())
    ]
    message = store.types[kind](header(store, "livox_frame"), 77, COUNT, 1, np.zeros(3, "u1"), rows)
    with rosbag2.Writer("in", version=8) as writer:
        writer.write(
            writer.add_connection("/livox/lidar", kind, typestore=store),
            1,
            store.serialize_cdr(message, kind),
        )
    cli("augment", "in", *FOG, "-o", "out")
    after = messages("out")["/livox/lidar"]
    assert (after.timebase, after.point_num) == (77, len(after.points))
    assert 0.5 * COUNT < after.point_num < 0.9 * COUNT
    assert all(p.line == p.offset_time % 4 for p in after.points)
    assert np.mean([p.reflectivity for p in after.points]) < 30


def test_a_tree_keeps_its_other_files_and_linked_folders_and_labels_follow_their_points(cli):
    for folder in ("real", "seq/labels"):
        Path(folder).mkdir(parents=True)
    Path("seq/velodyne").symlink_to("../real")
    points().tofile("real/000000.bin")
    (np.arange(COUNT, dtype="<u4") << 16 | 40).tofile("seq/labels/000000.label")
    others = {"poses.txt": "1 0 0", "well.las": "~Version"}
    for name, text in others.items():
        Path("seq", name).write_text(text)
    cli("augment", "seq", *FOG, "-o", "out")
    after, labels = (
        np.fromfile("out/velodyne/000000.bin", "<f4").reshape(-1, 4),
        np.fromfile("out/labels/000000.label", "<u4"),
    )
    road = labels & 0xFFFF == 40
    assert 0.5 * COUNT < road.sum() <= len(labels) == len(after) < COUNT
    np.testing.assert_allclose(after[road, :3], points()[labels[road] >> 16, :3], atol=0.2)
    assert {name: Path("out", name).read_text() for name in others} == others


@pytest.mark.parametrize("columns", [5, 6])
def test_longer_rows_in_a_bin_stay_whole(columns, cli):
    extra = np.c_[np.arange(COUNT) % 32, np.full(COUNT, 7)][:, : columns - 4]
    np.c_[points(), extra].astype("<f4").tofile("a.bin")
    cli("augment", "a.bin", *FOG, "-o", "b.bin")
    after = np.fromfile("b.bin", "<f4").reshape(-1, columns)
    assert 0.5 * COUNT < len(after) < COUNT
    assert ({*after[:, 4]}, {*after[:, 5:].ravel()} - {7}) == ({*range(32)}, set())


def ply(values, last="intensity", element="", tail=""):
    properties = "".join(f"property float {name}\n" for name in [*"xyz", last])
    rows = "".join(" ".join(map(str, row)) + "\n" for row in values)
    Path("a.ply").write_text(
        f"ply\nformat ascii 1.0\nelement vertex {COUNT}\n{properties}{element}end_header\n{rows}{tail}"
    )


@pytest.mark.parametrize("name", ["intensity", "I", "Intensity", "scalar_intensity"])
def test_intensity_dims_under_any_usual_name_beside_a_camera_element(name, cli):
    ply(points(), name, "element camera 1\nproperty float view_px\n", "0\n")
    cli("augment", "a.ply", *FOG, "-o", "b.ply")
    *rows, camera = Path("b.ply").read_text().partition("end_header\n")[2].splitlines()
    assert (np.loadtxt(rows)[:, 3].mean(), float(camera)) == (pytest.approx(0.24, abs=0.02), 0)


def test_a_cloud_in_utm_is_refused(cli):
    ply(points() + np.array([512_000, 5_400_000, 0, 0]))
    with pytest.raises(SystemExit, match="sensor's own frame"):
        cli("augment", "a.ply", *FOG, "-o", "b.ply")


def test_trailing_spaces_in_a_pcd_change_nothing(cli):
    text = "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n"
    text += "WIDTH 2\nHEIGHT 1\nPOINTS 2\nDATA ascii\n"
    Path("a.pcd").write_text(f"{text}1 2 3\n4 5 6\n".replace("\n", " \n"))
    cli("augment", "a.pcd", "-o", "b.pcd")
    assert np.loadtxt(Path("b.pcd").read_text().splitlines()[-2:]).tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize("suffix", ["las", "laz"])
def test_las_keeps_each_points_other_dimensions(suffix, cli):
    las = laspy.create(point_format=6)
    las.x, las.y, las.z = points()[:, :3].T
    las.intensity, las.gps_time = np.full(COUNT, 30_000), np.arange(COUNT)
    las.write(f"a.{suffix}")
    cli("augment", f"a.{suffix}", *FOG, "--intensity-scale", 65535, "-o", f"b.{suffix}")
    after = laspy.read(f"b.{suffix}")
    surface = np.asarray(after.classification) != 7
    assert 0.5 * COUNT < surface.sum() < 0.9 * COUNT
    np.testing.assert_allclose(after.xyz[surface], las.xyz[after.gps_time[surface].astype(int)], atol=0.2)
    assert after.intensity.mean() < 20_000


def test_lost_points_take_the_clouds_own_mark_for_a_miss():
    values = points()
    values[::3, :3] = np.inf
    organised = records(cloud(get_typestore(Stores.ROS2_JAZZY), "lidar", values)).reshape(10, -1)
    after = Augmenter(Sensor.preset("vlp16"), Weather(visibility=30)).augment(organised)
    assert np.isinf(after["x"]).mean() > 0.5
    assert (np.isinf(after["x"]) | (np.abs(after["x"]) > 0)).all()


def test_labels_in_any_plain_format_follow_their_points_and_slams_maps_stay(cli):
    for folder in ("seq/points", "seq/labels", "seq/semantic_mask"):
        Path(folder).mkdir(parents=True)
    numbers = np.arange(COUNT)
    np.c_[points(), numbers].astype("<f4").tofile("seq/points/007.bin")
    np.savetxt("seq/labels/007.txt", numbers, "%d")
    np.save("seq/points/007_label.npy", numbers)
    np.savez("seq/labels/007.npz", label=numbers, pose=np.eye(4))
    numbers.tofile("seq/semantic_mask/007.bin")
    ply(points())
    maps = "cloudGlobal.ply", "scans.ply", "trajectory.ply"
    for name in maps:
        Path("seq", name).write_bytes(Path("a.ply").read_bytes())
    cli("augment", "seq", *FOG, "-o", "out")
    kept = np.fromfile("out/points/007.bin", "<f4").reshape(-1, 5)[:, 4]
    assert len(kept) < COUNT
    np.testing.assert_array_equal(np.loadtxt("out/labels/007.txt"), kept)
    np.testing.assert_array_equal(np.load("out/points/007_label.npy"), kept)
    np.testing.assert_array_equal(np.load("out/labels/007.npz")["label"], kept)
    np.testing.assert_array_equal(np.fromfile("out/semantic_mask/007.bin", int), kept)
    assert {Path("out", name).read_bytes() for name in maps} == {Path("a.ply").read_bytes()}


def test_an_earlier_runs_scans_are_not_mixed_in(cli):
    Path("in").mkdir()
    for name in ("0.bin", "1.bin"):
        points().tofile(f"in/{name}")
    cli("augment", "in", "--snow", 2, "-o", "out")
    Path("in/1.bin").unlink()
    with pytest.raises(SystemExit, match=r"1\.bin is from another run"):
        cli("augment", "in", *FOG, "-o", "out", "--overwrite")
