"""Takes `scene` messages from latched and unlatched publishers alike."""

import hashlib
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from rclpy.qos import DurabilityPolicy, QoSProfile
from visualization_msgs.msg import MarkerArray

from lidar_sim_ros.nodes.base_node import LATCHED, STEADY, BaseNode
from lidar_sim_ros.nodes.inputs import QUIET, watch_type

TWIN_SECONDS = 5.0  # within which a message may come on both subscriptions
LOOK_SECONDS = 0.1


class SceneListener:
    """A latched subscription hears no unlatched publisher, and an unlatched one misses what came before it.

    So there is one of each, and a message that arrives on both is passed on once. The latched one is made
    only when another process latches, since every unlatched publisher would warn of it.
    """

    def __init__(
        self, node: BaseNode, topic: str, on_message: Callable[[bytes], None], *, own_latched: int
    ) -> None:
        """`own_latched` counts the latched publishers in this process, whose markers need no topic."""
        self.subscriptions = 0
        self._node = node
        self._topic = topic
        self._on_message = on_message
        self._own_latched = own_latched
        self._unmatched = {latched: deque[tuple[bytes, float]](maxlen=1000) for latched in (True, False)}
        self._subscribe(latched=False)
        self._timer = node.create_timer(LOOK_SECONDS, self._look_for_latched, clock=STEADY)
        watch_type(node, topic, MarkerArray)

    def _look_for_latched(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self._topic)
        latched = [p for p in publishers if p.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL]
        if len(latched) > self._own_latched:
            self._timer.cancel()
            self._subscribe(latched=True)

    def _subscribe(self, *, latched: bool) -> None:
        qos = LATCHED if latched else QoSProfile(depth=LATCHED.depth)
        self.subscriptions += 1
        self._node.create_subscription(
            MarkerArray,
            self._topic,
            partial(self._receive, latched),
            qos,
            raw=True,
            event_callbacks=QUIET if latched else None,
        )

    def _receive(self, latched: bool, raw: bytes) -> None:
        digest = hashlib.sha256(raw).digest()
        other = self._unmatched[not latched]
        while other and other[0][1] < time.monotonic() - TWIN_SECONDS:
            other.popleft()
        if twin := next((entry for entry in other if entry[0] == digest), None):
            other.remove(twin)
        else:
            self._on_message(raw)
            self._unmatched[latched].append((digest, time.monotonic()))
