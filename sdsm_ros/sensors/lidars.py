"""One LiDAR's recent sweeps: joined from their slices, and timed."""

from collections import deque
from collections.abc import Callable
from itertools import pairwise
from statistics import median_low

import numpy as np

from sdsm_ros.sensors.arrivals import Arrival, ScanTime, Sensor
from sdsm_ros.sensors.clocks import Clock
from sdsm_ros.sensors.slices import LONGEST_SLICE_NS, USUAL_PERIOD_NS, Joiner, Piece

_MEASURING_PERIOD = 1024  # sweeps
_PERIODS_TO_STOP = 2.5


class Source:
    def __init__(
        self,
        sensor: Sensor,
        capacity: int,
        measure: Callable[[Arrival], ScanTime | None],
        look: Callable[[Arrival], Piece | None],
    ) -> None:
        self.sensor, self.clock, self.heard_ns = sensor, Clock(), 0
        self.recent: deque[Arrival] = deque(maxlen=capacity)
        self._measure, self._joiner = measure, Joiner(look)
        self._scan_times: deque[ScanTime] = deque(maxlen=5)
        self._since_measured = 0

    @property
    def scan_time(self) -> ScanTime:
        return median_low(self._scan_times) if self._scan_times else ScanTime()

    def period_ns(self, by_stamp: bool) -> int:
        last = (sweep.stamp_ns if by_stamp else sweep.at_ns for sweep in [*self.clock.past][-4:])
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
            best = sweep if abs(lag_of(sweep)) < abs(lag_of(best)) else best
        return best

    def add(self, message: Arrival) -> list[Arrival]:
        """Take in a message, and return the sweeps that it completes."""
        self.heard_ns = message.at_ns
        before, sweeps = self._joiner.usual_count, self._joiner.add(message)
        if before and self._joiner.usual_count != before:
            self.measure_again()
        return [*map(self._whole, sweeps)]

    def release(self, now_ns: int | None) -> list[Arrival]:
        """The held sweep, once no further slice can follow it. None means the input has ended."""
        patience_ns = 1.5 * self.pace_ns() if self._joiner.usual_count else LONGEST_SLICE_NS
        if now_ns is not None and now_ns - self.heard_ns <= patience_ns:
            return []
        return [*map(self._whole, self._joiner.flush())]

    def measure_again(self) -> None:
        self._scan_times.clear()
        self._since_measured = 0

    def _whole(self, messages: list[Arrival]) -> Arrival:
        """Join slices into a sweep. Timing it may read a bag, so that is done ever less often."""
        count = self._since_measured
        first = messages[0]._replace(at_ns=messages[-1].at_ns, rest=tuple(messages[1:]))
        if count & (count - 1) == 0 or count % _MEASURING_PERIOD == 0:
            found = [(m.stamp_ns - first.stamp_ns, self._measure(m)) for m in messages]
            if known := [(at + t.view_ns, at + t.end_ns, t.seen) for at, t in found if t]:
                views, ends, seen = np.array(known).T
                view_ns = np.average(views, weights=seen + 1e-6)
                self._scan_times.append(ScanTime(round(view_ns), int(ends.max())))
        self._since_measured += bool(self._scan_times)
        self.clock.note(first)
        self.recent.append(first)
        return first
