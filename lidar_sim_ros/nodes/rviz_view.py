"""The view that a launch opens rviz2 with. Like `launching`, it imports none of our dependencies."""

import copy
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import yaml

OF_A_SENSOR = "Points", "Boxes"  # the names of displays
Sensors = Sequence[dict[str, str]]  # as `announcing` lists them


def own_view(shipped: Path, sensors: Sensors) -> Path:
    """The user's copy of the shipped view, made at the first launch. rviz saves to the file that it opened.

    rviz has no option for the frame that the camera follows or for the topics, so each choice has a file.
    """
    camera_frame = sensors[0]["frame"]
    name = quote(camera_frame, safe="")
    if (clouds := " ".join(sensor["cloud"] for sensor in sensors)) != "points":
        name += "_" + hashlib.sha256(clouds.encode()).hexdigest()[:8]
    view = Path.home() / ".rviz2" / "lidar_sim_ros" / f"{name}.rviz"
    if view.is_file():
        return view
    content = yaml.safe_load(shipped.read_bytes())
    manager = content["Visualization Manager"]
    manager["Views"]["Current"]["Target Frame"] = camera_frame
    manager["Displays"] = [each for display in manager["Displays"] for each in _for_each(display, sensors)]
    text = yaml.safe_dump(content, sort_keys=False)
    try:
        view.parent.mkdir(parents=True, exist_ok=True)
        partial = view.with_suffix(f".{os.getpid()}")
        partial.write_text(text)
        partial.replace(view)
    except OSError:  # a container may have no home to write to
        return shipped
    return view


def _for_each(display: dict, sensors: Sensors) -> list[dict]:
    if display["Name"] not in OF_A_SENSOR:
        return [display]
    copies = [copy.deepcopy(display) for _ in sensors]
    for sensor, each in zip(sensors, copies, strict=True):
        if namespace := sensor["namespace"]:
            each["Name"] += f" of {namespace}"
            each["Topic"]["Value"] = f"{namespace}/{display['Topic']['Value']}"
        if display["Name"] == "Points":
            each["Topic"]["Value"] = sensor["cloud"]
    return copies
