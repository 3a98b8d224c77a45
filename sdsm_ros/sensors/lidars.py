"""One LiDAR's recent sweeps: joined from their slices, and timed."""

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
        self.past: deque[Arrival] = deque(maxlen=4)  # the newest, with only their times
        self.heard_ns = 0
        self._joiner = Joiner[tuple[Arrival, Measure]]()
        self._scan_times: deque[ScanTime] = deque(maxlen=5)
        self._since_measured = 0

    @property
    def scan_time(self) -> ScanTime:
        return median_low(self._scan_times) if self._scan_times else ScanTime()

    def period_ns(self, by_stamp: bool) -> int:
        last = (sweep.stamp_ns if by_stamp else sweep.at_ns for sweep in self.past)
        steps = [after - before for before, after in pairwise(last) if after > before]
        return median_low(steps) if steps else USUAL_PERIOD_NS

    def pace_ns(self) -> int:
        """The time between arrivals. It exceeds the LiDAR's period when a bag plays slowly."""
        return max(self.period_ns(by_stamp=False), USUAL_PERIOD_NS)

    def has_stopped(self, now_ns: int) -> bool:
        return now_ns - self.heard_ns > _PERIODS_TO_STOP * self.pace_ns()

    def nearest(self, lag_of: Callable[[Arrival], int]) -> Arrival:
        """The recent sweep with the least lag. Those from before a jump in time are not reached."""
        best = self.recent[-1]
        for sweep in reversed(self.recent):
            if abs(lag_of(sweep)) > abs(lag_of(best)):
                break
            best = min(best, sweep, key=lambda each: abs(lag_of(each)))
        return best

    def add(
        self, message: Arrival, measure: Measure, look: Callable[[], Arc | None]
    ) -> list[Arrival]:
        """Take in a message, and return the sweeps that it completes."""
        self.heard_ns = message.at_ns
        return [*map(self._whole, self._joiner.add((message, measure), message.stamp_ns, look))]

    def release(self, now_ns: int | None) -> list[Arrival]:
        """The held sweep, once no further slice can follow it. None means the input has ended."""
        if now_ns is not None and not (
            self._joiner.is_undecided and now_ns - self.heard_ns > _LONGEST_SLICE_NS
        ):
            return []
        return [*map(self._whole, self._joiner.flush())]

    def measure_again(self) -> None:
        self._scan_times.clear()
        self._since_measured = 0

    def _whole(self, slices: list[tuple[Arrival, Measure]]) -> Arrival:
        """Join slices into a sweep. Timing it may read a bag, so that is done ever less often."""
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
