"""When sweeps start, and when the poses between them are published."""

LONGEST_TICK_NS = 25 * 10**6


def first_stamp(period_ns: int, after_ns: int = 10**9) -> int:
    """Sweeps start at multiples of their period. By default not at zero, which to ROS means "the latest"."""
    return -(-after_ns // period_ns) * period_ns


class Timetable:
    """Ticks that divide each sweep evenly. Tick 0 is time zero of every path, and starts a sweep."""

    def __init__(self, period_ns: int, origin_ns: int) -> None:
        self.origin_ns, self.period_ns, self.per_sweep = (
            origin_ns,
            period_ns,
            -(-period_ns // LONGEST_TICK_NS),
        )

    def stamp(self, tick: int) -> int:
        return self.origin_ns + tick * self.period_ns // self.per_sweep

    def tick(self, stamp_ns: int) -> int:
        """The last one that is not after `stamp_ns`."""
        return ((stamp_ns - self.origin_ns + 1) * self.per_sweep - 1) // self.period_ns
