"""Bags through `lidar-sim augment`: only the LiDAR's scans change, and nothing is lost."""

import contextlib
import shutil
import sqlite3
import tarfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from support.clouds import COUNT, FOG_OPTION, metres, random_points

from lidar_sim_ros.io.messages.clouds import records_of
from lidar_sim_ros.io.recording.scans import read_bag

CLOUD = "sensor_msgs/msg/PointCloud2"


def header(store, frame):
    kind = store.types["std_msgs/msg/Header"]
    stamp = store.types["builtin_interfaces/msg/Time"](9, 0)
    return kind(0, stamp, frame) if "seq" in kind.__dataclass_fields__ else kind(stamp, frame)


def cloud(store, frame, values, last="intensity"):
    fields = [
        store.types["sensor_msgs/msg/PointField"](name, 4 * k, 7, 1) for k, name in enumerate([*"xyz", last])
    ]
    data = values.view("u1").ravel()
    return store.types[CLOUD](header(store, frame), 1, COUNT, fields, False, 16, len(data), data, True)


def messages(path):
    """The last message of each topic."""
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


def raw_messages(bag):
    """Each message's topic, type, connection details, time and bytes."""
    with Reader(bag) as reader:
        return [(c.topic, c.msgtype, c.ext, time, bytes(raw)) for c, time, raw in reader.messages()]


@pytest.mark.parametrize("kind", ["folder", "db3", "mcap", "bag"])
def test_every_kind_of_bag_gets_fog_on_its_lidar_alone(kind, cli):
    others = {
        "/map": ("map", random_points(100, 400)),
        "/radar/points": ("radar", random_points(), "doppler"),
    }
    source, target = write_bag(kind, {"/points": ("lidar", random_points())} | others)
    cli("augment", source, *FOG_OPTION, "-o", target)
    after = messages(target)
    assert 0.5 * COUNT < after["/points"].width < 0.9 * COUNT
    assert [after[topic].data.tobytes() for topic in others] == [x[1].tobytes() for x in others.values()]
    (scan,) = read_bag(Path(source), "", 5)  # as training reads it
    np.testing.assert_array_equal(scan.xyz, random_points()[:, :3])
    if kind == "folder":
        metadata = yaml.safe_load(Path("out/metadata.yaml").read_text())
        assert metadata["rosbag2_bagfile_information"]["custom_data"] == {"vehicle": "truck7"}


def test_two_clouds_in_one_frame_need_a_choice(cli):
    write_bag("folder", {"/raw": ("lidar", random_points()), "/ground": ("lidar", random_points())})
    with pytest.raises(SystemExit, match="pass --topic"):
        cli("augment", "in", *FOG_OPTION, "-o", "out")
    cli("augment", "in", *FOG_OPTION, "-o", "out", "--topic", "raw")
    assert messages("out")["/raw"].width < messages("out")["/ground"].width == COUNT


def test_livoxs_own_messages_get_fog_and_keep_their_other_fields(cli):
    store = get_typestore(Stores.ROS2_JAZZY)
    kind = "livox_ros_driver2/msg/CustomMsg"
    point = "uint32 offset_time\nfloat32 x\nfloat32 y\nfloat32 z\nuint8 reflectivity\nuint8 tag\nuint8 line"
    whole = "std_msgs/Header header\nuint64 timebase\nuint32 point_num\nuint8 lidar_id\n"
    whole += "uint8[3] rsvd\nCustomPoint[] points"
    store.register(
        get_types_from_msg(point, "livox_ros_driver2/msg/CustomPoint") | get_types_from_msg(whole, kind)
    )
    rows = [
        store.types["livox_ros_driver2/msg/CustomPoint"](k, *row[:3], 50, 0, k % 4)
        for k, row in enumerate(random_points())
    ]
    message = store.types[kind](header(store, "livox_frame"), 77, COUNT, 1, np.zeros(3, "u1"), rows)
    with rosbag2.Writer("in", version=8) as writer:
        writer.write(
            writer.add_connection("/livox/lidar", kind, typestore=store),
            1,
            store.serialize_cdr(message, kind),
        )
    cli("augment", "in", *FOG_OPTION, "-o", "out")
    after = messages("out")["/livox/lidar"]
    assert after.timebase == 77
    assert after.point_num == len(after.points)
    assert 0.5 * COUNT < after.point_num < 0.9 * COUNT
    assert all(p.line == p.offset_time % 4 for p in after.points)
    assert np.mean([p.reflectivity for p in after.points]) < 30


@pytest.mark.slow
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
    for before, after in zip(raw_messages("in3"), raw_messages("out3"), strict=True):
        assert before[:4] == after[:4]
        if before[0] == "/points":
            assert len(after[4]) < len(before[4])
        else:
            assert after[4] == before[4]
    cli("augment", "in3", "-o", "same")
    assert raw_messages("same") == raw_messages("in3")


def test_an_old_bag_keeps_topics_of_types_that_it_does_not_describe(cli, data):
    shutil.copytree(data / "sensor-files/bags/vlp32c_packets", "in", copy_function=shutil.copyfile)
    Path("in").chmod(0o755)
    cli("run", "--sensor", "4x64", "--frames", 1, "-o", "own")
    (cloud,) = (raw for topic, *_, raw in raw_messages("own") if topic == "/points")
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
    assert raw_messages("out") == raw_messages("in")
    assert len(raw_messages("out")) == 6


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
    assert after.header.stamp == before.header.stamp
    assert after.point_step == before.point_step
    assert after.data.tobytes() != before.data.tobytes()
    for folder in ("in", "out"):  # they are large
        shutil.rmtree(folder)


def test_an_ousters_ros1_mcap(cli, data):
    source = data / "sensor-files/bags/ouster_os1_ros1.mcap"
    store = get_typestore(Stores.ROS1_NOETIC)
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
