"""A TF buffer that knows its tree, and where its record has holes."""

from collections import deque
from collections.abc import Iterator

from geometry_msgs.msg import TransformStamped
from tf2_ros import Buffer

LONGEST_PAUSE_NS = 5 * 10**8  # a longer one is an outage, unless the frame is always that slow
SLOWER = 3  # times its last step


class TfHistory(Buffer):
    """tf2 interpolates across an outage of any length, which would give poses that the robot never had."""

    def __init__(self) -> None:
        super().__init__()
        self._parents: dict[str, str] = {}
        self._newest: dict[str, tuple[int, int, TransformStamped]] = {}  # stamp, step and message
        self._outages: deque[tuple[str, int, int]] = deque(maxlen=1000)

    def set_transform(self, transform: TransformStamped, authority: str) -> None:
        frame, stamp = self._link(transform), transform.header.stamp
        now = stamp.sec * 10**9 + stamp.nanosec
        before, step, last = self._newest.get(frame) or (now - 1, 0, transform)
        if now > before:
            if now - before > max(LONGEST_PAUSE_NS, SLOWER * step) and transform.transform != last.transform:
                self._outages.append((frame, before, now))
            self._newest[frame] = now, now - before, transform
        super().set_transform(transform, authority)

    def set_transform_static(self, transform: TransformStamped, authority: str) -> None:
        self._link(transform)
        super().set_transform_static(transform, authority)

    def forget(self) -> None:
        """All but the static transforms."""
        self.clear()
        self._newest.clear()
        self._outages.clear()

    def line(self, frame: str) -> Iterator[str]:
        """A frame and those above it."""
        for _ in range(len(self._parents) + 1):  # a faulty tree may have a loop
            yield frame
            if not (frame := self._parents.get(frame, "")):
                return

    def is_outage(self, parent: str, child: str, start: int, end: int) -> bool:
        """Whether a transform between the two frames was missing for some of that time."""
        silent = {frame for frame, before, after in self._outages if before < end and start < after}
        return bool(silent and silent & ({*self.line(parent)} ^ {*self.line(child)}))

    def _link(self, transform: TransformStamped) -> str:
        frame = transform.child_frame_id.lstrip("/")
        self._parents[frame] = transform.header.frame_id.lstrip("/")
        return frame
