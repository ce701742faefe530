"""Where on a described robot a sensor sits, and in which frame."""

from collections.abc import Iterator

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.frames import FrameSettings
from lidar_sim_ros.scene.body import Body
from lidar_sim_ros.scene.link_tree import Attachment
from lidar_sim_ros.scene.naming import words_of
from lidar_sim_ros.scene.robot_model import LidarTag, RobotModel
from lidar_sim_ros.simulation.names import sensor_frames

_LIDAR_WORDS = {"lidar", "laser", "scan", "velodyne", "ouster", "livox", "hesai", "hokuyo", "rplidar"}


def attachment(body: Body | None, frame: str, mount: Array | None, tag: LidarTag | None = None) -> Attachment:
    """The place of the sensor that has this TF frame.

    It is the first that there is of: `mount`, which is 4x4 on the base; its `tag`; the link of its frame; the
    robot's only LiDAR. Without a description it is the base.
    """
    if body is None:
        return Attachment(None, np.eye(4) if mount is None else mount)
    link = body.link_of(frame)
    if mount is None and tag is None and link:
        return Attachment(link, np.eye(4))
    if mount is None:
        tag = tag or _only_lidar(body, frame)
        if link in (None, tag.link):
            return Attachment(tag.link, tag.pose)
        mount = body.rest[tag.link] @ tag.pose
    return Attachment(link, np.linalg.inv(body.rest[link]) @ mount) if link else Attachment(None, mount)


def has_place(model: RobotModel, frames: FrameSettings) -> bool:
    """Whether a description says where the sensor of these frames sits."""
    links = model.root, *model.joints
    return len(model.lidars) == 1 or frames.sensor_frame in map(frames.of_link, links)


def lidar_links(model: RobotModel) -> list[str]:
    """The outermost links that are named as a LiDAR's, for descriptions that keep Gazebo's tags elsewhere."""
    named = [link for link in model.joints if _LIDAR_WORDS.intersection(words_of(link))]
    inner = {joint.parent for link in named for joint in model.joints_above(link)}
    return [link for link in named if link not in inner]


def declared_sensors(model: RobotModel, frames: FrameSettings) -> Iterator[tuple[LidarTag, FrameSettings]]:
    """Each of a robot's LiDARs with its frames. One whose frame is taken gets a frame of its own name."""
    taken = {frames.of_link(frames.world_frame), frames.odom_frame, frames.imu_frame}
    base = next((link for link in model.joints if frames.of_link(link) == frames.base_frame), model.root)
    for tag in model.lidars:
        is_off_base = tag.frame in (base, model.root) and not (
            tag.link == tag.frame and np.allclose(tag.pose, np.eye(4))
        )
        frame = f"{tag.name}_frame" if is_off_base or frames.of_link(tag.frame) in taken else tag.frame
        taken.add(frames.of_link(frame))
        yield tag, sensor_frames(frames, frame.removeprefix(frames.prefix))


def _only_lidar(body: Body, frame: str) -> LidarTag:
    lidars = body.model.lidars
    if len(lidars) != 1:
        choices = ", ".join([tag.link for tag in lidars] or lidar_links(body.model) or body.rest)
        raise InputError(
            f"the robot has no link {frame.removeprefix(body.frames.prefix)!r}: "
            f"give a `mount`, or set `sensor_frame` to one of {choices}"
        )
    return lidars[0]
