"""Gazebo's <sensor> tags, with the plugins that name their topics and frames."""

from dataclasses import replace
from functools import partial
from xml.etree.ElementTree import Element

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.scene.loaders.meshes.xml_tree import child_numbers, text_of
from lidar_sim_ros.scene.robot_model import ImuTag, LidarTag
from lidar_sim_ros.sensor.datasheet import DARK_RANGE_FRACTION, MAX_BEAMS, MAX_RANGE, check_ray_count
from lidar_sim_ros.sensor.head import TURN
from lidar_sim_ros.sensor.sensor import Sensor

LIDAR_TYPES = "ray", "gpu_ray", "lidar", "gpu_lidar"
SHORTEST_REACH = 0.5  # metres: a ray sensor that sees no farther is a cliff or proximity switch
DEFAULT_RATE = 10.0  # Hz, where Gazebo would scan in every step
HOUSING_RADIUS = 0.1  # metres: nearer parts are the sensor's own, unless it measures that near
_FRAME_TAGS = (
    *("gz_frame_id", "ignition_frame_id", "frame_id"),
    *("plugin/frame_name", "plugin/frameName", "plugin/frame_id"),
)
_CLOUD_PLUGINS = "velodyne", "block_laser", "ray_sensor", "ouster", "livox"  # words in their files' names


def is_proximity_switch(tag: Element) -> bool:
    return _number(_beams(tag), "range/max", np.inf) < SHORTEST_REACH


def lidar_tag(tag: Element, link: str, pose: Array) -> LidarTag:
    """`pose` is the sensor's on its link."""
    name = tag.get("name") or link
    load = partial(_named_in_errors, tag, name)
    return LidarTag(name, link, pose, _frame(tag, link), load, _topic(tag), _gives_laser_scan(tag))


def imu_tag(tag: Element, link: str, pose: Array) -> ImuTag:
    """`pose` is the sensor's on its link. The noise of the x axes stands for all three."""
    gyro = _number(tag, "imu/angular_velocity/x/noise/stddev", 0)
    accelerometer = _number(tag, "imu/linear_acceleration/x/noise/stddev", 0)
    return ImuTag(link, pose, _frame(tag, link), gyro, accelerometer)


def plugin_files(element: Element) -> str:
    """The file names of a sensor's or a model's own plugins, with spaces between."""
    return " ".join(plugin.get("filename", "") for plugin in element.iterfind("plugin"))


def _number(parent: Element, path: str, default: float) -> float:
    return float(child_numbers(parent, path, (default,))[0])


def _first_text(tag: Element, *paths: str) -> str:
    return next(filter(None, (text_of(tag, path) for path in paths)), "")


def _frame(tag: Element, link: str) -> str:
    return _first_text(tag, *_FRAME_TAGS).lstrip("/") or link


def _beams(tag: Element) -> Element:
    return next(iter(tag.findall("lidar") + tag.findall("ray")), Element("lidar"))


def _topic(tag: Element) -> str:
    rules = [(rule.text or "").strip() for rule in tag.iterfind("plugin/ros/*")]
    remapped = next((rule.partition(":=")[2] for rule in rules if rule.startswith("~/out:=")), "")
    topic = remapped or _first_text(tag, "plugin/topicName", "plugin/topic_name", "plugin/topic", "topic")
    namespace = "" if topic.startswith("/") or not topic else text_of(tag, "plugin/ros/namespace")
    return "/".join(part for part in f"{namespace}/{topic}".split("/") if part not in ("", "~"))


def _gives_laser_scan(tag: Element) -> bool:
    if kind := text_of(tag, "plugin/output_type"):
        return kind.endswith("LaserScan")
    files = plugin_files(tag)
    is_planar = _number(_beams(tag), "scan/vertical/samples", 1) < 2
    return is_planar and not any(word in files for word in _CLOUD_PLUGINS)


def _angles(beams: Element, direction: str, samples: int) -> tuple[float, float, int]:
    """The first and the last angle in radians, and the number of rays from one to the other."""
    scan = f"scan/{direction}"
    count = _number(beams, f"{scan}/samples", samples) * (_number(beams, f"{scan}/resolution", 1) or 1)
    first = _number(beams, f"{scan}/min_angle", 0)
    last = _number(beams, f"{scan}/max_angle", 0)
    if abs(last - first) > 1.02 * TURN:
        raise InputError(f"its {direction} angles span more than a turn: they must be radians")
    return first, last, max(round(count), 1)


def _named_in_errors(tag: Element, name: str) -> Sensor:
    try:
        return _sensor(tag)
    except InputError as error:
        raise InputError(f"the robot's sensor {name!r}: {error}") from None


def _sensor(tag: Element) -> Sensor:
    beams = _beams(tag)
    if not (len(beams) and text_of(beams, "range/max")):
        raise InputError("its tag gives no <range><max>: add that, or name a `sensor`")
    first, last, columns = _angles(beams, "horizontal", 640)
    lowest, highest, rows = _angles(beams, "vertical", 1)
    check_ray_count(rows * columns)
    if rows > MAX_BEAMS:
        raise InputError(f"a sensor has 1 to {MAX_BEAMS} beams, not {rows}")
    # The Velodyne plugin has limits and noise of its own.
    farthest = min(_number(beams, "range/max", 0), _number(tag, "plugin/max_range", np.inf))
    nearest = max(_number(beams, "range/min", 0), _number(tag, "plugin/min_range", 0))
    added_noise = max(_number(tag, f"plugin/{name}", 0) for name in ("gaussian_noise", "gaussianNoise"))
    whole_turn = Sensor.grid(
        np.degrees(np.linspace(lowest, highest, rows) if rows > 1 else [(lowest + highest) / 2]).clip(
            -90, 90
        ),
        columns,
        max_range=farthest,
        min_range=nearest,
        housing_radius=min(max(nearest, 0.001), HOUSING_RADIUS),
        range_at_80=min(
            farthest / DARK_RANGE_FRACTION, MAX_RANGE
        ),  # so that dark surfaces show up to the end
        rate=_number(tag, "update_rate", 0) or DEFAULT_RATE,
        noise_floor=float(np.hypot(_number(beams, "noise/stddev", 0), added_noise)),
        noise_at_limit=0,
        range_errors=[_number(beams, "noise/mean", 0)],
        range_step=0.001,
        clockwise=False,
    )
    assert whole_turn.head
    step = (last - first) / (columns - 1) if columns > 1 else TURN / 360
    if not step:
        raise InputError("its <min_angle> and <max_angle> are equal, but it has several samples")
    start = first if columns > 1 else (first + last) / 2
    # Nav2's stock settings fail on a slow scanner whose scans are a whole sweep old when they come.
    head = replace(whole_turn.head, start=start, step=step, is_snapshot=_gives_laser_scan(tag))
    return replace(whole_turn, rays=head.rays(), head=head)
