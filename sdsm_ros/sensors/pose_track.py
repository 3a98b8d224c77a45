"""One body's poses over time."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.stamps import SECOND_NS

LIVE_CAPACITY = 2000
APART = 0.005  # metres or radians: poses that differ by less count as equal
_LONGEST_GAP_NS = 600_000_000
_LONGEST_EXTRAPOLATION_NS = 150_000_000
_WATCHED, _FEWEST_JUMPS = 128, 3  # for `alternates`
# For `jumps`: metres or radians, their most per second squared, and the error of a stamp.
_SLACK, _MOST_ACCELERATION, _JITTER_S = 0.03, 20, 0.02


class PoseTrack:
    """The newest `capacity` poses of one body."""

    def __init__(self, capacity: int = LIVE_CAPACITY) -> None:
        self._capacity = capacity
        self._stamps = array("q")
        self._rows = array("d")  # twelve numbers a pose

    def __len__(self) -> int:
        return len(self._stamps)

    @property
    def newest_ns(self) -> int:
        return self._stamps[-1]

    def add(self, stamp_ns: int, pose: Doubles) -> None:
        self.add_rows(stamp_ns, pose[:3].ravel().tolist())

    def add_rows(self, stamp_ns: int, rows: Sequence[float]) -> Sequence[float]:
        """Add a matrix's upper three rows. Returns those of a pose that this replaces, if any."""
        before: Sequence[float] = ()
        stamps = self._stamps
        if stamps and stamp_ns < stamps[-1] - SECOND_NS:
            self.clear()  # the clock jumped back
        if not stamps or stamp_ns > stamps[-1]:
            stamps.append(stamp_ns)
            self._rows.extend(rows)
        else:
            at = bisect_left(stamps, stamp_ns)
            replaced = int(stamps[at] == stamp_ns)
            before = self._rows[12 * at : 12 * (at + replaced)]
            stamps[at : at + replaced] = array("q", [stamp_ns])
            self._rows[12 * at : 12 * (at + replaced)] = array("d", rows)
        if len(stamps) > self._capacity:
            oldest = self._capacity // 16 + 1
            del stamps[:oldest], self._rows[: 12 * oldest]
        return before

    def clear(self) -> None:
        del self._stamps[:], self._rows[:]

    def at(self, stamp_ns: int) -> Doubles | None:
        """Interpolated, or extrapolated a little past the ends. None where missing or stale."""
        stamps = self._stamps
        after = bisect_left(stamps, stamp_ns)
        if after < len(stamps) and stamps[after] == stamp_ns:
            return self._pose(after)
        if len(stamps) < 2:
            return None
        after = min(max(after, 1), len(stamps) - 1)
        start, end = stamps[after - 1], stamps[after]
        outside = max(start - stamp_ns, stamp_ns - end)
        if end - start > _LONGEST_GAP_NS or outside > _LONGEST_EXTRAPOLATION_NS:
            return None
        share = (stamp_ns - start) / (end - start)
        return rigid.between(self._pose(after - 1), self._pose(after), share)

    def held(self, stamp_ns: int | None) -> Doubles:
        """The last pose up to a time, however old, or else the first."""
        count = len(self) if stamp_ns is None else bisect_right(self._stamps, stamp_ns)
        return self._pose(max(count - 1, 0))

    def changes(self, stamp_ns: int) -> bool:
        """Whether the body moved in the second before this time."""
        last = min(max(bisect_left(self._stamps, stamp_ns), 1), len(self) - 1)
        first = bisect_left(self._stamps, stamp_ns - SECOND_NS)
        others = (min(first, last), max(last - 1, 0))
        return any(self._row(other) != self._row(last) for other in others)

    def alternates(self) -> bool:
        """Whether nearly every jump is taken back by the next, as when two publishers disagree."""
        steps = np.diff(np.array(self._rows[-12 * _WATCHED :]).reshape(-1, 12), axis=0)
        sizes = np.linalg.norm(steps, axis=1)
        jumps = steps[sizes > max(APART, sizes.max(initial=0) / 2)]
        if len(jumps) < _FEWEST_JUMPS:
            return False
        left = np.linalg.norm(jumps[1:] + jumps[:-1], axis=1) / np.linalg.norm(jumps[1:], axis=1)
        return bool(np.mean(left < 0.25) > 0.8)

    def jumps(self, first_ns: int, last_ns: int) -> list[int]:
        """The stamps in this time at which the velocity changes as no vehicle's can."""
        start, end = bisect_left(self._stamps, first_ns), bisect_left(self._stamps, last_ns) + 1
        stamps = np.array(self._stamps[start:end])
        if len(stamps) < 3:
            return []
        rows, seconds = np.array(self._rows[12 * start : 12 * end]), np.diff(stamps) / SECOND_NS
        velocities = np.diff(rows.reshape(-1, 12), axis=0) / seconds[:, None]
        spans = np.minimum(seconds[1:], seconds[:-1])
        speed = np.linalg.norm(rows[-12:] - rows[:12]) / seconds.sum()
        limits = _SLACK + _MOST_ACCELERATION * spans**2 + _JITTER_S * speed
        return [*stamps[1:-1][np.linalg.norm(np.diff(velocities, axis=0), axis=1) * spans > limits]]

    def _row(self, index: int) -> "array[float]":
        return self._rows[12 * index : 12 * index + 12]

    def _pose(self, index: int) -> Doubles:
        return rigid.from_rows(self._row(index))
