"""The world, its clock and its robots, with the one loop that casts their sensors' sweeps."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.attenuation.weather import Weather
from lidar_sim_ros.compute.device import HOST, Device
from lidar_sim_ros.core.device_settings import DeviceSettings
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.frames import FrameSettings
from lidar_sim_ros.core.poses import checked_pose, velocities
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.io.clouds.sweep import Sweep
from lidar_sim_ros.io.messages.timetable import FIRST_STAMP_NS, Timetable
from lidar_sim_ros.scene.body import FIRST_ID
from lidar_sim_ros.scene.mesh import Mesh
from lidar_sim_ros.scene.motion import Trajectory, still
from lidar_sim_ros.scene.objects import SceneObject
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.simulation.assembly import equip
from lidar_sim_ros.simulation.config import with_config
from lidar_sim_ros.simulation.entities import EntityState, SceneEdits, check_within_world, state_on
from lidar_sim_ros.simulation.gpu_check import choose_device
from lidar_sim_ros.simulation.layers import Layers
from lidar_sim_ros.simulation.names import check_name, robot_frames
from lidar_sim_ros.simulation.options import MaterialSettings, SceneSettings, SensorSettings
from lidar_sim_ros.simulation.overload import Overload
from lidar_sim_ros.simulation.pose_source import NoSweep, PosePending, PoseSource
from lidar_sim_ros.simulation.robot import MountedSensor, Robot, Shared
from lidar_sim_ros.simulation.scenario import Scenario
from lidar_sim_ros.simulation.stages import weather_attribute
from lidar_sim_ros.simulation.steering import checked_twist

DEFAULT_PERIOD_NS = 10**8  # of a step, while there is no sensor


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
        self.pose_source = PoseSource()
        self.earliest_stamp_ns = FIRST_STAMP_NS
        self._shared = Shared(scene, options.seed, options.threads, device)
        self._layers = Layers(scene.material_table)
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
        return {sensor.name: sensor for robot in self.robots.values() for sensor in robot.sensors.values()}

    @property
    def time(self) -> float:
        """Simulated seconds since the start."""
        return self.time_ns / 1e9

    @property
    def time_ns(self) -> int:
        """The same in nanoseconds. Setting it moves the clock, and `due_sweeps` then casts what has ended."""
        return self._shared.time_ns

    @time_ns.setter
    def time_ns(self, value: int) -> None:
        self._edits.begin()
        self._shared.time_ns = value

    @property
    def timetable(self) -> Timetable:
        """When the sensors' sweeps end, and the stamps that they get."""
        periods = [sensor.period_ns for sensor in self.sensors.values()]
        return Timetable(periods or [DEFAULT_PERIOD_NS], self.earliest_stamp_ns)

    def add_robot(
        self,
        name: str,
        description: str | Path | None = None,
        *,
        pose: ArrayLike | None = None,
        path: Trajectory | None = None,
    ) -> Robot:
        """Add a robot, and return it.

        Args:
            name: Letters, digits and underscores.
            description: A URDF file, or its XML. Without one the robot blocks no ray.
            pose: 4x4, base to world, where it stands until it is commanded; unset, the origin.
            path: In place of a pose, a `MotionPath` that its base follows until it is commanded.
        """
        check_name("robot", name, self.entities)
        if pose is not None and path is not None:
            raise InputError("give a robot a pose or a path, not both")
        start = path or still(checked_pose(np.eye(4) if pose is None else pose, "a robot's pose"))
        robot = self.new_robot(name, robot_frames(FrameSettings(), name))
        robot.set_path(start)
        try:
            if description:
                robot.set_description(str(description))
        except InputError:
            del self.robots[name]
            raise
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
        """Run the clock on, and simulate the sweeps as they are asked for, in the order in which they end.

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
        for name in sensors or ():
            if name not in mounted:
                raise unknown("sensor", name, mounted)
        self.time_ns += round(seconds * 1e9)
        until_ns = self.timetable.covering(self.time_ns)
        for name, sensor in mounted.items():
            if sensors is not None and name not in sensors:
                sensor.skip_to(until_ns - sensor.period_ns + 1)
        return self._finished(self.due_sweeps(until_ns), ideal)

    def _finished(self, sweeps: Iterator[Sweep], ideal: bool) -> Iterator[Sweep]:
        for sweep in sweeps:
            sensor = self.sensors[sweep.name]
            sensor.weather = self.weather
            scan = sweep.scan if ideal else sensor.measure(sweep.scan)
            yield sweep._replace(scan=scan.on_host())
        self.scene.set_time(self.time)

    def due_sweeps(self, until_ns: int) -> Iterator[Sweep]:
        """The sweep loop: cast each sweep that has ended by that simulated time, the earliest first."""
        ready = list(self.sensors.values())
        while ready := [sensor for sensor in ready if sensor.next_end_ns <= until_ns]:
            sensor = min(ready, key=lambda sensor: sensor.next_end_ns)
            frame = sensor.next_frame
            sensor.next_frame += 1
            try:
                sweep = self.cast(sensor, frame, frame * sensor.period_ns / 1e9)
            except PosePending:
                sensor.next_frame = frame
                ready.remove(sensor)
            except NoSweep as gap:
                sensor.skip_to(gap.resume_ns)
            else:
                yield sweep

    def skip_backlog(self, overload: Overload, until_ns: int) -> bool:
        """Against a real clock, have sensors that fell behind go to their newest sweep. Say if one did."""
        skipped = False
        for sensor in self.sensors.values():
            known_ns = self.pose_source.known_until(sensor, until_ns)
            if overload.must_skip(known_ns - sensor.next_end_ns, sensor.period_ns):
                sensor.next_frame = known_ns // sensor.period_ns - 1
                skipped = True
        return skipped

    def cast(self, sensor: MountedSensor, frame: int, start: float, *, frozen: bool = False) -> Sweep:
        """The ideal scan of any one sweep. The clock does not move.

        Args:
            sensor: One of `sensors`.
            frame: The sweep's number, which keys its random draws.
            start: The simulated time at which it starts, in seconds.
            frozen: Keep everything where it is at that time, so that the cloud is not skewed.
        """
        period = sensor.period_ns / 1e9
        source = self.pose_source
        start_pose, end_pose = source.sensor_poses(sensor, start, start + period)
        layers = source.scenery(self.scene, start, period)
        for robot in self.robots.values():
            if robot.body and (poses := source.body_poses(robot, start, start + period)):
                reference, locate = poses
                robot.body.move(reference, period, locate)
                layers.append(robot.body.scene)
        scene = self._layers.join(layers)
        if frozen:
            end_pose = start_pose
            scene.halt()
        sensor.scene = scene
        if (body := sensor.robot.body) is not sensor.housing_of and body and body.scene in layers:
            sensor.ignore = body.housing(start_pose[:3, 3])
            sensor.housing_of = body
        velocity, angular_velocity = velocities(start_pose, end_pose, period)
        scan = sensor.raycaster.cast(
            start_pose, velocity=velocity, angular_velocity=angular_velocity, frame=frame
        )
        stamp_ns = self.timetable.origin_ns + round(start * 1e9)
        return Sweep(
            name=sensor.name,
            scan=scan,
            start_ns=stamp_ns,
            end_ns=stamp_ns + sensor.period_ns,
            start_pose=start_pose,
            end_pose=end_pose,
            scene=scene,
            own_id=sensor.robot.object_id,
        )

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

    def _robot(self, name: str) -> Robot | None:
        """The robot of that name, or None if it is an object's."""
        if name not in self.robots and name not in self.scene.objects:
            raise unknown("entity", name, self.entities)
        return self.robots.get(name)
