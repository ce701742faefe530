"""The names of robots and sensors, and the TF frames that follow from them."""

import re
from collections.abc import Collection

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.frames import FrameSettings

_ROBOT_FRAMES = "odom_frame", "base_frame", "sensor_frame", "imu_frame"


def check_name(kind: str, name: str, taken: Collection[str] = ()) -> None:
    """It becomes part of topics' names, so it must follow ROS's rules for those."""
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name)):
        raise InputError(
            f"a {kind}'s name must start with a letter, and have only letters, digits and single "
            f"underscores between them, not {name!r:.60}"
        )
    if name in taken:
        raise InputError(f"the name {name!r} is taken: give this {kind} another")


def robot_frames(frames: FrameSettings, name: str) -> FrameSettings:
    """TF is shared, so a named robot's frames start with its name: base_link becomes rover/base_link."""
    if not name:
        return frames
    links = {key: getattr(frames, key).removeprefix(frames.prefix) for key in _ROBOT_FRAMES}
    return frames.changed({key: f"{frames.prefix}{name}/{link}" for key, link in links.items()})


def sensor_frames(frames: FrameSettings, link: str) -> FrameSettings:
    """A robot's frames, with `link` as the sensor's."""
    return frames.changed({"sensor_frame": frames.prefix + link}) if link else frames
