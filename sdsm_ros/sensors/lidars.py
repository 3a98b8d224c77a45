"""One LiDAR's sweeps: joined from slices, timed, and kept for the frames that another one leads."""

from collections import deque
from collections.abc import Callable
from itertools import pairwise
from statistics import median_low

import numpy as np

from sdsm_ros.sensors.arrivals import Arrival, Lidar, ScanTime, Stamps
from sdsm_ros.sensors.slices import Arc, Joiner

Measure = Callable[[], ScanTime | None]
USUAL_PERIOD_NS = 100_000_000
_MEASURING_PERIOD = 1024  # sweeps
_PERIODS_TO_STOP = 2.5
_LONGEST_SLICE_NS = 60_000_000


class Source:
    def __init__(self, lidar: Lidar, capacity: int) -> None:
        self.lidar, self.stamps = lidar, Stamps()
        self.recent: deque[Arrival] = deque(maxlen=capacity)
        self.past: deque[Arrival] = deque(maxlen=4)  # the last of those, without their messages
        self.heard_ns = 0
        self._joiner = Joiner[tuple[Arrival, Measure]]()
        self._scan_times: deque[ScanTime] = deque(maxlen=5)
        self._since_measured = 0

    @property
    def scan_time(self) -> ScanTime:
        return median_low(self._scan_times) if self._scan_times else ScanTime()

    def period_ns(self, time_of: Callable[[Arrival], int]) -> int:
        last = map(time_of, self.past)
        steps = [after - before for before, after in pairwise(last) if after > before]
        return median_low(steps) if steps else USUAL_PERIOD_NS

    def pace_ns(self) -> int:
        """Between arrivals, which a bag that plays slowly stretches."""
        return max(self.period_ns(lambda sweep: sweep.at_ns), USUAL_PERIOD_NS)

    def has_stopped(self, now_ns: int) -> bool:
        return now_ns - self.heard_ns > _PERIODS_TO_STOP * self.pace_ns()

    def nearest(self, lag_of: Callable[[Arrival], int]) -> Arrival:
        """Of the recent sweeps. The search ends where they grow more distant again."""
        best = self.recent[-1]
        for sweep in reversed(self.recent):
            if abs(lag_of(sweep)) > abs(lag_of(best)):
                break
            best = min(best, sweep, key=lambda each: abs(lag_of(each)))
        return best

    def add(
        self, message: Arrival, measure: Measure, look: Callable[[], Arc | None]
    ) -> list[Arrival]:
        """The sweeps that are whole now."""
        self.heard_ns = message.at_ns
        return [*map(self._whole, self._joiner.add((message, measure), message.stamp_ns, look))]

    def release(self, now_ns: int | None) -> list[Arrival]:
        """What no further slice will follow. None is the end of the input."""
        if now_ns is not None and not (
            self._joiner.is_undecided and now_ns - self.heard_ns > _LONGEST_SLICE_NS
        ):
            return []
        return [*map(self._whole, self._joiner.flush())]

    def measure_again(self) -> None:
        self._scan_times.clear()
        self._since_measured = 0

    def _whole(self, slices: list[tuple[Arrival, Measure]]) -> Arrival:
        """Measuring may have to read a bag, so it is done ever more rarely once it has worked."""
        messages, count = [message for message, _ in slices], self._since_measured
        first = messages[0]._replace(at_ns=messages[-1].at_ns, rest=tuple(messages[1:]))
        if count & (count - 1) == 0 or count % _MEASURING_PERIOD == 0:
            found = [(m.stamp_ns - first.stamp_ns, measure()) for m, measure in slices]
            if known := [(at + t.view_ns, at + t.end_ns, t.seen) for at, t in found if t]:
                views, ends, seen = np.array(known).T
                view_ns = np.average(views, weights=seen + 1e-6)
                self._scan_times.append(ScanTime(round(view_ns), int(ends.max())))
        self._since_measured += bool(self._scan_times)
        self.stamps.note(first.stamp_ns)
        self.recent.append(first)
        self.past.append(first._replace(item=None, rest=()))
        return first
