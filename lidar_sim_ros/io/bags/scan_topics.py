"""Tells a LiDAR's scans from the other clouds that recordings hold: maps, radars and depth cameras."""

from __future__ import annotations

import logging
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.io.clouds import fields
from lidar_sim_ros.scene.naming import words_of

if TYPE_CHECKING:
    from lidar_sim_ros.io.bags.reading import Bag

_FIXED_FRAMES = {"map", "odom", "world", "earth", "utm", "enu", "camera_init", "odom_lidar", "odom_combined"}
_MAP_WORDS = {"map", "globalmap", "submap", "submaps", "costmap"}
_SLAM_WORDS = {"global", "merged", "trajectory", "transformations", "poses"}  # in files saved beside a map
_RADAR_FIELDS = "rcs", "doppler", "doppler_velocity", "range_rate"
_CAMERA_WORDS = {"camera", "depth", "optical", "stereo", "zed", "realsense"}
_LIDAR_WORDS = {"lidar", "laser", "velodyne", "vlp", "ouster", "os", "livox", "hesai", "pandar", "rslidar"}


def choose_topics(bag: Bag, wanted: Collection[str]) -> list[str]:
    """The `wanted` cloud topics; with none, the LiDARs' if they leave no doubt."""
    clouds = bag.cloud_topics
    if not clouds:
        raise InputError(
            f"{bag.path} has no PointCloud2 or Livox CustomMsg. If it holds raw packets, play it through the "
            "sensor's driver (for Velodyne, velodyne_pointcloud's transform node) and record the clouds"
        )
    by_name = {topic.lstrip("/"): topic for topic in clouds}
    for name in wanted:
        if name.lstrip("/") not in by_name:
            raise unknown("cloud topic", name, clouds)
    if wanted:
        return [by_name[name.lstrip("/")] for name in wanted]

    firsts = {topic: next(bag.clouds(topic)) for topic in clouds}
    others = {topic: _other_topic(topic, first.frame, first.records) for topic, first in firsts.items()}
    scans = [topic for topic in clouds if not others[topic]]
    if not scans and list(others.values()) == ["a camera's"]:  # nothing else can be meant
        return clouds
    # Ouster's driver has its second returns on `points2`. Other clouds in one frame are made from each other.
    sensors = [topic for topic in scans if not (topic.endswith("2") and topic[:-1] in scans)]
    are_apart = len({firsts[topic].frame for topic in sensors}) == len(sensors)
    are_lidars = all(_names_a_lidar(firsts[topic].frame, firsts[topic].records) for topic in sensors)
    if len(sensors) != 1 and not (sensors and are_apart and are_lidars):
        listed = ", ".join(
            f"{topic} ({others[topic] or 'in frame ' + firsts[topic].frame})" for topic in clouds
        )
        raise InputError(f"{bag.path}: pass --topic to say which clouds are a LiDAR's scans. It has {listed}")
    for topic in (topic for topic in clouds if others[topic]):
        logging.getLogger(__name__).info("%s is passed over as %s; --topic chooses it", topic, others[topic])
    return scans


def other_file(relative: Path, records: Array) -> str:
    """What a cloud file in a folder is, if it is no scan; else nothing. Its path counts from there."""
    if _is_radar(set(words_of(str(relative))), records):
        return "a radar's"
    is_numbered = sum(map(str.isdigit, relative.stem)) >= 3  # as one of many scans is
    is_map = (_MAP_WORDS | _SLAM_WORDS).intersection(words_of(relative.stem)) or relative.stem == "scans"
    return "a map" if is_map and not is_numbered else ""


def _other_topic(topic: str, frame: str, records: Array) -> str:
    words = set(words_of(f"{topic} {frame}"))
    if frame.rpartition("/")[2].lower() in _FIXED_FRAMES or _MAP_WORDS.intersection(words_of(frame)):
        return f"fixed in frame {frame}"
    if _is_radar(words, records):
        return "a radar's"
    return "a camera's" if words & _CAMERA_WORDS and not _names_a_lidar(frame, records) else ""


def _is_radar(words: set[str], records: Array) -> bool:
    """An FMCW LiDAR has a Doppler field too, but also beams."""
    has_fields = fields.find(records, _RADAR_FIELDS) and not fields.find(records, fields.RING)
    return bool(has_fields) or ("radar" in words and not words & _LIDAR_WORDS - {"velodyne"})


def _names_a_lidar(frame: str, records: Array) -> bool:
    words = set(words_of(frame))
    return bool(words & _LIDAR_WORDS) or (bool(fields.find(records, fields.RING)) and "base" not in words)
