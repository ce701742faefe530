"""The view that a launch opens rviz2 with. Like `launching`, it imports none of our dependencies."""

import json
import os
from pathlib import Path
from urllib.parse import quote


def own_view(shipped: Path, sensor_frame: str) -> Path:
    """The user's copy of the shipped view, made at the first launch. rviz saves to the file that it opened.

    There is one for each frame, since rviz has no option for the frame that the camera follows.
    """
    view = Path.home() / ".rviz2" / "lidar_sim_ros" / f"{quote(sensor_frame, safe='')}.rviz"
    if view.is_file():
        return view
    text = shipped.read_text().replace("Target Frame: lidar", f"Target Frame: {json.dumps(sensor_frame)}")
    try:
        view.parent.mkdir(parents=True, exist_ok=True)
        partial = view.with_suffix(f".{os.getpid()}")
        partial.write_text(text)
        partial.replace(view)
    except OSError:  # a container may have no home to write to
        return shipped
    return view
