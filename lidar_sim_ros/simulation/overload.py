"""When a stage that runs against a real clock gives up its backlog."""

import time

MOST_LAG_NS = 10**9  # a shorter stall is made up for, and loses no scan
WARY_SECONDS = 3.0


class Overload:
    """Once a stage has fallen behind it takes only the newest sweep, until it has kept up for a while."""

    def __init__(self) -> None:
        self._wary_until = 0.0

    def must_skip(self, lag_ns: int, period_ns: int) -> bool:
        """`lag_ns` is the time from the end of the oldest waiting sweep to that of the newest."""
        now = time.monotonic()
        is_wary = now < self._wary_until
        if lag_ns < period_ns or (lag_ns < MOST_LAG_NS and not is_wary):
            return False
        self._wary_until = now + WARY_SECONDS
        return True
