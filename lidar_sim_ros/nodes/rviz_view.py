"""The view that a launch opens rviz2 with. Like `launching`, it imports none of our dependencies."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import yaml

Display = dict[str, Any]
FARTHEST_CAMERA = 32.0  # metres
CAMERA_FRACTION = 0.7  # of a short-sighted sensor's range


class ShownSensor(NamedTuple):
    """What a view must know of a sensor. Its other topics are in its namespace."""

    namespace: str
    frame: str
    cloud: str  # the topic; empty if it has none, like the next
    scan: str
    channel: str = "intensity"  # the field that holds the surfaces' brightness
    brightest: float = 60.0  # the value of that field at the end of the colour scale
    max_range: float = 100.0  # metres
    is_planar: bool = False
    has_images: bool = False
    is_live: bool = True  # a bag has no ideal cloud and no classes


def own_view(shipped: Path, sensors: Sequence[ShownSensor], robots: Sequence[str], folder: Path) -> Path:
    """The user's copy of the shipped view, made at the first launch. rviz saves to the file that it opened.

    rviz has no option for the frame that the camera follows or for the topics, so each choice has a file.

    Args:
        shipped: The view for the default sensor.
        sensors: The camera follows the first.
        robots: Their namespaces. The tools move the first.
        folder: Takes the copy if the user's home cannot, as in some containers.
    """
    choice = hashlib.sha256(json.dumps([sensors, robots]).encode()).hexdigest()[:8]
    name = f"{quote(sensors[0].frame, safe='')}_{choice}.rviz"
    view = Path.home() / ".rviz2" / "lidar_sim_ros" / name
    if view.is_file():
        return view
    content = yaml.safe_load(shipped.read_bytes())
    _fit(content["Visualization Manager"], sensors, robots)
    text = yaml.safe_dump(content, sort_keys=False)
    try:
        view.parent.mkdir(parents=True, exist_ok=True)
        partial = view.with_suffix(f".{os.getpid()}")
        partial.write_text(text)
        partial.replace(view)
    except OSError:
        view = folder / name
        view.write_text(text)
    return view


def _fit(manager: dict[str, Any], sensors: Sequence[ShownSensor], robots: Sequence[str]) -> None:
    shipped = {display["Name"]: display for display in manager["Displays"]}
    manager["Displays"] = [
        *(display for sensor in sensors for display in _of_sensor(shipped, sensor)),
        shipped["Robots"],
        *(_under(robot, shipped["Contacts"]) for robot in robots),
        shipped["Scene"],
        shipped["Frames"],
    ]
    for tool in manager["Tools"]:
        if robots and robots[0] and "Topic" in tool:
            tool["Topic"]["Value"] = f"{robots[0]}/{tool['Topic']['Value']}"
    camera = manager["Views"]["Current"]
    camera["Target Frame"] = sensors[0].frame
    camera["Distance"] = min(CAMERA_FRACTION * max(sensor.max_range for sensor in sensors), FARTHEST_CAMERA)


def _of_sensor(shipped: dict[str, Display], sensor: ShownSensor) -> Iterator[Display]:
    shows_scan = bool(sensor.scan) and (sensor.is_planar or not sensor.cloud)
    if sensor.cloud:
        colours = {"Channel Name": sensor.channel, "Max Intensity": sensor.brightest}
        points = _under(sensor.namespace, shipped["Points"], sensor.cloud)
        yield points | colours | {"Enabled": not shows_scan}
    if sensor.scan:
        yield _under(sensor.namespace, shipped["Scan"], sensor.scan) | {"Enabled": shows_scan}
    images = ["Range image", "Intensity image"] if sensor.has_images else []  # rviz opens a panel for each
    on_demand = ["Ideal points", "Classes"] if sensor.is_live else []
    for name in (*on_demand, *images, "Boxes"):
        yield _under(sensor.namespace, shipped[name])


def _under(namespace: str, display: Display, topic: str = "") -> Display:
    """A copy for one sensor or robot, with its topic in that namespace unless `topic` is given."""
    usual = display["Topic"]["Value"]
    return display | {
        "Name": f"{display['Name']} of {namespace}" if namespace else display["Name"],
        "Topic": display["Topic"] | {"Value": topic or (f"{namespace}/{usual}" if namespace else usual)},
    }
