"""A Simulation's motion, for a bag or for live topics."""

from collections.abc import Collection

import numpy as np

from lidar_sim_ros.core.frames import FrameSettings
from lidar_sim_ros.core.poses import pose_from_rpy
from lidar_sim_ros.io.messages.ground_truth import GroundTruth
from lidar_sim_ros.io.messages.robot_topics import Imu, Vehicle
from lidar_sim_ros.scene.link_tree import Attachment
from lidar_sim_ros.scene.robot_model import ImuTag
from lidar_sim_ros.simulation.robot import Robot
from lidar_sim_ros.simulation.simulation import Simulation


def ground_truth(
    simulation: Simulation, frames: FrameSettings, external: Collection[str] = ()
) -> GroundTruth:
    """`external` names the robots that other nodes move. Only a scenario's mounts are published for those."""
    vehicles = [
        _vehicle(robot, is_external=name in external)
        for name, robot in simulation.robots.items()
        if name or name not in external
    ]
    return GroundTruth(simulation.scene, vehicles, frames, simulation.loop.timetable, simulation.seed)


def _vehicle(robot: Robot, *, is_external: bool) -> Vehicle:
    return Vehicle(
        name=robot.name,
        base=None if is_external else robot.motion,
        frames=robot.frames,
        edges=robot.edges,
        body=robot.body,
        sensors=robot.attachments,
        imu=_imu(robot),
        odometry=robot.odometry,
        joints=robot.joints,
        contacts=robot.motion.contacts,
    )


def _imu(robot: Robot) -> Imu:
    settings = robot.imu
    tag = robot.body.model.imu if robot.body else None
    of_tag = (tag.gyro_noise, tag.accelerometer_noise) if tag else (0, 0)
    given = settings.gyro_noise, settings.accelerometer_noise
    noise = [default if value is None else value for value, default in zip(given, of_tag, strict=True)]
    bias = np.r_[settings.gyro_bias or np.zeros(3), settings.accelerometer_bias or np.zeros(3)]
    return Imu(*_imu_place(robot, tag), np.repeat(noise, 3).astype(float), bias)


def _imu_place(robot: Robot, tag: ImuTag | None) -> tuple[str, Attachment]:
    """Its frame, and where that is."""
    frames = robot.frames
    frame = frames.imu_frame
    body = robot.body
    if robot.imu.imu_mount:
        return frame, Attachment(None, pose_from_rpy(*robot.imu.imu_mount))
    if frame in robot.attachments:
        return frame, robot.attachments[frame]
    if body and (link := body.link_of(frame)):
        return frame, Attachment(link, np.eye(4))
    if body and tag:
        is_at_its_link = tag.frame == tag.link and np.allclose(tag.pose, np.eye(4))
        is_named = frame != frames.of_link(FrameSettings().imu_frame)
        own = frames.of_link(tag.frame)
        keeps_own = not is_named and (is_at_its_link or not body.link_of(own))
        return own if keeps_own else frame, Attachment(tag.link, tag.pose)
    return frame, next(iter(robot.attachments.values()), Attachment(None, np.eye(4)))
