"""Joining the messages that make one sweep.

They are a revolution's slices, the pieces of a Livox at a high rate, or the clouds of several units
that share a topic and a TF frame. One rule serves all: a sweep ends when a bearing is scanned anew.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sdsm_ros.arrays import Floats
from sdsm_ros.sensors.arrivals import Arrival
from sdsm_ros.sensors.clouds import RawCloud

USUAL_PERIOD_NS = 100_000_000
LONGEST_SLICE_NS = 60_000_000
_SHORTEST_SWEEP_NS, _FASTEST_TURN_NS, _LONGEST_SWEEP_NS = 15_000_000, 30_000_000, 250_000_000
_WIDEST_SLICE, _SLACK = math.radians(300), math.radians(1)
_LEAST_POINTS = 32  # fewer may lie anywhere by chance
_MARKS = 3  # of a sweep's first messages, so that the next sweep is seen to begin if one is lost


class Arc(NamedTuple):
    start: float  # radians about the LiDAR's z axis
    length: float

    @classmethod
    def of(cls, points: Floats) -> "Arc | None":
        """The arc that the points cover: the full circle without its widest gap."""
        if len(points) < _LEAST_POINTS:
            return None
        bearings = np.sort(np.arctan2(points[:, 1], points[:, 0]))
        gaps = np.diff(bearings, prepend=bearings[-1] - math.tau)
        return cls(float(bearings[gaps.argmax()]), math.tau - float(gaps.max()))

    def repeats(self, other: "Arc") -> bool:
        """Whether the two arcs overlap by more than half of the shorter one."""
        ahead = (self.start - other.start) % math.tau
        shared = sum(
            max(min(start + self.length, other.length) - max(start, 0) + _SLACK, 0)
            for start in (ahead, ahead - math.tau)
        )
        return 2 * shared > min(self.length, other.length) + _SLACK


class Piece(NamedTuple):
    """What a message covers."""

    arc: Arc
    lasts_ns: int = _SHORTEST_SWEEP_NS  # until those bearings have been scanned in full

    @classmethod
    def of(cls, cloud: RawCloud) -> "Piece | None":
        arc, times = Arc.of(cloud.sample.points), cloud.sample.times
        lasts_ns = round(1e9 * float(np.ptp(times))) if arc and times is not None else 0
        # Nothing spins this fast, so it is a pattern that goes on filling in, as a Livox's does.
        is_all_around = arc is not None and arc.length > _WIDEST_SLICE
        if cloud.is_livox or (is_all_around and 0 < lasts_ns < _FASTEST_TURN_NS):
            return cls(Arc(0, math.tau), USUAL_PERIOD_NS)
        return arc and cls(arc, min(max(lasts_ns, _SHORTEST_SWEEP_NS), USUAL_PERIOD_NS))


class Joiner:
    """Joins one LiDAR's messages. A sweep is handed on once it has as many as those before it."""

    def __init__(self, look: Callable[[Arrival], Piece | None]) -> None:
        self._look, self._held = look, list[Arrival]()
        self._marks: list[tuple[Arrival, Piece]] = []
        self._first = self._last = Arrival(None, 0, 0)
        self._count, self._counts = 0, deque[int](maxlen=3)  # of this sweep, and of earlier ones
        self._period_ns = 0  # until a bearing was last seen to come again

    @property
    def usual_count(self) -> int:
        """The messages in a sweep, or 0 during the first."""
        return max(self._counts, default=0)

    def add(self, message: Arrival) -> list[list[Arrival]]:
        """Take in a message, and return the sweeps that it completes."""
        now, done = message._replace(item=None), []
        is_steady = self._period_ns and self._marks and self._count == self.usual_count == 1
        piece: Piece | None
        if is_steady and _between(self._last, now) > max(0.75 * self._period_ns, _FASTEST_TURN_NS):
            piece, begins = self._marks[0][1], True  # looking would read every cloud of a bag
        else:
            begins = self._begins(now, piece := self._look(message))
        if begins:
            done = self.flush()
            self._counts.extend([self._count] if self._count else [])
            self._first, self._marks, self._count = now, [], 0
        if piece and len(self._marks) < _MARKS:
            self._marks.append((now, piece))
        self._held.append(message)
        self._last, self._count = now, self._count + 1
        is_whole = self._count == (self.usual_count or not self._marks)
        return done + (self.flush() if is_whole else [])

    def flush(self) -> list[list[Arrival]]:
        held, self._held = self._held, []
        return [held] if held else []

    def _begins(self, now: Arrival, piece: Piece | None) -> bool:
        since_ns, margin_ns = _between(self._first, now), 0.55 * abs(_between(self._last, now))
        if not (self._count and -LONGEST_SLICE_NS < since_ns < _LONGEST_SWEEP_NS):
            return True
        if not (piece and self._marks):  # with no bearings to compare, only the time tells
            is_due = since_ns + margin_ns > (self._period_ns or USUAL_PERIOD_NS)
            return is_due or (not self._marks and self.usual_count <= 1)
        for then, mark in self._marks:
            if _between(then, now) + margin_ns > mark.lasts_ns and piece.arc.repeats(mark.arc):
                self._period_ns = _between(then, now)
                return True
        return False


def _between(earlier: Arrival, later: Arrival) -> int:
    """By the stamps, or by arrival if those stand still."""
    waited_ns = later.at_ns - earlier.at_ns
    is_stuck = not later.stamp_ns or waited_ns > LONGEST_SLICE_NS
    return later.stamp_ns - earlier.stamp_ns or waited_ns * is_stuck
