"""The motion of a world's robots and objects as messages, all read off the same trajectories."""

from collections.abc import Collection, Iterator, Sequence

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.frames import FrameSettings
from lidar_sim_ros.io.messages.marker_scene import object_frame
from lidar_sim_ros.io.messages.robot_topics import IsHeard, RobotMessages, Vehicle, transforms
from lidar_sim_ros.io.messages.serialization import TF, TF_STATIC, Message, edge, header, pose_rows
from lidar_sim_ros.io.messages.timetable import Timetable
from lidar_sim_ros.scene.link_tree import Edge
from lidar_sim_ros.scene.scene import Scene


class GroundTruth:
    """`seed` fixes the noise of the robots' odometry and IMUs."""

    def __init__(
        self, scene: Scene, vehicles: Sequence[Vehicle], frames: FrameSettings, times: Timetable, seed: int
    ) -> None:
        self.scene = scene
        self.frames = frames
        self.times = times
        self.topics = [topic for vehicle in vehicles for topic in vehicle.topics]
        self.vehicles = vehicles
        self._external = [vehicle for vehicle in vehicles if not vehicle.base]
        self._robots = {
            vehicle.name: RobotMessages(vehicle, times, seed) for vehicle in vehicles if vehicle.base
        }

    def static(self) -> Iterator[Message]:
        """All static transforms in one message, as a latched topic keeps few."""
        edges = [each for robot in self._robots.values() for each in robot.static_edges()]
        for vehicle in self._external:
            links = vehicle.body.rest if vehicle.body else {}
            if vehicle.edges.publish_mount_tf:
                base = vehicle.frames.base_frame
                edges += [Edge(base, frame, place.on_base(links)) for frame, place in vehicle.sensors.items()]
        if edges := [each for each in edges if each.parent != each.child]:
            yield TF_STATIC.message(self.times.origin_ns, transforms=transforms(edges, self.times.origin_ns))

    def between(self, after_ns: int, until_ns: int, is_heard: IsHeard = lambda _: True) -> Iterator[Message]:
        """The messages of the times after the first and up to the second. All but TF are made only if heard.

        The objects come first: they must be known when a robot's pose lets a sweep be cast.
        """
        yield from self._objects(self.times.sweep_ends(after_ns, until_ns))
        for robot in self._robots.values():
            yield from robot.between(after_ns, until_ns, is_heard)

    def after_jump(self, names: Collection[str], time_ns: int, last_stamp_ns: int) -> Iterator[Message]:
        """New poses of these robots and objects, a nanosecond after the old, so that none is interpolated."""
        if any(name in self.scene.paths for name in names):
            yield from self._objects([time_ns], last_stamp_ns + 1 - self.times.origin_ns - time_ns)
        for name, robot in self._robots.items():
            if name in names:
                yield from robot.after_jump(time_ns, last_stamp_ns + 1)

    def standing(self, time_ns: int, stamp_ns: int) -> Iterator[Message]:
        """All moving transforms at that time, under that stamp, for those who join while the clock stands."""
        yield from self._objects([time_ns], stamp_ns - self.times.origin_ns - time_ns)
        for robot in self._robots.values():
            yield from robot.standing(time_ns, stamp_ns)

    def odom_pose(self, robot: str) -> Array:
        """The 4x4 pose in the world of a robot's frame `odom`."""
        return self._robots[robot].odom_pose

    def _objects(self, times_ns: list[int], delay_ns: int = 0) -> Iterator[Message]:
        if not self.scene.paths:
            return
        for time in times_ns:
            stamp = self.times.origin_ns + time + delay_ns
            world = header(stamp, self.frames.world_frame)
            rows = pose_rows(self.scene.poses_at(time / 1e9))
            edges = [
                edge(world, object_frame(name, self.frames.prefix), row)
                for name, row in zip(self.scene.paths, rows, strict=True)
            ]
            yield TF.message(stamp, transforms=edges)
