"""Publishes a scene as markers, moves its objects and the sensor, and tells the truth about both."""

from __future__ import annotations

from typing import TYPE_CHECKING

from geometry_msgs.msg import Twist, TwistStamped
from visualization_msgs.msg import MarkerArray

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.frames import EdgeSettings, FrameSettings
from lidar_sim_ros.core.settings import Settings
from lidar_sim_ros.io.messages.ground_truth import IMU, ODOMETRY, GroundTruth
from lidar_sim_ros.io.messages.marker_scene import scene_markers
from lidar_sim_ros.io.messages.markers import write_markers
from lidar_sim_ros.io.messages.serialization import TF, TF_STATIC
from lidar_sim_ros.io.messages.timetable import Timetable, first_stamp
from lidar_sim_ros.nodes.own_clock import OwnClock
from lidar_sim_ros.nodes.scene_listener import LATCHED, SUBSCRIPTIONS
from lidar_sim_ros.nodes.settings_node import STEADY, SettingsNode
from lidar_sim_ros.simulation.options import (
    ClockSettings,
    MaterialSettings,
    PaceSettings,
    PoseSourceSettings,
    PublisherSettings,
    RobotSettings,
    SceneSettings,
    SensorSettings,
    named_objects,
)
from lidar_sim_ros.simulation.steering import Steering

if TYPE_CHECKING:
    from lidar_sim_ros.nodes.raycaster import RaycasterNode

MOST_TICKS = 100  # that are made up for after a stall


class ScenePublisherNode(SettingsNode):
    def __init__(self) -> None:
        world = SceneSettings, MaterialSettings, RobotSettings, SensorSettings
        super().__init__(
            "scene_publisher",
            [*world, FrameSettings, PoseSourceSettings, PublisherSettings, EdgeSettings, ClockSettings],
            [PaceSettings],
        )
        self.check(self.settings(PaceSettings))
        frames, source = self.settings(FrameSettings), self.settings(PoseSourceSettings)
        self._period_ns, materials = (
            self.settings(SensorSettings).load().datasheet.period_ns,
            self.settings(MaterialSettings).load(),
        )
        self._drives = self.settings(PublisherSettings).publish_tf and source.odometry_topic in (
            "",
            ODOMETRY.name,
        )
        body = self.settings(RobotSettings).load(materials, frames) if self._drives else None
        self._scene, self._ride = self.settings(SceneSettings).load(materials, body)
        tracked = named_objects(self.settings(PublisherSettings).tracked, self._scene)
        self._scene.follow(dict.fromkeys(tracked))
        self._unsent = list(scene_markers(self._scene, frames.world_frame, frames.prefix, tracked))
        self._markers = self.create_publisher(MarkerArray, source.scene_topic, LATCHED)
        self.advertise(TF, *[TF_STATIC, ODOMETRY, IMU] * self._drives)
        self._raycaster: RaycasterNode | None = None
        self._truth: GroundTruth | None = None
        self._steering, self._sent, self._now = Steering(self._ride.base), -1, 0

    def check(self, settings: Settings) -> None:
        if settings != PaceSettings() and not self.settings(ClockSettings).own_clock:
            raise InputError("paused and real_time_factor need own_clock")

    def hand_over_to(self, raycaster: RaycasterNode) -> None:
        """A large scene takes several times its size to send, so it is sent only if someone else listens."""
        raycaster.take_markers(self._unsent)
        self._raycaster = raycaster

    def start(self) -> None:
        self._offer = self.create_timer(0.1, self._offer_scene, clock=STEADY)
        if self._drives:
            self.create_subscription(Twist, "cmd_vel", self._steer, 10)
            self.create_subscription(TwistStamped, "cmd_vel_stamped", lambda m: self._steer(m.twist), 10)
        times = Timetable(self._period_ns, first_stamp(self._period_ns))
        if self.settings(ClockSettings).own_clock:
            self._begin(times)
            self._clock_owner = OwnClock(self, times, self._advance)
        elif self._drives or self._scene.paths:
            self.create_timer(self._period_ns / 1e9 / times.per_sweep / 2, self._follow_clock, clock=STEADY)

    def _offer_scene(self) -> None:
        if self._raycaster and self._markers.get_subscription_count() <= SUBSCRIPTIONS:
            return
        self._offer.cancel()
        raw, self._unsent = write_markers(self._unsent), []
        if self._raycaster:
            self._raycaster.listener.skip(raw)
        self._markers.publish(raw)

    def _steer(self, twist: Twist) -> None:
        try:
            self._steering.command(
                [getattr(part, axis) for part in (twist.linear, twist.angular) for axis in "xyz"]
            )
        except InputError as error:
            self.warn_once(f"cmd_vel is ignored: {error}")

    def _begin(self, times: Timetable) -> None:
        """Start every path anew."""
        edges, self._steering, self._sent = self.settings(EdgeSettings), Steering(self._ride.base), -1
        if self.settings(RobotSettings).is_topic:  # robot_state_publisher is running
            edges = edges.changed({"publish_mount_tf": False})
        ride = self._ride._replace(base=self._steering) if self._drives else None
        self._truth = GroundTruth(self._scene, ride, self.settings(FrameSettings), edges, times)
        self.send(self._truth.static())

    def _follow_clock(self) -> None:
        before, self._now = self._now, self.get_clock().now().nanoseconds
        if self._now and not 0 < before <= self._now:
            self._begin(Timetable(self._period_ns, first_stamp(self._period_ns, self._now)))
        if self._now and self._truth:
            self._advance(self._truth.times.tick(self._now))

    def _advance(self, tick: int) -> None:
        assert self._truth
        ticks = range(max(self._sent, tick - MOST_TICKS) + 1, tick + 1)
        self.send(self._truth.of(ticks, [] if self.is_heard(IMU) else [IMU]))
        self._sent = max(self._sent, tick)


NODE = ScenePublisherNode
