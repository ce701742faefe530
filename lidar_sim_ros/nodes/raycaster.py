"""The node of the geometric stage. It casts each sweep once the poses at both its ends are known."""

from collections.abc import Iterable
from functools import partial

from rclpy.time import Time
from std_msgs.msg import Header, String
from tf2_ros import TransformException

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.core.device_settings import DeviceSettings
from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.frames import FrameSettings
from lidar_sim_ros.core.poses import velocities
from lidar_sim_ros.io.messages.boxes import BOX_MARKERS, BOXES, box_messages, boxes_in
from lidar_sim_ros.io.messages.ground_truth import ODOMETRY
from lidar_sim_ros.io.messages.marker_scene import MarkerScene
from lidar_sim_ros.io.messages.markers import Marker, read_markers
from lidar_sim_ros.io.messages.timetable import first_stamp
from lidar_sim_ros.nodes.scene_listener import LATCHED, SceneListener
from lidar_sim_ros.nodes.settings_node import STEADY
from lidar_sim_ros.nodes.stage_node import StageNode
from lidar_sim_ros.nodes.true_pose import Lagging, TruePose
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.raycast.raycaster import Raycaster, compile_kernels
from lidar_sim_ros.simulation.gpu_check import choose_device
from lidar_sim_ros.simulation.options import PoseSourceSettings, RobotSettings

PATIENCE_NS = 2 * 10**9  # a sweep that is this late, for want of a pose or of CPU time, is skipped
POLLS = 5  # a sweep
QUIET_POLLS = 150  # before saying what the node is waiting for
LAGGING_POLLS = 3  # that a sweep waits for the transforms of moving markers


class RaycasterNode(StageNode):
    def __init__(self) -> None:
        super().__init__(
            "raycaster",
            "points_ideal",
            fixed=[FrameSettings, PoseSourceSettings, RobotSettings, DeviceSettings],
            live=[Optics],
        )
        self._frames, self._source = self.settings(FrameSettings), self.settings(PoseSourceSettings)
        self._markers = MarkerScene(
            [ns.strip() for ns in self._source.ignore_namespaces.split(",") if ns.strip()], self.materials
        )
        device = choose_device(self.settings(DeviceSettings).device)  # the later stages follow the scan
        self._raycaster = Raycaster(
            self._markers.scene, self.sensor, threads=self.options.threads, device=device
        )
        self._robot = self.settings(RobotSettings)
        self._body = self._robot.load(self.materials, self._frames)
        self._has_scene, self._idle_polls, self._lagging_polls, self._last_time = False, 0, 0, 0
        self._start, self._first = 0, 0  # of the next sweep, and of frame 0; zero is not yet chosen
        self.advertise(BOX_MARKERS)
        try:
            self.advertise(BOXES)
        except ModuleNotFoundError:
            self.get_logger().warning(f"{BOXES.name} is not published: install the ROS package vision_msgs")
        compile_kernels()

    def start(self) -> None:
        self._poses = TruePose(self, self._frames, self._source.odometry_topic, self._try_sweep)
        self.listener = SceneListener(self, self._source.scene_topic, self._on_scene)
        if self._robot.is_topic:
            self.create_subscription(String, self._robot.robot_description, self._on_description, LATCHED)
        self.create_timer(self.period_ns / 1e9 / POLLS, self._poll, clock=STEADY)
        self.hold.start()

    def _on_scene(self, raw: bytes) -> None:
        try:
            self.take_markers(read_markers(raw))
        except InputError as error:
            self.warn_once(str(error))

    def take_markers(self, markers: Iterable[Marker]) -> None:
        now = self.get_clock().now().nanoseconds / 1e9
        for marker in markers:
            try:
                self._markers.apply(marker, now)
            except InputError as error:
                self.warn_once(str(error))
        self._has_scene = True

    def _on_description(self, message: String) -> None:
        try:
            body = RobotSettings(robot_description=message.data).load(self.materials, self._frames)
        except InputError as error:
            self.warn_once(f"the robot's description is ignored: {error}")
            return
        if self._body:
            self._body.leave(self._markers.scene)
        self._body = body

    def _missing(self) -> str:
        if not self.get_clock().now().nanoseconds:
            return "/clock, as use_sim_time is set"
        if self._robot.is_topic and not self._body:
            return f"a URDF on `{self._robot.robot_description}`"
        return "" if self._has_scene else f"markers on `{self._source.scene_topic}`"

    def _poll(self) -> None:
        if missing := self._missing():
            self._idle_polls += 1
            self.hold.until(self.get_clock().now().nanoseconds)
            if self._idle_polls > QUIET_POLLS:
                self.warn_once(f"waiting for {missing}")
        self._lagging_polls += self._lagging_polls > 0
        self._try_sweep()

    def _try_sweep(self) -> None:
        now, period = self.get_clock().now().nanoseconds, self.period_ns
        if now < self._last_time:
            self.get_logger().warning("time jumped back: starting again from now")
            self._poses.forget()
            self._start = self._first = 0
        self._last_time = now
        if self._missing():
            return
        self._start = self._start or first_stamp(period, now)
        posed = now < self._start + period or self._sweep_if_known(now)
        # Somebody else's pose may come only when the clock runs on.
        needs_time = not posed and self._source.odometry_topic != ODOMETRY.name
        self.hold.until(now + period if needs_time else self._start + 2 * period)

    def _sweep_if_known(self, now: int) -> bool:
        """Return whether the sensor's pose is known."""
        period = self.period_ns
        late = now - self._start - period > PATIENCE_NS + period
        try:
            end = self._poses.sensor(self._start + period)
        except TransformException as error:
            if late:
                self.warn_once(f"no scans without the pose of {self._frames.sensor_frame!r}: {error}", "pose")
                self._start += (now - PATIENCE_NS - self._start) // period * period
            return False
        except InputError as error:
            self.warn_once(
                f"no scans, as the pose of {self._frames.sensor_frame!r} is faulty: {error}", "pose"
            )
            self._start += period
            return True
        if self._poses.is_outage(self._start, self._start + period):
            self.warn_once(f"no scans for a pause in the poses of {self._frames.sensor_frame!r}", "pose")
            while self._poses.is_outage(self._start, self._start + period) and self._start < now:
                self._start += period
            return True
        self.resolved("pose")
        if late:
            self.warn_once("cannot keep up with the sensor's rate: skipping scans")
            self._start = 0
            return True
        try:
            self._sweep(self._poses.sensor(self._start), end)
        except Lagging:
            self._lagging_polls = self._lagging_polls or 1
            return True
        except TransformException:
            pass  # the poses began during this sweep
        except InputError as error:
            self.warn_once(f"no scan: {error}")
        self._start, self._lagging_polls = self._start + period, 0
        return True

    def _sweep(self, start: Array, end: Array) -> None:
        stamp, period, scene = self._start, self.period_ns / 1e9, self._markers.scene
        self._markers.place(self._locate, stamp / 1e9, period)
        if self._body:
            self._body.place(scene, start, end, period, partial(self._poses.on_sensor, nanoseconds=stamp))
        if self._raycaster.optics != self.settings(Optics):
            self._raycaster.optics = self.settings(Optics)
        velocity, spin = velocities(start, end, period)
        self._first, name = self._first or stamp, self._frames.sensor_frame
        frame = (stamp - self._first) // self.period_ns
        scan = self._raycaster.cast(start, velocity=velocity, angular_velocity=spin, frame=frame)
        if topics := [topic for topic in (BOXES, BOX_MARKERS) if self.is_heard(topic)]:
            self.send(box_messages(boxes_in(scan, scene), stamp, stamp, name, topics))
        self.emit(scan, Header(stamp=Time(nanoseconds=stamp).to_msg(), frame_id=name))

    def _locate(self, frame: str) -> tuple[Array, Array] | None:
        patient = self._lagging_polls <= LAGGING_POLLS
        locate = partial(self._poses.frame, frame, patient=patient)
        try:
            start, end = locate(self._start), locate(self._start + self.period_ns)
        except TransformException as error:
            if patient and not self.has_warned(f"frame {frame}"):
                raise Lagging from None
            self.warn_once(
                f"markers in frame {frame!r} are left out until TF knows it: {error}", f"frame {frame}"
            )
            return None
        self.resolved(f"frame {frame}")
        return start, end


NODE = RaycasterNode
