"""The true motion as messages: TF, odometry and an IMU, all read off the same trajectories."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.frames import EdgeSettings, FrameSettings
from lidar_sim_ros.core.poses import velocities
from lidar_sim_ros.io.messages.marker_scene import object_frame
from lidar_sim_ros.io.messages.serialization import (
    TF,
    TF_STATIC,
    Message,
    Topic,
    edge,
    header,
    make,
    pose_message,
    pose_rows,
    vector,
)
from lidar_sim_ros.io.messages.timetable import Timetable
from lidar_sim_ros.scene.motion import Trajectory
from lidar_sim_ros.scene.scene import Scene

ODOMETRY = Topic("ground_truth/odom", "nav_msgs/msg/Odometry")
IMU = Topic("imu", "sensor_msgs/msg/Imu")
GRAVITY = 9.80665  # m/s^2
_IDENTITY_ROW = 0, 0, 0, 0, 0, 0, 1


class Vehicle(NamedTuple):
    """What the ground truth needs to know of a robot."""

    name: str  # its topics' namespace; may be empty
    base: Trajectory | None  # None if another node moves it and tells where it is
    frames: FrameSettings
    edges: EdgeSettings
    mounts: dict[str, Array]  # each sensor's 4x4 pose on the base, by its frame

    @property
    def imu_mount(self) -> Array:
        return next(iter(self.mounts.values()), np.eye(4))


class _Motion(NamedTuple):
    """A body at one time. The vectors are in its own axes."""

    pose: list[float]  # position and quaternion
    velocity: list[float]
    angular_velocity: list[float]
    specific_force: list[float]


class GroundTruth:
    def __init__(
        self, scene: Scene, vehicles: Sequence[Vehicle], frames: FrameSettings, times: Timetable
    ) -> None:
        self.scene = scene
        self.frames = frames
        self.times = times
        self._vehicles = vehicles

    def static(self) -> Iterator[Message]:
        """All static transforms in one message, as a latched topic keeps few."""
        stamp = self.times.origin_ns
        transforms = [
            edge(header(stamp, parent), child, row)
            for vehicle in self._vehicles
            for parent, child, row in _static_edges(vehicle)
            if parent != child
        ]
        if transforms:
            yield TF_STATIC.message(stamp, transforms=transforms)

    def between(
        self, after_ns: int, until_ns: int, is_heard: Callable[[Topic], bool] = lambda _: True
    ) -> Iterator[Message]:
        """The messages of the times after the first and up to the second. IMUs are made only if heard.

        The objects come first: they must be known when a robot's pose lets a sweep be cast.
        """
        yield from self._objects(self.times.sweep_ends(after_ns, until_ns))
        for vehicle in self._vehicles:
            imu_times = self.times.imu_times(after_ns, until_ns) if is_heard(IMU.under(vehicle.name)) else []
            yield from self._vehicle(vehicle, imu_times, self.times.pose_times(after_ns, until_ns))

    def after_jump(self, names: Collection[str], time_ns: int, last_stamp_ns: int) -> Iterator[Message]:
        """New poses of these robots and objects, a nanosecond after the old, so that none is interpolated."""
        delay_ns = last_stamp_ns + 1 - self.times.origin_ns - time_ns
        if any(name in self.scene.paths for name in names):
            yield from self._objects([time_ns], delay_ns)
        for vehicle in self._vehicles:
            if vehicle.name in names:
                yield from self._vehicle(vehicle, [], [time_ns], delay_ns)

    def _objects(self, times_ns: list[int], delay_ns: int = 0) -> Iterator[Message]:
        if not self.scene.paths:
            return
        for time in times_ns:
            stamp = self.times.origin_ns + time + delay_ns
            world = header(stamp, self.frames.world_frame)
            rows = pose_rows(self.scene.poses_at(time / 1e9))
            transforms = [
                edge(world, object_frame(name, self.frames.prefix), row)
                for name, row in zip(self.scene.paths, rows, strict=True)
            ]
            yield TF.message(stamp, transforms=transforms)

    def _vehicle(
        self, vehicle: Vehicle, imu_times: list[int], pose_times: list[int], delay_ns: int = 0
    ) -> Iterator[Message]:
        if not (vehicle.base and (imu_times or pose_times)):
            return
        step = self.times.imu_seconds
        seconds = np.array([*imu_times, *pose_times]) / 1e9
        middle = np.maximum(seconds, step)  # nothing is known before time zero
        samples = vehicle.base(np.array([seconds, middle - step, middle, middle + step]))
        samples = np.concatenate(
            [samples[:, : len(imu_times)] @ vehicle.imu_mount, samples[:, len(imu_times) :]], axis=1
        )
        motions = _motions(samples, step)
        yield from self._imu(vehicle, imu_times, motions[: len(imu_times)])
        yield from self._odometry(vehicle, pose_times, motions[len(imu_times) :], delay_ns)

    def _imu(self, vehicle: Vehicle, times_ns: list[int], motions: list[_Motion]) -> Iterator[Message]:
        topic = IMU.under(vehicle.name)
        for time, (row, _, angular_velocity, force) in zip(times_ns, motions, strict=True):
            stamp = self.times.origin_ns + time
            yield topic.message(
                stamp,
                header=header(stamp, vehicle.frames.imu_frame),
                orientation=pose_message(row).orientation,
                angular_velocity=vector(angular_velocity),
                linear_acceleration=vector(force),
            )

    def _odometry(
        self, vehicle: Vehicle, times_ns: list[int], motions: list[_Motion], delay_ns: int
    ) -> Iterator[Message]:
        frames = vehicle.frames
        for time, (row, velocity, angular_velocity, _) in zip(times_ns, motions, strict=True):
            stamp = self.times.origin_ns + time + delay_ns
            if vehicle.edges.publish_odom_tf:
                on_odom = edge(header(stamp, frames.odom_frame), frames.base_frame, row)
                yield TF.message(stamp, transforms=[on_odom])
            twist = make("geometry_msgs/msg/Twist", linear=vector(velocity), angular=vector(angular_velocity))
            yield ODOMETRY.under(vehicle.name).message(
                stamp,
                header=header(stamp, frames.world_frame),
                child_frame_id=frames.base_frame,
                pose=make("geometry_msgs/msg/PoseWithCovariance", pose=pose_message(row)),
                twist=make("geometry_msgs/msg/TwistWithCovariance", twist=twist),
            )


def _motions(samples: Array, step: float) -> list[_Motion]:
    """Rates are central differences over the IMU's own interval, so they integrate back to the poses.

    `samples` is 4 x n x 4 x 4: the poses at n times, and three more for each that are `step` seconds apart.
    """
    poses, before, centre, after = samples
    force = (after - 2 * centre + before)[:, :3, 3] / step**2 + (0, 0, GRAVITY)
    in_world = np.stack([*velocities(before, after, 2 * step), force], axis=1)
    in_own_axes = in_world @ poses[:, :3, :3]
    return [
        _Motion(row, *vectors) for row, vectors in zip(pose_rows(poses), in_own_axes.tolist(), strict=True)
    ]


def _static_edges(vehicle: Vehicle) -> Iterator[tuple[str, str, Sequence[float]]]:
    """The parent, the child and the pose of each."""
    frames = vehicle.frames
    if vehicle.base and vehicle.edges.publish_map_tf:
        yield frames.world_frame, frames.odom_frame, _IDENTITY_ROW
    if vehicle.edges.publish_mount_tf:
        for frame, mount in vehicle.mounts.items():
            yield frames.base_frame, frame, pose_rows(mount[None])[0]
    if vehicle.base and frames.imu_frame not in vehicle.mounts:
        yield frames.base_frame, frames.imu_frame, pose_rows(vehicle.imu_mount[None])[0]
