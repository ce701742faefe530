"""The one loop that casts sensors' sweeps, for Python, the command line, the nodes and the data sets."""

from collections.abc import Iterator, Mapping

from lidar_sim_ros.core.poses import velocities
from lidar_sim_ros.io.clouds.sweep import Sweep
from lidar_sim_ros.io.messages.timetable import FIRST_STAMP_NS, Timetable
from lidar_sim_ros.scene.scene import Scene
from lidar_sim_ros.simulation.layers import Layers
from lidar_sim_ros.simulation.overload import Overload
from lidar_sim_ros.simulation.pose_source import NoSweep, PosePending, PoseSource
from lidar_sim_ros.simulation.robot import MountedSensor, Robot

DEFAULT_PERIOD_NS = 10**8  # of a step, while there is no sensor


class SweepLoop:
    """Gives ideal scans. It has no clock: the caller says up to which simulated time to cast."""

    def __init__(self, scene: Scene, robots: Mapping[str, Robot]) -> None:
        self.pose_source = PoseSource()
        self.earliest_stamp_ns = FIRST_STAMP_NS
        self._scene = scene
        self._robots = robots
        self._layers = Layers(scene.material_table)

    @property
    def sensors(self) -> list[MountedSensor]:
        return [sensor for robot in self._robots.values() for sensor in robot.sensors.values()]

    @property
    def timetable(self) -> Timetable:
        """When the sensors' sweeps end, and the stamps that they get."""
        periods = [sensor.period_ns for sensor in self.sensors]
        return Timetable(periods or [DEFAULT_PERIOD_NS], self.earliest_stamp_ns)

    def due_sweeps(self, until_ns: int) -> Iterator[Sweep]:
        """Cast each sweep that has ended by that simulated time, the earliest first."""
        ready = self.sensors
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
        for sensor in self.sensors:
            known_ns = self.pose_source.known_until(sensor, until_ns)
            if overload.must_skip(known_ns - sensor.next_end_ns, sensor.period_ns):
                sensor.next_frame = known_ns // sensor.period_ns - 1
                skipped = True
        return skipped

    def cast(self, sensor: MountedSensor, frame: int, start: float, *, frozen: bool = False) -> Sweep:
        """The ideal scan of any one sweep.

        Args:
            sensor: Any sensor of these robots.
            frame: The sweep's number, which keys its random draws.
            start: The simulated time at which it starts, in seconds.
            frozen: Keep everything where it is at that time, so that the cloud is not skewed.
        """
        period = sensor.period_ns / 1e9
        source = self.pose_source
        start_pose, end_pose = source.sensor_poses(sensor, start, start + period)
        layers = source.scenery(self._scene, start, period)
        for robot in self._robots.values():
            if robot.body and (poses := source.body_poses(robot, start, start + period)):
                reference, locate = poses
                robot.body.move(reference, period, locate, robot.joints, robot.mounts)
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
