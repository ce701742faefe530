"""The true motion as messages: TF, odometry and an IMU, all read off one trajectory."""

from collections.abc import Collection, Iterator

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
from lidar_sim_ros.scene.motion import Ride
from lidar_sim_ros.scene.scene import Scene

ODOMETRY, IMU = Topic("ground_truth/odom", "nav_msgs/msg/Odometry"), Topic("imu", "sensor_msgs/msg/Imu")
IMU_SAMPLES = 5  # a tick
GRAVITY = 9.80665
_NOWHERE = 0, 0, 0, 0, 0, 0, 1


class GroundTruth:
    """With no `ride`, somebody else moves the sensor, and only the scene's objects are published."""

    def __init__(
        self, scene: Scene, ride: Ride | None, frames: FrameSettings, edges: EdgeSettings, times: Timetable
    ) -> None:
        if ride and frames.base_frame == frames.sensor_frame:
            ride = Ride(ride.sensor, np.eye(4))
        self._scene, self._ride, self._frames, self._edges, self.times = scene, ride, frames, edges, times

    def static(self) -> Iterator[Message]:
        if self._ride:
            frames, stamp, (mount,) = self._frames, self.times.origin_ns, pose_rows(self._ride.mount[None])
            wanted = (
                (self._edges.publish_map_tf, frames.world_frame, frames.odom_frame, _NOWHERE),
                (self._edges.publish_mount_tf, frames.base_frame, frames.sensor_frame, mount),
                (frames.imu_frame != frames.sensor_frame, frames.base_frame, frames.imu_frame, mount),
            )
            transforms = [edge(header(stamp, a), b, row) for on, a, b, row in wanted if on and a != b]
            yield TF_STATIC.message(stamp, transforms=transforms)

    def of(self, ticks: range, unwanted: Collection[Topic] = ()) -> Iterator[Message]:
        """The objects come first: they must be known when the sensor's pose lets a sweep be cast."""
        times = self.times
        for stamp in (
            times.stamp(tick) for tick in ticks if self._scene.paths and not tick % times.per_sweep
        ):
            world, rows = (
                header(stamp, self._frames.world_frame),
                pose_rows(self._scene.poses_at((stamp - times.origin_ns) / 1e9)),
            )
            names = (object_frame(name, self._frames.prefix) for name in self._scene.paths)
            yield TF.message(stamp, transforms=[edge(world, *both) for both in zip(names, rows, strict=True)])
        if self._ride and ticks:
            yield from self._vehicle(self._ride, ticks, IMU not in unwanted)

    def _vehicle(self, ride: Ride, ticks: range, with_imu: bool) -> Iterator[Message]:
        """Rates are central differences of the poses at the IMU's samples, so they integrate back to them."""
        times, frames = self.times, self._frames
        samples = range(max(0, (ticks[0] - 1) * IMU_SAMPLES + 1), ticks[-1] * IMU_SAMPLES + 1)
        around = range(max(0, samples[0] - 1), max(samples[-1] + 2, 3))
        offsets = [k * times.period_ns // (times.per_sweep * IMU_SAMPLES) for k in around]
        base, step = ride.base(np.array(offsets) / 1e9), times.period_ns / 1e9 / times.per_sweep / IMU_SAMPLES
        middle = np.maximum(np.array(samples) - around[0], 1)  # nothing is known before time zero
        own = np.array(samples) - around[0]
        stamps = [times.origin_ns + offsets[k] for k in own]

        def rates(poses: Array) -> Array:
            """Velocity, angular velocity and specific force, each in the body's axes."""
            before, now, after = (poses[middle + k] for k in (-1, 0, 1))
            force = (after - 2 * now + before)[:, :3, 3] / step**2 + (0, 0, GRAVITY)
            return np.stack([*velocities(before, after, 2 * step), force], 1) @ poses[own, :3, :3]

        if with_imu:
            sensor = base @ ride.mount
            for stamp, row, (_, spin, force) in zip(
                stamps, pose_rows(sensor[own]), rates(sensor).tolist(), strict=True
            ):
                yield IMU.message(
                    stamp,
                    header=header(stamp, frames.imu_frame),
                    orientation=pose_message(row).orientation,
                    angular_velocity=vector(spin),
                    linear_acceleration=vector(force),
                )
        on_tick = slice(-samples[0] % IMU_SAMPLES, None, IMU_SAMPLES)
        for stamp, row, (velocity, spin, _) in zip(
            stamps[on_tick], pose_rows(base[own[on_tick]]), rates(base)[on_tick].tolist(), strict=True
        ):
            if self._edges.publish_odom_tf:
                yield TF.message(
                    stamp, transforms=[edge(header(stamp, frames.odom_frame), frames.base_frame, row)]
                )
            twist = make("geometry_msgs/msg/Twist", linear=vector(velocity), angular=vector(spin))
            yield ODOMETRY.message(
                stamp,
                header=header(stamp, frames.world_frame),
                child_frame_id=frames.base_frame,
                pose=make("geometry_msgs/msg/PoseWithCovariance", pose=pose_message(row)),
                twist=make("geometry_msgs/msg/TwistWithCovariance", twist=twist),
            )
