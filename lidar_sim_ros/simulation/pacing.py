"""How far the simulator's own clock may run, so that no stage ever has to skip a scan."""

import time
from typing import NamedTuple

from lidar_sim_ros.io.messages.timetable import Timetable

STAGES = 3  # that must be there before the clock starts
IN_FLIGHT = 3  # sweeps that the clock may be ahead of a later stage
SILENCE_SECONDS = 10.0  # after which a stage counts as gone
SAVED_STEPS = 2  # that the clock may make up at once, after it was held


class Progress(NamedTuple):
    """What a stage tells the clock. Times are stamps in nanoseconds."""

    stage: str
    now_ns: int  # the clock as the stage sees it
    limit_ns: int  # the clock may run this far
    sent: dict[str, int]  # for each sensor, the end of the last sweep that the stage has put out
    # Only the raycaster has these:
    cast_ns: int | None = None  # it has dealt with all sweeps that end by then
    revision: int | None = None  # of the scene, if it gets that as markers
    waits_for: str = ""


class Stages:
    """Each stage's latest progress."""

    def __init__(self) -> None:
        self._heard: dict[str, tuple[Progress, float]] = {}
        self._in_step = False

    def hear(self, progress: Progress) -> None:
        self._heard[progress.stage] = progress, time.monotonic()

    def __len__(self) -> int:
        return len(self._heard)

    def restart(self) -> None:
        """After the clock was put back, a report counts only once its stage has seen that."""
        self._in_step = False

    def limit(self, now_ns: int, revision: int) -> int:
        """The stamp that the clock may run to. It stands while a stage lacks the scene's latest edit."""
        reports = self._alive()
        self._in_step = self._in_step or all(report.now_ns == now_ns for report in reports)
        if not self._in_step or any(report.revision not in (None, revision) for report in reports):
            return now_ns
        return min((report.limit_ns for report in reports), default=now_ns)

    def pending(self, stamp_ns: int) -> list[str]:
        """Why the sweeps that end by then are not all out, in a sentence for each stage that is behind."""
        reports = self._alive()
        if len(reports) < min(STAGES, len(self._heard)):
            return ["a stage has fallen silent"]
        if not self._in_step:
            return ["a stage has not seen the clock"]
        raycasters = [report for report in reports if report.cast_ns is not None]
        if waiting := [report for report in raycasters if (report.cast_ns or 0) < stamp_ns]:
            return [f"{report.stage} waits for {report.waits_for or 'its cast'}" for report in waiting]
        cast = {sensor: end_ns for report in raycasters for sensor, end_ns in report.sent.items()}
        return [
            f"{report.stage} has not published the cloud of {sensor}"
            for report in reports
            for sensor, end_ns in report.sent.items()
            if end_ns < cast.get(sensor, 0)
        ]

    def _alive(self) -> list[Progress]:
        """Silence counts from the newest report, since a stall of this process is no stage's fault."""
        newest = max((heard for _, heard in self._heard.values()), default=0)
        return [report for report, heard in self._heard.values() if heard > newest - SILENCE_SECONDS]


class Allowance:
    """The simulated time that the real-time factor allows."""

    def __init__(self) -> None:
        self._until_ns = 0.0
        self._asked = time.monotonic()

    def until(self, time_ns: int, factor: float, step_ns: int) -> int:
        """How far a clock that is at `time_ns` may run now. A factor of 0 earns no time."""
        now = time.monotonic()
        earned_ns = (now - self._asked) * factor * 1e9
        self._asked = now
        most_ns = time_ns + SAVED_STEPS * step_ns if factor else time_ns
        self._until_ns = min(max(self._until_ns, time_ns) + earned_ns, most_ns)
        return int(self._until_ns)


class ExpectedSweeps:
    """The progress of a stage that takes its scans from the one before it."""

    def __init__(self, times: Timetable, names: list[str]) -> None:
        self._times = times
        self._periods = dict(zip(names, times.periods_ns, strict=True))
        self._now_ns = 0
        self._sent: dict[str, int] = {}
        self._released: dict[str, int] = {}
        self._idle: set[str] = set()

    def count(self, name: str, start_ns: int) -> None:
        """Note that a sensor's sweep, which starts at that stamp, has gone out."""
        self._sent[name] = start_ns + self._periods[name]
        self._idle.discard(name)

    def release_idle(self) -> None:
        """Call it now and then. If scans in flight were lost, the clock and the stage wait for each other."""
        for name in self._idle:
            self._released[name] = self._now_ns
        self._idle = set(self._periods)

    def progress(self, stage: str, now_ns: int) -> Progress:
        if now_ns < self._now_ns:
            self._sent.clear()
            self._released.clear()
        self._now_ns = now_ns
        if not now_ns:
            return Progress(stage, 0, 0, {})
        limits = []
        for name, period in self._periods.items():
            # A stage that starts late owes none of the sweeps that ended before.
            sent_ns = self._sent.setdefault(name, self._times.last_end(period, now_ns))
            limits.append(max(sent_ns, self._released.get(name, 0)) + IN_FLIGHT * period)
        return Progress(stage, now_ns, min(limits), dict(self._sent))
