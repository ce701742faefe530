"""Gives a robot the body, the path and the sensors that its plan describes."""

from pathlib import Path

import numpy as np

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.frames import EdgeSettings
from lidar_sim_ros.core.poses import pose_from_rpy
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.scene.loaders.path_files import PathEntry
from lidar_sim_ros.scene.motion import Trajectory, still
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.simulation.options import SceneSettings
from lidar_sim_ros.simulation.placement import Placement, on_route, placement
from lidar_sim_ros.simulation.robot import Robot
from lidar_sim_ros.simulation.scenario import RobotPlan, Scenario, SensorPlan
from lidar_sim_ros.simulation.steering import Manoeuvre, checked_twist


def equip(
    robot: Robot, plan: RobotPlan, scenario: Scenario, scene: Scene, *, ideal: bool, moving: bool
) -> None:
    """The options are those of `Simulation.of_scenario`."""
    try:
        robot.edges = EdgeSettings.pick(plan.values)
        if plan.description.is_topic:  # so robot_state_publisher is running
            robot.edges = robot.edges.changed({"publish_mount_tf": False})
        elif plan.description.robot_description:
            robot.set_description(plan.description.robot_description)

        mounts: list[Array | None] = [np.eye(4) for _ in plan.sensors]
        if moving and plan.entry:
            robot.set_path(_base_path(robot, plan, scenario, scene))
            mounts = [_mount(sensor, plan) for sensor in plan.sensors]
        elif moving and plan.is_driven:
            base, mounts[0] = _only_robot(robot, plan, scene)
            robot.set_path(base)

        for sensor, mount in zip(plan.sensors, mounts, strict=True):
            mounted = robot.add_sensor(
                sensor.name.rpartition("/")[2],
                scenario.sensor(sensor),
                mount=mount,
                link=sensor.entry.sensor_frame,
                physics=scenario.settings(sensor, Physics),
                optics=scenario.settings(sensor, Optics),
                ray_drop=False if ideal else scenario.ray_drop(sensor),
            )
            mounted.output = scenario.output(sensor)
    except InputError as error:
        if not plan.entry:
            raise
        raise InputError(f"{scenario.file}: robot {plan.name}: {error}") from None


def _mount(sensor: SensorPlan, robot: RobotPlan) -> Array | None:
    """None leaves it to the URDF, or to the base."""
    if sensor.entry.mount:
        return pose_from_rpy(*sensor.entry.mount)
    is_on_road = robot.entry and robot.entry.route_start is not None
    if is_on_road and not robot.description.robot_description:
        return pose_from_rpy(z=SceneSettings.pick(robot.values).height)
    return None


def _only_robot(robot: Robot, plan: RobotPlan, scene: Scene) -> Placement:
    frames = plan.frames
    base, mount = placement(SceneSettings.pick(plan.values), scene, robot.body, frames.sensor_frame)
    if frames.base_frame == frames.sensor_frame:
        return Placement(lambda seconds: base(seconds) @ mount, np.eye(4))
    return Placement(base, mount)


def _base_path(robot: Robot, plan: RobotPlan, scenario: Scenario, scene: Scene) -> Trajectory:
    entry = plan.entry
    assert entry
    if entry.path is not None:
        return PathEntry(**entry.path).path(Path(scenario.file).expanduser().parent)
    if entry.route_start is not None:
        if scene.route is None:
            raise InputError("route_start needs the street as the scene: give a pose or a path")
        return on_route(scene, SceneSettings.pick(plan.values), robot.body, entry.route_start)
    pose = pose_from_rpy(*entry.pose or ())
    if not entry.velocity:
        return still(pose)
    twist = checked_twist(entry.velocity[:3], entry.velocity[3:])
    return Manoeuvre(0, pose, twist, twist)
