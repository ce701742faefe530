"""Gives a robot the body, the sensors and the start that its plan describes."""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.frames import EdgeSettings
from lidar_sim_ros.core.motion_sensors import ImuSettings, OdometrySettings
from lidar_sim_ros.core.poses import pose_from_rpy
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.scene.link_tree import Attachment
from lidar_sim_ros.scene.loaders.path_files import PathEntry
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.scene.viewpoint import STANDING_HEIGHT, viewpoint
from lidar_sim_ros.simulation.driving.options import Drive, checked_twist
from lidar_sim_ros.simulation.mounting import attachment, declared_sensors, has_place, lidar_links
from lidar_sim_ros.simulation.options import HEIGHT, SceneSettings
from lidar_sim_ros.simulation.placement import on_route, placement
from lidar_sim_ros.simulation.plans import RobotPlan, SensorPlan
from lidar_sim_ros.simulation.robot import Robot
from lidar_sim_ros.simulation.scenario import Scenario

_log = logging.getLogger(__name__)
MAST = 0.1  # metres above a robot's top, for a sensor that its description has no place for


def equip(
    robot: Robot, plan: RobotPlan, scenario: Scenario, scene: Scene, *, ideal: bool, moving: bool
) -> None:
    """The options are those of `Simulation.of_scenario`."""
    try:
        robot.edges = EdgeSettings.pick(plan.values)
        if plan.description.is_topic:  # so robot_state_publisher is running
            robot.edges = robot.edges.changed({"publish_mount_tf": False})
        robot.drive = Drive.pick(plan.values)
        robot.odometry = OdometrySettings.pick(plan.values)
        robot.imu = ImuSettings.pick(plan.values)
        if plan.model:
            robot.set_model(plan.model)

        places = [Attachment(None, np.eye(4)) for _ in plan.sensors]
        if moving and plan.entry:
            places = [_place_in_scenario(robot, sensor, plan) for sensor in plan.sensors]
            _start_in_scenario(robot, plan, scenario, scene)
        elif moving and plan.is_driven:
            places = _start_alone(robot, plan, scene)

        for sensor, place in zip(plan.sensors, places, strict=True):
            stages = {
                "physics": scenario.settings(sensor, Physics),
                "optics": scenario.settings(sensor, Optics),
                "ray_drop": False if ideal else scenario.ray_drop(sensor),
            }
            name = sensor.name.removeprefix(f"{plan.name}/")
            mounted = robot.attach(name, scenario.sensor(sensor), sensor.frames, place, robot.sensors, stages)
            mounted.output = scenario.output(sensor)
            mounted.is_declared = bool(sensor.tag)
        _check_imu(robot)
    except InputError as error:
        if not plan.entry:
            raise
        raise InputError(f"{scenario.file}: robot {plan.name}: {error}") from None


def describe(robot: Robot, description: str, arguments: Mapping[str, object] | None) -> None:
    """Give a robot the body and the LiDARs of a description, as `Simulation.add_robot` takes it."""
    from lidar_sim_ros.scene.loaders.robot.description import read_robot  # trimesh is slow to import

    model = read_robot(description, arguments)
    robot.set_model(model)
    for tag, frames in declared_sensors(model, robot.frames):
        place = attachment(robot.body, frames.sensor_frame, None, tag)
        robot.attach(tag.name, tag.load(), frames, place, robot.sensors, {}).is_declared = True


def _check_imu(robot: Robot) -> None:
    frame = robot.frames.imu_frame
    if robot.imu.imu_mount and (frame in robot.mounts or (robot.body and robot.body.link_of(frame))):
        raise InputError(f"the robot has the frame {frame!r} already: with imu_mount, give another imu_frame")


def _is_left_to_tf(sensor: SensorPlan, plan: RobotPlan) -> bool:
    """With robot_state_publisher running, another node may publish the sensor's frame too."""
    return plan.description.is_topic and not (plan.model and has_place(plan.model, sensor.frames))


def _place_in_scenario(robot: Robot, sensor: SensorPlan, plan: RobotPlan) -> Attachment:
    assert plan.entry
    mount = pose_from_rpy(*sensor.entry.mount) if sensor.entry.mount else None
    if mount is None and plan.entry.route_start is not None and not plan.description.robot_description:
        mount = pose_from_rpy(z=SceneSettings.pick(plan.values).height)
    body = None if _is_left_to_tf(sensor, plan) else robot.body
    return attachment(body, sensor.frames.sensor_frame, mount, sensor.tag)


def _start_in_scenario(robot: Robot, plan: RobotPlan, scenario: Scenario, scene: Scene) -> None:
    entry = plan.entry
    assert entry
    if entry.path is not None:
        robot.set_path(PathEntry(**entry.path).path(Path(scenario.file).expanduser().parent))
    elif entry.route_start is not None:
        if scene.route is None:
            raise InputError("route_start needs the street as the scene: give a pose or a path")
        clearance = robot.body.clearance if robot.body else 0
        robot.set_path(on_route(scene, SceneSettings.pick(plan.values), clearance, entry.route_start))
    else:
        velocity = entry.velocity or (0,) * 6
        twist = checked_twist(velocity[:3], velocity[3:])
        robot.start_at(pose_from_rpy(*entry.base_pose or entry.pose or ()), twist)


def _start_alone(robot: Robot, plan: RobotPlan, scene: Scene) -> list[Attachment]:
    """Start the one robot of a run without a scenario, and return its sensors' places."""
    settings = SceneSettings.pick(plan.values)
    body = robot.body
    places = [_place_alone(robot, sensor, plan) for sensor in plan.sensors]
    mount = places[0].on_base(body.rest if body else {}) if places[0] else None
    frames = plan.sensors[0].frames
    is_its_own_base = frames.base_frame == frames.sensor_frame
    is_placed = settings.pose or settings.trajectory or scene.sensor_path or scene.route is not None
    if base_pose := plan.description.base_pose:
        if settings.pose or settings.trajectory:
            raise InputError("base_pose places the base, and pose and trajectory the sensor: give only one")
        robot.start_at(pose_from_rpy(*base_pose))
        mount = pose_from_rpy(z=0 if is_its_own_base else settings.height)
    elif body and not is_placed:
        robot.start_at(viewpoint(scene) @ pose_from_rpy(z=-STANDING_HEIGHT), anywhere_near=True)
        _log.info("the robot stands at %.2f %.2f %.2f; set `base_pose` to move it", *robot.pose[:3, 3])
        mount = pose_from_rpy(z=settings.height)
    else:
        base, mount = placement(settings, scene, mount, body.clearance if body else 0)
        robot.set_path(base)
        if is_its_own_base:
            on_base: Array = mount
            robot.set_path(lambda seconds: base(seconds) @ on_base)
            return [Attachment(None, np.eye(4))]
    return [place or Attachment(None, mount) for place in places]


def _place_alone(robot: Robot, sensor: SensorPlan, plan: RobotPlan) -> Attachment | None:
    """None leaves it to `height`, or to how the sensor is placed."""
    settings = SceneSettings.pick(plan.values)
    body = robot.body
    frame = sensor.frames.sensor_frame
    if settings.mount:
        return attachment(body, frame, pose_from_rpy(*settings.mount))
    if body is None or (not sensor.tag and _is_left_to_tf(sensor, plan)):
        return None
    if sensor.tag or body.link_of(frame):
        return attachment(body, frame, None, sensor.tag)
    if settings.height != HEIGHT:
        return None
    if sensor.has_default_frame and not (body.model.lidars or lidar_links(body.model)):
        top = max((mesh.transformed(body.rest[link]).bounds[1, 2] for link, mesh in body.visuals), default=0)
        _log.info("the robot's description has no LiDAR, so one is put on top: set `mount` to move it")
        return Attachment(None, pose_from_rpy(z=top + MAST))
    return attachment(body, frame, None)
