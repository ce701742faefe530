"""The node of the geometric stage. It casts each sweep once the poses at both its ends are known."""

from collections.abc import Iterable

from rclpy.time import Time
from std_msgs.msg import Header
from tf2_ros import TransformException

from lidar_sim_ros.arrays import Array
from lidar_sim_ros.errors import InputError
from lidar_sim_ros.formats.marker_scene import MarkerScene
from lidar_sim_ros.formats.markers import Marker, read_markers
from lidar_sim_ros.nodes.scene_listener import TOPIC, SceneListener
from lidar_sim_ros.nodes.settings_node import STEADY
from lidar_sim_ros.nodes.stage_node import StageNode
from lidar_sim_ros.nodes.true_pose import TruePose
from lidar_sim_ros.options import FrameSettings, PoseSourceSettings
from lidar_sim_ros.poses import velocities
from lidar_sim_ros.raycast.optics import Optics
from lidar_sim_ros.raycast.raycaster import Raycaster, compile_kernels

PATIENCE_NS = 2 * 10**9  # a sweep that is this late, for want of a pose or of CPU time, is skipped
POLLS = 5  # a sweep
QUIET_POLLS = 150  # before saying what the node is waiting for


class RaycasterNode(StageNode):
    def __init__(self) -> None:
        super().__init__(
            "raycaster", "points_ideal", fixed=[FrameSettings, PoseSourceSettings], live=[Optics]
        )
        self._frames, self._source = self.settings(FrameSettings), self.settings(PoseSourceSettings)
        self._markers = MarkerScene(
            [ns.strip() for ns in self._source.ignore_namespaces.split(",") if ns.strip()], self.materials
        )
        self._raycaster = Raycaster(self._markers.scene, self.sensor, threads=self.options.threads)
        self._period = round(self.sensor.datasheet.period * 1e9)
        self._has_scene, self._idle_polls, self._last_time = False, 0, 0
        self._start, self._frame = 0, 0  # of the next sweep; a start of 0 is not yet chosen
        compile_kernels()

    def start(self) -> None:
        self._poses = TruePose(self, self._frames, self._source.odometry_topic)
        self.listener = SceneListener(self, self._on_scene)
        self.create_timer(self._period / 1e9 / POLLS, self._poll, clock=STEADY)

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

    def _poll(self) -> None:
        now = self.get_clock().now().nanoseconds
        if now < self._last_time:
            self.get_logger().warning("time jumped back: starting again from now")
            self._poses.forget()
            self._start = 0
        self._last_time = now
        if not (now and self._has_scene):
            self._idle_polls += 1
            if self._idle_polls > QUIET_POLLS:
                self.warn_once(
                    f"waiting for markers on `{TOPIC}`"
                    if now
                    else "waiting for /clock, as use_sim_time is set"
                )
            return
        self._start = self._start or now - now % self._period + self._period
        if now < self._start + self._period:
            return
        late = now - self._start - self._period > PATIENCE_NS
        try:
            end = self._poses.sensor(self._start + self._period)
        except TransformException as error:
            if late:
                self.warn_once(f"no scans without the pose of {self._frames.sensor_frame!r}: {error}", "pose")
                self._start += (now - PATIENCE_NS - self._start) // self._period * self._period
            return
        self.resolved("pose")
        if late:
            self.warn_once("cannot keep up with the sensor's rate: skipping scans")
            self._start = 0
            return
        try:
            self._sweep(self._poses.sensor(self._start), end)
        except TransformException:
            pass  # the poses began during this sweep
        except InputError as error:
            self.warn_once(f"no scan: {error}")
        self._start += self._period

    def _sweep(self, start: Array, end: Array) -> None:
        period = self._period / 1e9
        self._markers.place(self._locate, self._start / 1e9, period)
        if self._raycaster.optics != self.settings(Optics):
            self._raycaster.optics = self.settings(Optics)
        velocity, spin = velocities(start, end, period)
        scan = self._raycaster.cast(start, velocity=velocity, angular_velocity=spin, frame=self._frame)
        self._frame += 1
        self.emit(
            scan, Header(stamp=Time(nanoseconds=self._start).to_msg(), frame_id=self._frames.sensor_frame)
        )

    def _locate(self, frame: str) -> tuple[Array, Array] | None:
        try:
            poses = (
                self._poses.frame(frame, self._start),
                self._poses.frame(frame, self._start + self._period),
            )
        except TransformException as error:
            self.warn_once(
                f"markers in frame {frame!r} are left out until TF knows it: {error}", f"frame {frame}"
            )
            return None
        self.resolved(f"frame {frame}")
        return poses


NODE = RaycasterNode
