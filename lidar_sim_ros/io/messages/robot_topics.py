"""One robot's messages: TF, the true and the wheels' odometry, its IMU, its joints and its contacts."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.contacts import Contact
from lidar_sim_ros.core.frames import FOOTPRINT, EdgeSettings, FrameSettings
from lidar_sim_ros.core.motion_sensors import OdometrySettings
from lidar_sim_ros.core.poses import pose_from_rpy, velocities
from lidar_sim_ros.io.messages.markers import MARKERS_TYPE, SPHERE, Marker, write_markers
from lidar_sim_ros.io.messages.odometry import Odometer
from lidar_sim_ros.io.messages.serialization import (
    TF,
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
from lidar_sim_ros.scene.body import Body
from lidar_sim_ros.scene.link_tree import Attachment, Edge, LinkTree
from lidar_sim_ros.scene.motion import Trajectory

ODOMETRY = Topic("ground_truth/odom", "nav_msgs/msg/Odometry")
WHEEL_ODOMETRY = Topic("odom", ODOMETRY.kind)
IMU = Topic("imu", "sensor_msgs/msg/Imu")
JOINT_STATES = Topic("joint_states", "sensor_msgs/msg/JointState")
CONTACTS = Topic("contacts", MARKERS_TYPE, latched=True)
GRAVITY = 9.80665  # m/s^2
CONTACT_SIZE = 0.1  # metres, as rviz shows one
IsHeard = Callable[[Topic], bool]


class Imu(NamedTuple):
    frame: str
    place: Attachment
    noise: Array  # six standard deviations: of the angular velocity in rad/s, and the acceleration in m/s^2
    bias: Array  # six numbers likewise


class Vehicle(NamedTuple):
    """What the messages need to know of a robot."""

    name: str  # its topics' namespace; may be empty
    base: Trajectory | None  # None if another node moves it and tells where it is
    frames: FrameSettings
    edges: EdgeSettings
    body: Body | None
    sensors: Mapping[str, Attachment]  # by frame
    imu: Imu
    odometry: OdometrySettings
    joints: Mapping[str, float]  # the positions that it was given, as they change
    contacts: Sequence[Contact]  # as they are found

    @property
    def topics(self) -> list[Topic]:
        if not self.base:
            return []
        topics = [ODOMETRY, IMU, CONTACTS]
        if self.odometry.publish_odom:
            topics.append(WHEEL_ODOMETRY)
        if self.body and self.body.wheels:
            topics.append(JOINT_STATES)
        return [topic.under(self.name) for topic in topics]


class RobotMessages:
    """The messages of a vehicle that the simulator moves. Times must be asked for in their order."""

    def __init__(self, vehicle: Vehicle, times: Timetable, seed: int) -> None:
        assert vehicle.base
        self._base = vehicle.base
        self._vehicle = vehicle
        self._times = times
        self._seed = seed, zlib.crc32(vehicle.name.encode())
        self._topics = set(vehicle.topics)
        self._tree = LinkTree(vehicle.frames.base_frame, vehicle.body, vehicle.sensors)
        wheels = vehicle.body.wheels if vehicle.body else ()
        self._odometer = Odometer(vehicle.odometry, wheels, np.random.default_rng(self._seed))
        self._contacts_sent = 0
        self._footprint = self._find_footprint()

    @property
    def odom_pose(self) -> Array:
        """The 4x4 pose of the frame `odom` in the world."""
        return np.linalg.inv(self._odometer.error)

    def static_edges(self) -> Iterator[Edge]:
        vehicle = self._vehicle
        frames = vehicle.frames
        if vehicle.edges.publish_map_tf and not vehicle.odometry.drifts:
            yield Edge(frames.world_frame, frames.odom_frame, np.eye(4))
        if vehicle.edges.publish_mount_tf:
            yield from self._tree.fixed_edges()
        if not self._tree.has_frame(self._footprint.child):
            yield self._footprint
        if not self._tree.has_frame(vehicle.imu.frame):
            place = vehicle.imu.place
            if not vehicle.edges.publish_mount_tf:
                place = Attachment(None, self._imu_mount())
            yield self._tree.edge_to(vehicle.imu.frame, place)

    def between(self, after_ns: int, until_ns: int, is_heard: IsHeard) -> Iterator[Message]:
        """The messages of the times after the first and up to the second."""
        if is_heard(IMU.under(self._vehicle.name)):
            yield from self._imu(self._times.imu_times(after_ns, until_ns))
        ends = self._times.sweep_ends(after_ns, until_ns)
        for time_ns, pose, twist in self._states(self._times.pose_times(after_ns, until_ns)):
            self._odometer.follow(pose, twist[0], twist[5])
            stamp_ns = self._times.origin_ns + time_ns
            if time_ns in ends:
                yield from self._joints(stamp_ns, is_heard)
            yield from self._poses(stamp_ns, pose, twist, is_heard)
        yield from self._contacts(until_ns)

    def after_jump(self, time_ns: int, stamp_ns: int) -> Iterator[Message]:
        """Its new pose. A localiser must see no jump in the odometry, as no wheel has turned."""
        ((_, pose, twist),) = self._states([time_ns])
        self._odometer.jump(pose, is_felt=self._vehicle.edges.publish_map_tf)
        yield from self._poses(stamp_ns, pose, twist, lambda _: True)

    def standing(self, time_ns: int, stamp_ns: int) -> Iterator[Message]:
        """Its TF while the clock stands at that time. It may be asked for any number of times."""
        pose = self._base(time_ns / 1e9)
        if not self._vehicle.edges.publish_map_tf and self._odometer.last_pose is not None:
            pose = self._odometer.last_pose  # a jump is not felt
        if edges := self._base_edges(self._odometer.error @ pose) + self._joint_edges():
            yield TF.message(stamp_ns, transforms=transforms(edges, stamp_ns))

    def _find_footprint(self) -> Edge:
        """The frame on the ground, on the base. The base itself serves if an unknown tree may have one."""
        vehicle = self._vehicle
        base_frame = vehicle.frames.base_frame
        frame = vehicle.frames.of_link(FOOTPRINT)
        body = vehicle.body
        if body and (link := body.link_of(frame)):
            return Edge(base_frame, frame, body.rest[link])
        if not body and (not vehicle.edges.publish_mount_tf or frame in vehicle.sensors):
            frame = base_frame
        return Edge(
            base_frame, frame, pose_from_rpy(z=-body.clearance if body and frame != base_frame else 0)
        )

    def _imu_mount(self) -> Array:
        vehicle = self._vehicle
        return vehicle.imu.place.on_base(vehicle.body.link_poses(vehicle.joints) if vehicle.body else {})

    def _samples(self, times_ns: list[int]) -> Array:
        """4 x n x 4 x 4: the base at n times, and at three more for each that are an IMU's interval apart."""
        step = self._times.imu_seconds
        seconds = np.array(times_ns) / 1e9
        middle = np.maximum(seconds, step)  # nothing is known before time zero
        return self._base(np.array([seconds, middle - step, middle, middle + step]))

    def _twists(self, samples: Array) -> Array:
        """n x 6 in the body's axes. They are central differences, so they integrate back to the poses."""
        poses, before, _, after = samples
        in_world = np.stack(velocities(before, after, 2 * self._times.imu_seconds), axis=1)
        return (in_world @ poses[:, :3, :3]).reshape(-1, 6)

    def _states(self, times_ns: list[int]) -> Iterable[tuple[int, Array, list[float]]]:
        if not times_ns:
            return ()
        samples = self._samples(times_ns)
        return zip(times_ns, samples[0], self._twists(samples).tolist(), strict=True)

    def _imu(self, times_ns: list[int]) -> Iterator[Message]:
        if not times_ns:
            return
        imu = self._vehicle.imu
        samples = self._samples(times_ns) @ self._imu_mount()
        poses, before, centre, after = samples
        force = (after - 2 * centre + before)[:, :3, 3] / self._times.imu_seconds**2 + (0, 0, GRAVITY)
        readings = (
            np.hstack([self._twists(samples)[:, 3:], (force[:, None] @ poses[:, :3, :3])[:, 0]]) + imu.bias
        )
        if imu.noise.any():  # keyed by the time, so that it does not matter when somebody began to listen
            draws = [
                np.random.default_rng([*self._seed, 1, time_ns]).standard_normal(6) for time_ns in times_ns
            ]
            readings += imu.noise * draws
        gyro_covariance, accelerometer_covariance = (
            np.diag(part**2).ravel() for part in imu.noise.reshape(2, 3)
        )
        topic = IMU.under(self._vehicle.name)
        for time_ns, row, reading in zip(times_ns, pose_rows(poses), readings.tolist(), strict=True):
            stamp_ns = self._times.origin_ns + time_ns
            yield topic.message(
                stamp_ns,
                header=header(stamp_ns, imu.frame),
                orientation=pose_message(row).orientation,
                angular_velocity=vector(reading[:3]),
                angular_velocity_covariance=gyro_covariance,
                linear_acceleration=vector(reading[3:]),
                linear_acceleration_covariance=accelerometer_covariance,
            )

    def _base_edges(self, measured: Array) -> list[Edge]:
        """Those that move above the robot, whose base has that 4x4 pose in `odom`."""
        vehicle = self._vehicle
        frames = vehicle.frames
        edges = []
        if vehicle.edges.publish_map_tf and vehicle.odometry.drifts:  # a perfect localiser
            edges.append(Edge(frames.world_frame, frames.odom_frame, self.odom_pose))
        if vehicle.edges.publish_odom_tf:
            edges.append(Edge(frames.odom_frame, self._tree.root, measured @ self._tree.root_pose))
        return edges

    def _joint_edges(self) -> list[Edge]:
        if not self._vehicle.edges.publish_mount_tf:
            return []
        return list(self._tree.moving_edges({**self._vehicle.joints, **self._odometer.wheel_angles}))

    def _poses(self, stamp_ns: int, pose: Array, twist: list[float], is_heard: IsHeard) -> Iterator[Message]:
        vehicle = self._vehicle
        frames = vehicle.frames
        measured = self._odometer.error @ pose
        if edges := self._base_edges(measured):
            yield TF.message(stamp_ns, transforms=transforms(edges, stamp_ns))
        if self._is_wanted(ODOMETRY, is_heard):
            yield self._odometry(ODOMETRY, stamp_ns, Edge(frames.world_frame, frames.base_frame, pose), twist)
        if self._is_wanted(WHEEL_ODOMETRY, is_heard):
            footprint = self._footprint
            linear, angular = np.reshape(twist, (2, 3))
            linear = (linear + np.cross(angular, footprint.pose[:3, 3])) * (
                1 + vehicle.odometry.odometry_distance_error
            )
            felt = (
                np.array([linear, angular * (1 + vehicle.odometry.odometry_turn_error)])
                @ footprint.pose[:3, :3]
            )
            on_odom = Edge(frames.odom_frame, footprint.child, measured @ footprint.pose)
            yield self._odometry(WHEEL_ODOMETRY, stamp_ns, on_odom, felt.ravel().tolist())

    def _is_wanted(self, topic: Topic, is_heard: IsHeard) -> bool:
        own = topic.under(self._vehicle.name)
        return own in self._topics and is_heard(own)

    def _odometry(self, topic: Topic, stamp_ns: int, place: Edge, twist: list[float]) -> Message:
        velocity = make("geometry_msgs/msg/Twist", linear=vector(twist[:3]), angular=vector(twist[3:]))
        return topic.under(self._vehicle.name).message(
            stamp_ns,
            header=header(stamp_ns, place.parent),
            child_frame_id=place.child,
            pose=make(
                "geometry_msgs/msg/PoseWithCovariance", pose=pose_message(pose_rows(place.pose[None])[0])
            ),
            twist=make("geometry_msgs/msg/TwistWithCovariance", twist=velocity),
        )

    def _joints(self, stamp_ns: int, is_heard: IsHeard) -> Iterator[Message]:
        angles = self._odometer.wheel_angles
        if self._is_wanted(JOINT_STATES, is_heard):
            yield JOINT_STATES.under(self._vehicle.name).message(
                stamp_ns,
                header=header(stamp_ns, ""),
                name=list(angles),
                position=np.array(list(angles.values())),
                velocity=np.array(list(self._odometer.wheel_speeds.values())),
            )
        if edges := self._joint_edges():
            yield TF.message(stamp_ns, transforms=transforms(edges, stamp_ns))

    def _contacts(self, until_ns: int) -> Iterator[Message]:
        """One message for each, with one marker."""
        for contact in self._vehicle.contacts[self._contacts_sent :]:
            time_ns = round(contact.time * 1e9)
            if time_ns > until_ns:
                return
            marker = Marker(
                self._vehicle.frames.world_frame,
                "contacts",
                self._contacts_sent,
                SPHERE,
                pose=(*contact.position, 0, 0, 0, 1),
                scale=(CONTACT_SIZE,) * 3,
                colour=(1, 0.1, 0.1, 1),
                text=contact.object,
                stamp_ns=self._times.origin_ns + time_ns,
            )
            self._contacts_sent += 1
            yield Message(CONTACTS.under(self._vehicle.name), marker.stamp_ns, write_markers([marker]))


def transforms(edges: Sequence[Edge], stamp_ns: int) -> list[Any]:
    """The members of a TFMessage."""
    rows = pose_rows(np.array([pose for _, _, pose in edges]))
    return [
        edge(header(stamp_ns, parent), child, row)
        for (parent, child, _), row in zip(edges, rows, strict=True)
    ]
