"""Copies a bag message by message, changing the clouds of some topics."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from mcap.exceptions import McapError
from mcap.reader import make_reader
from mcap.writer import Writer as McapWriter
from rosbags.interfaces import MessageDefinitionFormat
from rosbags.rosbag2 import Reader, ReaderError, StoragePlugin, Writer
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.formats.bag import VERSION
from lidar_sim_ros.formats.cloud_messages import CLOUD_TYPE, records_of, rewritten
from lidar_sim_ros.formats.cloud_reader import cloud_topics
from lidar_sim_ros.formats.messages import STORE

Change = Callable[[str, Array], Array]  # from a topic and its cloud's records to new records
Track = Callable[[Iterable, int | None], Iterable]  # shows progress through so many messages


def copy_bag(source: Path, target: Path, topics: Collection[str], change: Change, track: Track) -> None:
    """A rosbag2 folder to another, or an MCAP file of ROS 1 or ROS 2 messages to another."""
    try:
        (_copy_folder if source.is_dir() else _copy_mcap)(source, target, topics, change, track)
    except (ReaderError, McapError, SerdeError, TypesysError) as error:
        raise InputError(f"cannot read the bag {source}: {str(error) or type(error).__name__}") from error


def _changed(message: Any, topic: str, change: Change) -> Any:
    try:
        data, members = rewritten(message, change(topic, records_of(message)))
    except InputError as error:
        raise InputError(f"{topic}: {error}") from None
    return replace(message, data=data, **members)


def _changed_cdr(raw: bytes, topic: str, change: Change) -> bytes:
    message = _changed(STORE.deserialize_cdr(raw, CLOUD_TYPE), topic, change)
    return bytes(STORE.serialize_cdr(message, CLOUD_TYPE, little_endian=bool(raw[1] & 1)))


def _copy_folder(source: Path, target: Path, topics: Collection[str], change: Change, track: Track) -> None:
    storage = StoragePlugin.MCAP if any(source.glob("*.mcap*")) else StoragePlugin.SQLITE3
    with Reader(source) as reader:
        chosen = cloud_topics(source, {c.topic: c.msgtype for c in reader.connections}, topics)
        with Writer(target, version=VERSION, storage_plugin=storage) as writer:
            copies = {c.id: _connect(writer, c) for c in reader.connections}
            for connection, time, raw in track(reader.messages(), reader.message_count):
                data = _changed_cdr(raw, connection.topic, change) if connection.topic in chosen else raw
                writer.write(copies[connection.id], time, data)


def _connect(writer: Writer, old: Any) -> Any:
    """A new bag needs each type's definition and hash, which bags from before Iron lack."""
    text = old.msgdef.data if old.digest or old.msgdef.format == MessageDefinitionFormat.MSG else ""
    if not text and old.msgtype in STORE.types:
        return writer.add_connection(old.topic, old.msgtype, typestore=STORE, **old.ext._asdict())
    digest = old.digest if text else ""
    if not digest:
        own = get_typestore(Stores.EMPTY)
        own.register(get_types_from_msg(text, old.msgtype))
        digest = own.hash_rihs01(old.msgtype)
    return writer.add_connection(old.topic, old.msgtype, msgdef=text, rihs01=digest, **old.ext._asdict())


def _copy_mcap(source: Path, target: Path, topics: Collection[str], change: Change, track: Track) -> None:
    with source.open("rb") as old, target.open("wb") as new:
        reader, writer = make_reader(old), McapWriter(new)
        if not (summary := reader.get_summary()):
            raise InputError(f"{source} has no index: mend it with `mcap recover`")
        kinds = {
            c.topic: getattr(summary.schemas.get(c.schema_id), "name", "") for c in summary.channels.values()
        }
        chosen = cloud_topics(
            source, {topic: kind.replace("s/P", "s/msg/P") for topic, kind in kinds.items()}, topics
        )
        writer.start(reader.get_header().profile)
        schemas = {
            key: writer.register_schema(s.name, s.encoding, s.data) for key, s in summary.schemas.items()
        }
        channels = {
            key: writer.register_channel(c.topic, c.message_encoding, schemas.get(c.schema_id, 0), c.metadata)
            for key, c in summary.channels.items()
        }
        total = summary.statistics.message_count if summary.statistics else None
        for _, channel, m in track(reader.iter_messages(), total):
            convert = _changed_ros1 if channel.message_encoding == "ros1" else _changed_cdr
            data = convert(m.data, channel.topic, change) if channel.topic in chosen else m.data
            writer.add_message(channels[channel.id], m.log_time, data, m.publish_time, m.sequence)
        for item in reader.iter_attachments():
            writer.add_attachment(item.create_time, item.log_time, item.name, item.media_type, item.data)
        for entry in reader.iter_metadata():
            writer.add_metadata(entry.name, entry.metadata)
        writer.finish()


def _changed_ros1(raw: bytes, topic: str, change: Change) -> bytes:
    store = _ros1_store()
    return bytes(
        store.serialize_ros1(_changed(store.deserialize_ros1(raw, CLOUD_TYPE), topic, change), CLOUD_TYPE)
    )


@cache
def _ros1_store() -> Any:
    return get_typestore(Stores.ROS1_NOETIC)
