"""The world, its clock and its robots."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.compute.device import HOST, Device
from lidar_sim_ros.core.device_settings import DeviceSettings
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.frames import FrameSettings
from lidar_sim_ros.core.poses import checked_pose
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.io.clouds.sweep import Sweep
from lidar_sim_ros.scene.body import FIRST_ID
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.motion import Trajectory
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.simulation.assembly import describe, equip
from lidar_sim_ros.simulation.config import with_config
from lidar_sim_ros.simulation.driving.fleet import Fleet
from lidar_sim_ros.simulation.driving.options import Drive, checked_twist
from lidar_sim_ros.simulation.entities import EntityState, SceneEdits, check_within_world, state_on
from lidar_sim_ros.simulation.gpu_check import choose_device
from lidar_sim_ros.simulation.names import check_name, robot_frames
from lidar_sim_ros.simulation.options import MaterialSettings, SceneSettings, SensorSettings
from lidar_sim_ros.simulation.robot import MountedSensor, Robot, Shared
from lidar_sim_ros.simulation.scenario import Scenario
from lidar_sim_ros.simulation.stages import weather_attribute
from lidar_sim_ros.simulation.sweep_loop import SweepLoop


class Simulation:
    """A scene with its weather, a clock, and robots that carry sensors. It needs no ROS.

    Args:
        scene: The world. The Simulation moves its objects along their paths, and sees any change to it.
        weather: Fog, rain and snow; unset, clear air. The attribute may be replaced between runs.
        seed: Fixes every random draw. Each sensor has its own noise, keyed by this seed and by its name.
        threads: How many threads to use; 0 for all cores. It never changes a result.
        device: The CPU, or what `choose_device` returns.

    Attributes:
        robots: The robots, by name.
    """

    weather = weather_attribute()

    def __init__(
        self,
        scene: Scene,
        *,
        weather: Weather | None = None,
        seed: int = 0,
        threads: int = 0,
        device: Device = HOST,
    ) -> None:
        if not isinstance(scene, Scene):
            raise InputError(f"scene must be a Scene, such as Scene.load(path), not {scene!r:.60}")
        self.weather = weather
        options = SensorSettings(seed=seed, threads=threads)  # checks them
        self.robots: dict[str, Robot] = {}
        self.loop = SweepLoop(scene, self.robots)
        self.fleet = Fleet(scene)
        self._shared = Shared(scene, options.seed, options.threads, device, self._origin_ns, self.fleet)
        self._edits = SceneEdits(scene)

    @staticmethod
    def load(path: str | Path, **settings: object) -> Simulation:
        """Read a scenario file.

        Args:
            path: The scenario's YAML file.
            settings: Parameters that win over the file's general ones, such as `visibility=80`.
        """
        return Simulation.of_scenario(Scenario(with_config("", {**settings, "scenario": str(path)})))

    @staticmethod
    def of_scenario(
        scenario: Scenario,
        *,
        scene: Scene | None = None,
        device: Device | None = None,
        ideal: bool = False,
        moving: bool = True,
    ) -> Simulation:
        """Build what a scenario describes.

        Args:
            scenario: The settings of the world, the robots and the sensors.
            scene: A scene in place of the scenario's own.
            device: A device in place of the scenario's own.
            ideal: Load no ray-drop model, as the scans will not be measured here.
            moving: False leaves the robots without paths and mounts, for a pose source to place.
        """
        values = scenario.values
        options = SensorSettings.pick(values)
        if scene is None:
            scene = SceneSettings.pick(values).load_scene(MaterialSettings.pick(values).load())
        simulation = Simulation(
            scene,
            weather=Weather.pick(values),
            seed=options.seed,
            threads=options.threads,
            device=device or choose_device(DeviceSettings.pick(values).device),
        )
        for plan in scenario.robots:
            robot = simulation.new_robot(plan.name, plan.frames)
            equip(robot, plan, scenario, scene, ideal=ideal, moving=moving)
        return simulation

    @property
    def scene(self) -> Scene:
        """The world, without the robots."""
        return self._shared.scene

    @property
    def sensors(self) -> dict[str, MountedSensor]:
        """All robots' sensors in the order they were added, by names such as `rover/top`."""
        return {sensor.name: sensor for sensor in self.loop.sensors}

    @property
    def time(self) -> float:
        """Simulated seconds since the start."""
        return self.time_ns / 1e9

    @property
    def time_ns(self) -> int:
        """The same in nanoseconds. Setting it moves the clock, but casts nothing."""
        return self._shared.time_ns

    @time_ns.setter
    def time_ns(self, value: int) -> None:
        self._edits.begin()
        self._shared.time_ns = value
        self.fleet.catch_up(self.time)

    @property
    def seed(self) -> int:
        """The seed of every random draw."""
        return self._shared.seed

    def add_robot(
        self,
        name: str,
        description: str | Path | None = None,
        *,
        pose: ArrayLike | None = None,
        path: Trajectory | None = None,
        arguments: Mapping[str, object] | None = None,
        drive: Drive | None = None,
    ) -> Robot:
        """Add a robot, and return it.

        Args:
            name: A letter, then letters, digits and single underscores.
            description: A URDF, xacro or SDF file, or its XML. Each of its LiDARs becomes a sensor, under
                the name of its tag. Without one the robot blocks no ray.
            pose: 4x4, base to world, where it stands until it is commanded; unset, the origin. A robot with a
                description is set down on the floor there, unless it flies.
            path: In place of a pose, a `MotionPath` that its base follows until it is commanded.
            arguments: The values of a xacro file's arguments, by name.
            drive: The kind of its base, and its limits.
        """
        check_name("robot", name, self.entities)
        if pose is not None and path is not None:
            raise InputError("give a robot a pose or a path, not both")
        if arguments and not description:
            raise InputError("arguments need a xacro file as the description")
        start = checked_pose(np.eye(4) if pose is None else pose, "a robot's pose")
        check_within_world(start)
        robot = self.new_robot(name, robot_frames(FrameSettings(), name))
        try:
            robot.drive = Drive() if drive is None else drive
            if description:
                describe(robot, str(description), arguments)
        except InputError:
            del self.robots[name]
            self.fleet.remove(name)
            raise
        self.fleet.forget_after(self.time)
        if path:
            robot.set_path(path)
        else:
            robot.start_at(start)
        return robot

    def new_robot(self, name: str, frames: FrameSettings) -> Robot:
        """A bare robot with these TF frames. Without a scenario there is just one, whose name is empty."""
        if name in self.scene.objects:
            raise InputError(
                f"the scene has an object named {name!r} too: rename the robot, or use `left_out`"
            )
        self.robots[name] = Robot(name, self._shared, frames, FIRST_ID + len(self.robots))
        return self.robots[name]

    def run(self, seconds: float) -> dict[str, list[Scan]]:
        """Run the clock on, and return each sensor's scans whose sweeps ended in that time.

        Args:
            seconds: Simulated time. All its scans are held in memory; `advance` gives them one by one.
        """
        scans: dict[str, list[Scan]] = {name: [] for name in self.sensors}
        for sweep in self.advance(seconds):
            scans[sweep.name].append(sweep.scan)
        return scans

    def advance(
        self, seconds: float, *, sensors: Collection[str] | None = None, ideal: bool = False
    ) -> Iterator[Sweep]:
        """Give the sweeps of the next `seconds` one by one, in the order in which they end.

        The clock moves to the end of each as you take it, so a loop over them can steer by what it sees.

        Args:
            seconds: Simulated time.
            sensors: The names of the sensors to simulate; unset, all. The others' sweeps are left out.
            ideal: Give the geometry alone, with no weather, noise or ray-drop.

        Returns:
            For each sweep its sensor's `name`, its `scan`, and the stamps `start_ns` and `end_ns`.
        """
        if not (isinstance(seconds, int | float | np.number) and 0 <= seconds < math.inf):
            raise InputError(f"seconds must be a finite number, not negative, not {seconds!r:.60}")
        mounted = self.sensors
        chosen = [sensors] if isinstance(sensors, str) else mounted if sensors is None else sensors
        for name in chosen:
            if name not in mounted:
                raise unknown("sensor", name, mounted)
        return self._advance(round(seconds * 1e9), chosen, ideal)

    def _advance(self, nanoseconds: int, chosen: Collection[str], ideal: bool) -> Iterator[Sweep]:
        times = self.loop.timetable
        target_ns = self.time_ns + nanoseconds
        until_ns = times.covering(target_ns)
        self._edits.begin()
        self.fleet.forget_after(self.time)  # the scene may have been edited
        for sensor in self.loop.sensors:
            if sensor.name not in chosen:
                sensor.skip_to(until_ns - sensor.period_ns + 1)
        for sweep in self.loop.due_sweeps(until_ns):
            self.time_ns = min(sweep.end_ns - times.origin_ns, target_ns)
            sensor = self.sensors[sweep.name]
            sensor.weather = self.weather
            scan = sweep.scan if ideal else sensor.measure(sweep.scan)
            yield sweep._replace(scan=scan.on_host())
        self.time_ns = target_ns
        self.scene.set_time(self.time)

    def reset(self) -> None:
        """Go back to time zero: the scene and the robots are as they started, with no commands.

        The same calls then give the same scans again. The weather stays as it is.
        """
        self._edits.restore()
        self._shared.time_ns = 0
        for robot in self.robots.values():
            robot.reset()

    @property
    def entities(self) -> list[str]:
        """The names of the robots and of the scene's objects."""
        return [*self.robots, *self.scene.objects]

    def spawn(self, name: str, model: Mesh | str | Path, pose: ArrayLike) -> SceneObject:
        """Add a rigid object, which `reset` removes again. Its `id` is the instance that its points get.

        Args:
            name: A new name. Its words choose the object's class, as in a scene file.
            model: A `Mesh`; the path or URI of a mesh, SDF, URDF or scene file; or SDF or URDF text.
            pose: 4x4, object to world.
        """
        if not name or name in self.entities:
            raise InputError(f"a new object needs a name that is not taken, not {name!r}")
        pose = checked_pose(pose, f"the pose of {name!r}")
        check_within_world(pose)
        if not isinstance(model, Mesh):
            from lidar_sim_ros.simulation.resources import read_model  # trimesh is slow to import

            _, model = read_model(str(model), self.scene.material_table)
        return self._edits.spawn(name, model, pose)

    def delete(self, name: str) -> None:
        """Remove the object of that name, which `reset` brings back unless it was spawned."""
        if self._robot(name):
            raise InputError(f"{name!r} is a robot, which cannot be deleted: move it away instead")
        self._edits.delete(name)

    def delete_spawned(self) -> None:
        """Remove every object that was added since the start."""
        self._edits.delete_spawned()

    def get_state(self, name: str) -> EntityState:
        """The pose and the velocities that the robot or object of that name has now."""
        robot = self._robot(name)
        return state_on(robot.motion, self.time) if robot else self._edits.state(name, self.time)

    def set_state(
        self,
        name: str,
        pose: ArrayLike,
        *,
        velocity: ArrayLike = (0, 0, 0),
        angular_velocity: ArrayLike = (0, 0, 0),
    ) -> None:
        """Put a robot or an object somewhere at once. It leaves its path, and keeps the velocities.

        Args:
            name: One of `entities`.
            pose: 4x4, in the world.
            velocity: Three numbers in m/s, in the world's axes. A robot's then turns with it.
            angular_velocity: Three numbers in rad/s, in the world's axes.
        """
        robot = self._robot(name)
        pose = checked_pose(pose, f"the pose of {name!r}")
        check_within_world(pose)
        in_world = checked_twist(velocity, angular_velocity).reshape(2, 3)
        if robot:
            linear, angular = in_world @ pose[:3, :3]
            robot.teleport(pose, linear=linear, angular=angular)
        else:
            self._edits.set_state(name, EntityState(pose, *in_world), self.time)

    def _origin_ns(self) -> int:
        return self.loop.timetable.origin_ns

    def _robot(self, name: str) -> Robot | None:
        """The robot of that name, or None if it is an object's."""
        if name not in self.robots and name not in self.scene.objects:
            raise unknown("entity", name, self.entities)
        return self.robots.get(name)
