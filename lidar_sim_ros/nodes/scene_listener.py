"""Takes `scene` messages from latched and unlatched publishers alike."""

import hashlib
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.subscription import SubscriptionEventCallbacks
from visualization_msgs.msg import MarkerArray

LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
SUBSCRIPTIONS = 2
TWIN_SECONDS = 5.0


class SceneListener:
    """A latched subscription hears no unlatched publisher, and an unlatched one misses what came before it.

    So there is one of each, and a message that arrives on both is passed on once.
    """

    def __init__(self, node: Node, topic: str, on_message: Callable[[bytes], None]) -> None:
        self._on_message, self._own = on_message, b""
        self._unmatched: dict[bool, deque[tuple[bytes, float]]] = {
            True: deque(maxlen=1000),
            False: deque(maxlen=1000),
        }
        for latched, qos in ((True, LATCHED), (False, QoSProfile(depth=LATCHED.depth))):
            quiet = SubscriptionEventCallbacks(incompatible_qos=lambda _: None) if latched else None
            node.create_subscription(
                MarkerArray, topic, partial(self._receive, latched), qos, raw=True, event_callbacks=quiet
            )

    def skip(self, raw: bytes) -> None:
        """Do not pass this message on: its markers came in memory, and may have been changed since."""
        self._own = hashlib.sha256(raw).digest()

    def _receive(self, latched: bool, raw: bytes) -> None:
        digest, other = hashlib.sha256(raw).digest(), self._unmatched[not latched]
        while other and other[0][1] < time.monotonic() - TWIN_SECONDS:
            other.popleft()
        if twin := next((entry for entry in other if entry[0] == digest), None):
            other.remove(twin)
        elif digest != self._own:
            self._on_message(raw)
            self._unmatched[latched].append((digest, time.monotonic()))
