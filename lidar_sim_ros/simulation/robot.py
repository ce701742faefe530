"""A robot of a Simulation, and the sensors on it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.device import Device
from lidar_sim_ros.core.checks import finite_array
from lidar_sim_ros.core.contacts import Contact
from lidar_sim_ros.core.errors import InputError, unknown
from lidar_sim_ros.core.frames import EdgeSettings, FrameSettings
from lidar_sim_ros.core.motion_sensors import ImuSettings, OdometrySettings
from lidar_sim_ros.core.poses import checked_pose
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.io.clouds.point_types import ExtraSettings, OutputSettings
from lidar_sim_ros.io.clouds.sweep import SensorOutput
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.raydrop.stage import RayDrop
from lidar_sim_ros.scene.body import Body
from lidar_sim_ros.scene.link_tree import Attachment
from lidar_sim_ros.scene.motion import Trajectory, still
from lidar_sim_ros.scene.robot_model import FIXED, RobotModel
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.sensor.sensor import Sensor
from lidar_sim_ros.simulation.driving.fleet import Fleet
from lidar_sim_ros.simulation.driving.options import Drive, checked_twist
from lidar_sim_ros.simulation.driving.steering import DELAY
from lidar_sim_ros.simulation.entities import check_within_world
from lidar_sim_ros.simulation.mounting import attachment
from lidar_sim_ros.simulation.names import check_name, sensor_frames
from lidar_sim_ros.simulation.simulator import Simulator


@dataclass
class Shared:
    """What a Simulation shares with its robots."""

    scene: Scene
    seed: int
    threads: int
    device: Device
    origin_ns: Callable[[], int]  # the stamp of time zero
    fleet: Fleet
    time_ns: int = 0
    _ray_drop: RayDrop | None = field(default=None, repr=False)

    def shipped_ray_drop(self) -> RayDrop:
        self._ray_drop = self._ray_drop or RayDrop.load()
        return self._ray_drop


class MountedSensor(Simulator):
    """A sensor on a robot, as `Robot.add_sensor` returns it.

    Its `physics`, `optics` and `ray_drop` may be replaced between runs. The scene and the weather are those
    of its Simulation.

    Attributes:
        name: Its robot's name and its own, such as `rover/top`.
        mount: Its 4x4 pose on the robot's base.
        next_frame: The number of its next sweep. Sweep k starts k periods after time zero.
    """

    robot: "Robot"
    mount: Array
    place: Attachment
    is_declared = False  # by the robot's description
    output: SensorOutput
    housing_of: Body | None = None  # the body whose parts `ignore` names

    @property
    def period_ns(self) -> int:
        """The length of a sweep in nanoseconds."""
        return self.sensor.datasheet.period_ns

    @property
    def next_end_ns(self) -> int:
        """The simulated time at which its next sweep ends."""
        return (self.next_frame + 1) * self.period_ns

    def skip_to(self, time_ns: int) -> None:
        """Leave out the sweeps that start before that simulated time."""
        self.next_frame = max(self.next_frame, -(-time_ns // self.period_ns))

    def cloud(self, scan: Scan) -> Array:
        """One of its scans as a record array, with the bytes that `points` and a bag have.

        With the `ouster` layout and dual returns, the rows of `points2` follow those of `points`.
        """
        stamp_ns = self.robot.shared.origin_ns() + scan.frame * self.period_ns
        return self.output.layout.pack(scan, self.sensor.head, stamp_ns)


class Robot:
    """A kinematic base that carries sensors, as `Simulation.add_robot` returns it.

    Attributes:
        name: Its name, which its topics and TF frames start with.
        sensors: Its sensors, by their own names.
        joints: The positions that `set_joints` has given, by name.
    """

    def __init__(self, name: str, shared: Shared, frames: FrameSettings, object_id: int) -> None:
        self.name = name
        self.frames = frames
        self.edges = EdgeSettings()
        self.object_id = object_id
        self.body: Body | None = None
        self.sensors: dict[str, MountedSensor] = {}
        self.shared = shared
        self.odometry = OdometrySettings()
        self.imu = ImuSettings()
        self.joints: dict[str, float] = {}
        self.motion = shared.fleet.add(name)
        self.set_path(still(np.eye(4)))

    def add_sensor(
        self,
        name: str,
        sensor: Sensor,
        *,
        mount: ArrayLike | None = None,
        link: str = "",
        rate: float | None = None,
        physics: Physics | None = None,
        optics: Optics | None = None,
        ray_drop: RayDrop | bool = True,
    ) -> MountedSensor:
        """Put a sensor on this robot. It replaces one of the description's that has its name or its frame.

        Args:
            name: A name as for a robot. With the robot's name, it also keys the sensor's noise.
            sensor: Its rays and its datasheet.
            mount: Its 4x4 pose on the base. Unset, it is at `link`, or at the base of a robot with no URDF.
            link: The URDF link and TF frame of the sensor; unset, `name`.
            rate: Sweeps a second; unset, the sensor's own.
            physics: How its receiver detects and measures echoes.
            optics: Whether its beams have a width, and pass through glass.
            ray_drop: True for the shipped model, False for none, or a `RayDrop`.
        """
        frames = sensor_frames(self.frames, link or name)
        kept = {
            own: other
            for own, other in self.sensors.items()
            if not (other.is_declared and (own == name or other.output.frames == frames))
        }
        if self.name:
            check_name("sensor", name, kept)
        on_base = None if mount is None else checked_pose(mount, "a sensor's mount")
        place = attachment(self.body, frames.sensor_frame, on_base)
        if rate is not None and isinstance(sensor, Sensor):  # anything else is refused below
            sensor = sensor.at_rate(rate)
        stages = {"physics": physics, "optics": optics, "ray_drop": ray_drop}
        return self.attach(name, sensor, frames, place, kept, stages)

    def attach(
        self,
        name: str,
        sensor: Sensor,
        frames: FrameSettings,
        place: Attachment,
        beside: Mapping[str, MountedSensor],
        stages: Mapping[str, Any],
    ) -> MountedSensor:
        """As `add_sensor`, once all is decided. Of the robot's sensors, only those `beside` it stay."""
        is_imus = frames.sensor_frame == frames.imu_frame and beside  # it sits at the first sensor
        if frames.sensor_frame == frames.odom_frame or is_imus:
            raise InputError(
                f"the robot has the frame {frames.sensor_frame!r} already: give the sensor another"
            )
        if any(other.output.frames == frames for other in beside.values()):
            raise InputError(f"two sensors have the frame {frames.sensor_frame!r}")
        mount = place.on_base(self._link_poses())
        if frames.sensor_frame == frames.base_frame and not np.allclose(mount, np.eye(4)):
            raise InputError(f"{frames.base_frame!r} is the base's own frame: give the sensor another")
        shared = self.shared
        if stages.get("ray_drop", True) is True:
            stages = {**stages, "ray_drop": shared.shipped_ray_drop()}
        mounted = MountedSensor(
            shared.scene, sensor, seed=shared.seed, threads=shared.threads, device=shared.device, **stages
        )
        mounted.robot = self
        mounted.name = f"{self.name}/{name}" if self.name else name
        mounted.mount = mount
        mounted.place = place
        mounted.output = SensorOutput(mounted.name, mounted.sensor, OutputSettings(), ExtraSettings(), frames)
        mounted.skip_to(shared.time_ns)
        self.sensors = {**beside, name: mounted}
        self.motion.top = max(float(each.mount[2, 3]) for each in self.sensors.values())
        return mounted

    @property
    def pose(self) -> Array:
        """The base's 4x4 pose in the world now."""
        return np.array(self.motion(self._seconds))

    @property
    def mounts(self) -> dict[str, Array]:
        """Each sensor's 4x4 pose on the base, by its TF frame."""
        return {sensor.output.frames.sensor_frame: sensor.mount for sensor in self.sensors.values()}

    @property
    def attachments(self) -> dict[str, Attachment]:
        """Where each sensor is fixed, by its TF frame."""
        return {sensor.output.frames.sensor_frame: sensor.place for sensor in self.sensors.values()}

    @property
    def contacts(self) -> list[Contact]:
        """All that it has touched since the start or the last reset, the earliest first."""
        return [contact for contact in self.motion.contacts if contact.time <= self._seconds + 1e-9]

    @property
    def drive(self) -> Drive:
        """How its base follows commands. It may be replaced between commands."""
        return self.motion.drive

    @drive.setter
    def drive(self, drive: Drive) -> None:
        if not isinstance(drive, Drive):
            raise InputError(f"drive must be a Drive, such as Drive(drive='flying'), not {drive!r:.60}")
        self.motion.drive = drive

    def command(self, linear: ArrayLike = (0, 0, 0), angular: ArrayLike = (0, 0, 0)) -> None:
        """Steer, as `cmd_vel` does. The robot follows the ground, and stops at obstacles.

        A command is followed with a lag of 0.15 s. It holds until the next, or for `drive.command_timeout`.

        Args:
            linear: Three numbers in m/s, in the base's axes: x is ahead.
            angular: Three numbers in rad/s, in the base's axes: z turns left.
        """
        twist = checked_twist(linear, angular)
        self.shared.fleet.forget_after(self._seconds)  # the scene may have been edited
        self.motion.command(twist, self._seconds)
        self.shared.fleet.forget_after(self._seconds + DELAY)

    def teleport(
        self, pose: ArrayLike, *, linear: ArrayLike = (0, 0, 0), angular: ArrayLike = (0, 0, 0)
    ) -> None:
        """Put the robot somewhere else at once. It leaves its path.

        Args:
            pose: 4x4, base to world. A robot with a description is set down on the floor, unless it flies.
            linear: The velocity that it has from there on, as in `command`.
            angular: The angular velocity that it has from there on, as in `command`.
        """
        twist = checked_twist(linear, angular)
        pose = checked_pose(pose, "a robot's pose")
        check_within_world(pose)
        self.shared.fleet.forget_after(self._seconds)
        self.motion.put(pose, twist, self._seconds)

    def set_joints(self, positions: Mapping[str, float]) -> None:
        """Move joints of its description. Their links, and the sensors on those, follow at once.

        Args:
            positions: In radians or metres, by the joints' names. The other joints stay as they are.
        """
        joints = self.body.model.joints.values() if self.body else ()
        movable = [joint.name for joint in joints if joint.kind != FIXED]
        for name in positions.keys() - movable:
            raise unknown("moving joint", name, movable)
        values = finite_array("the joints' positions", list(positions.values()), len(positions))
        self.joints.update(zip(positions, values.tolist(), strict=True))
        self._follow_joints()

    def set_description(self, description: str) -> None:
        """Give the robot the shape of a description, from a file's name or the XML. It adds no sensor."""
        from lidar_sim_ros.scene.loaders.robot.description import read_robot  # trimesh is slow to import

        self.set_model(read_robot(description))

    def set_model(self, model: RobotModel) -> None:
        """The same for a description that has been read."""
        self.body = self.motion.body = Body(
            model, self.frames, self.object_id, self.shared.scene.material_table
        )
        for sensor in self.sensors.values():
            if sensor.place.link not in self.body.rest:
                sensor.place = Attachment(None, sensor.mount)

    def set_path(self, path: Trajectory) -> None:
        """Have the base follow `path`, now and after every reset. It gives 4x4 poses for seconds."""
        self._start: Callable[[], None] = partial(self.motion.follow, path)
        self._start()

    def start_at(self, pose: Array, twist: ArrayLike = (0,) * 6, *, anywhere_near: bool = False) -> None:
        """Put the base at a 4x4 pose, now and after every reset. The arguments are as for `Steering.put`."""
        self._start = partial(self._put, pose, np.array(twist, float), anywhere_near)
        self._start()

    def _put(self, pose: Array, twist: Array, anywhere_near: bool) -> None:
        self.motion.put(pose, twist, self._seconds, anywhere_near=anywhere_near)

    def reset(self) -> None:
        """Go back to how it started, and to each sensor's first sweep."""
        self.motion.contacts.clear()
        self.joints.clear()
        self._follow_joints()
        self._start()
        for sensor in self.sensors.values():
            sensor.next_frame = 0

    def _follow_joints(self) -> None:
        links = self._link_poses()
        for sensor in self.sensors.values():
            if sensor.place.link is not None:
                sensor.mount = sensor.place.on_base(links)

    def _link_poses(self) -> dict[str, Array]:
        return self.body.link_poses(self.joints) if self.body else {}

    @property
    def _seconds(self) -> float:
        return self.shared.time_ns / 1e9
