"""Publishes a scene file or the built-in street as markers, and the sensor's path through it on TF."""

from __future__ import annotations

from typing import TYPE_CHECKING

from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from rclpy.time import Time
from std_msgs.msg import Header
from tf2_ros import TransformBroadcaster
from visualization_msgs.msg import MarkerArray

from lidar_sim_ros.formats.marker_scene import scene_markers
from lidar_sim_ros.formats.markers import write_markers
from lidar_sim_ros.nodes.scene_listener import LATCHED, SUBSCRIPTIONS, TOPIC
from lidar_sim_ros.nodes.settings_node import STEADY, SettingsNode
from lidar_sim_ros.options import (
    FrameSettings,
    MaterialSettings,
    PoseSourceSettings,
    PublisherSettings,
    SceneSettings,
)
from lidar_sim_ros.poses import quaternion_xyzw

if TYPE_CHECKING:
    from lidar_sim_ros.nodes.raycaster import RaycasterNode

STEP_NS = 25 * 10**6  # poses are stamped on this grid, as the ends of 5, 10 and 20 Hz sweeps are
MOST_STEPS = 100  # that are made up for after a stall


class ScenePublisherNode(SettingsNode):
    def __init__(self) -> None:
        super().__init__(
            "scene_publisher",
            [SceneSettings, MaterialSettings, FrameSettings, PoseSourceSettings, PublisherSettings],
        )
        self._frames = self.settings(FrameSettings)
        scene, self._trajectory = self.settings(SceneSettings).load(self.settings(MaterialSettings).load())
        self._unsent = list(scene_markers(scene, self._frames.world_frame))
        self._markers = self.create_publisher(MarkerArray, TOPIC, LATCHED)
        self._raycaster: RaycasterNode | None = None
        self._first = self._sent = 0  # in steps

    def hand_over_to(self, raycaster: RaycasterNode) -> None:
        """A large scene takes several times its size to send, so it is sent only if someone else listens."""
        raycaster.take_markers(self._unsent)
        self._raycaster = raycaster

    def start(self) -> None:
        self._offer = self.create_timer(0.1, self._offer_scene, clock=STEADY)
        if (
            self.settings(PublisherSettings).publish_tf
            and not self.settings(PoseSourceSettings).odometry_topic
        ):
            self._tf = TransformBroadcaster(self)
            self.create_timer(STEP_NS / 1e9, self._send_poses, clock=STEADY)

    def _offer_scene(self) -> None:
        if self._raycaster and self._markers.get_subscription_count() <= SUBSCRIPTIONS:
            return
        self._offer.cancel()
        raw, self._unsent = write_markers(self._unsent), []
        if self._raycaster:
            self._raycaster.listener.skip(raw)
        self._markers.publish(raw)

    def _send_poses(self) -> None:
        now = self.get_clock().now().nanoseconds // STEP_NS
        if not self._first or now < self._sent:
            self._first, self._sent = now, max(now - 1, 0)
        if steps := range(max(self._sent, now - MOST_STEPS) + 1, now + 1):
            self._tf.sendTransform([self._edge(step) for step in steps])
        self._sent = now

    def _edge(self, step: int) -> TransformStamped:
        pose = self._trajectory((step - self._first) * STEP_NS / 1e9)
        position = Vector3(**dict(zip("xyz", pose[:3, 3].tolist(), strict=True)))
        rotation = Quaternion(**dict(zip("xyzw", quaternion_xyzw(pose).tolist(), strict=True)))
        return TransformStamped(
            header=Header(stamp=Time(nanoseconds=step * STEP_NS).to_msg(), frame_id=self._frames.world_frame),
            child_frame_id=self._frames.sensor_frame,
            transform=Transform(translation=position, rotation=rotation),
        )


NODE = ScenePublisherNode
