"""A robot of a Simulation, and the sensors on it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from lidar_sim_ros.attenuation.physics import Physics
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.device import Device
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.frames import EdgeSettings, FrameSettings
from lidar_sim_ros.core.poses import checked_pose
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.io.clouds.point_types import ExtraSettings, OutputSettings
from lidar_sim_ros.io.clouds.sweep import SensorOutput
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.raydrop.stage import RayDrop
from lidar_sim_ros.scene.body import Body
from lidar_sim_ros.scene.motion import Trajectory, still
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.sensor.sensor import Sensor
from lidar_sim_ros.simulation.names import check_name, sensor_frames
from lidar_sim_ros.simulation.simulator import Simulator
from lidar_sim_ros.simulation.steering import Manoeuvre, Steering, checked_twist


@dataclass
class Shared:
    """What a Simulation shares with its robots."""

    scene: Scene
    seed: int
    threads: int
    device: Device
    origin_ns: Callable[[], int]  # the stamp of time zero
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
    """

    def __init__(self, name: str, shared: Shared, frames: FrameSettings, object_id: int) -> None:
        self.name = name
        self.frames = frames
        self.edges = EdgeSettings()
        self.object_id = object_id
        self.body: Body | None = None
        self.sensors: dict[str, MountedSensor] = {}
        self.shared = shared
        self._first_path = still(np.eye(4))
        self.motion = Steering(self._first_path)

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
        """Put a sensor on this robot.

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
        if self.name:
            check_name("sensor", name, self.sensors)
        frames = sensor_frames(self.frames, link or name)
        is_imus = frames.sensor_frame == frames.imu_frame and self.sensors  # it sits at the first sensor
        if frames.sensor_frame == frames.odom_frame or is_imus:
            raise InputError(
                f"the robot has the frame {frames.sensor_frame!r} already: give the sensor another"
            )
        if any(other.output.frames == frames for other in self.sensors.values()):
            raise InputError(f"two sensors have the frame {frames.sensor_frame!r}")
        if mount is None:
            mount = self.body.mount(frames.sensor_frame, required=True) if self.body else np.eye(4)
        mount = checked_pose(mount, "a sensor's mount")  # type: ignore[arg-type]
        if frames.sensor_frame == frames.base_frame and not np.allclose(mount, np.eye(4)):
            raise InputError(f"{frames.base_frame!r} is the base's own frame: give the sensor another")
        shared = self.shared
        mounted = MountedSensor(
            shared.scene,
            sensor,
            physics=physics,
            optics=optics,
            ray_drop=shared.shipped_ray_drop() if ray_drop is True else ray_drop,
            seed=shared.seed,
            threads=shared.threads,
            device=shared.device,
        )
        if rate is not None:
            mounted.sensor = sensor.at_rate(rate)
        mounted.robot = self
        mounted.name = f"{self.name}/{name}" if self.name else name
        mounted.mount = mount
        mounted.output = SensorOutput(mounted.name, mounted.sensor, OutputSettings(), ExtraSettings(), frames)
        mounted.skip_to(shared.time_ns)
        self.sensors[name] = mounted
        return mounted

    @property
    def pose(self) -> Array:
        """The base's 4x4 pose in the world now."""
        return np.array(self.motion(self._seconds))

    @property
    def mounts(self) -> dict[str, Array]:
        """Each sensor's 4x4 pose on the base, by its TF frame."""
        return {sensor.output.frames.sensor_frame: sensor.mount for sensor in self.sensors.values()}

    def command(self, linear: ArrayLike = (0, 0, 0), angular: ArrayLike = (0, 0, 0)) -> None:
        """Steer, as `cmd_vel` does. A command holds until the next, and is followed with a lag of 0.15 s.

        Args:
            linear: Three numbers in m/s, in the base's axes: x is ahead.
            angular: Three numbers in rad/s, in the base's axes: z turns left.
        """
        self.motion.command(checked_twist(linear, angular), self._seconds)

    def teleport(
        self, pose: ArrayLike, *, linear: ArrayLike = (0, 0, 0), angular: ArrayLike = (0, 0, 0)
    ) -> None:
        """Put the robot somewhere else at once. It leaves its path.

        Args:
            pose: 4x4, base to world.
            linear: The velocity that it has from there on, as in `command`.
            angular: The angular velocity that it has from there on, as in `command`.
        """
        twist = checked_twist(linear, angular)
        self.motion.follow(Manoeuvre(self._seconds, checked_pose(pose, "a robot's pose"), twist, twist))

    def set_description(self, description: str) -> None:
        """Give the robot the shape of a URDF, from a file's name or the XML itself."""
        from lidar_sim_ros.scene.loaders.urdf import read_urdf  # trimesh is slow to import

        materials = self.shared.scene.material_table
        self.body = Body(read_urdf(description, materials), self.frames, self.object_id, materials)

    def set_path(self, path: Trajectory) -> None:
        """Have the base follow `path`, now and after every reset. It gives 4x4 poses for seconds."""
        self._first_path = path
        self.motion.follow(path)

    def reset(self) -> None:
        """Go back to the path that it started with, and to each sensor's first sweep."""
        self.motion.follow(self._first_path)
        for sensor in self.sensors.values():
            sensor.next_frame = 0

    @property
    def _seconds(self) -> float:
        return self.shared.time_ns / 1e9
