"""Joining a revolution that a driver sends in slices, which are told by their points' bearings."""

import math
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from sdsm_ros.arrays import Floats

Item = TypeVar("Item")
_WIDEST_SLICE = math.radians(300)
_SLACK = math.radians(1)
_LEAST_POINTS = 32  # fewer may lie anywhere by chance
_LONGEST_REVOLUTION_NS = 250_000_000
_TRIES = 8  # messages without an arc, after which a LiDAR is taken to send whole sweeps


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


class Joiner(Generic[Item]):
    """Joins one LiDAR's slices. If it turns out to send whole sweeps, they pass through."""

    def __init__(self) -> None:
        self._is_sliced: bool | None = None
        self._held: list[Item] = []
        self._arcs: list[Arc] = []
        self._first_ns = self._tries = 0
        self._whole = math.tau  # what the last revolution covered

    @property
    def is_undecided(self) -> bool:
        """Whether the held message may be either a slice or a narrow LiDAR's whole sweep."""
        return self._is_sliced is None and bool(self._held)

    def add(self, item: Item, stamp_ns: int, look: Callable[[], Arc | None]) -> list[list[Item]]:
        """Take in a message, and return the revolutions that it completes."""
        if self._is_sliced is False:
            return [[item]]
        arc, done = look(), []
        is_late = not 0 <= stamp_ns - self._first_ns < _LONGEST_REVOLUTION_NS
        repeats = bool(arc and self._arcs and arc.repeats(self._arcs[0]))
        if self._is_sliced is None:
            self._tries += 1
            if repeats or (arc and arc.length > _WIDEST_SLICE) or self._tries > _TRIES:
                self._is_sliced = False
            elif arc and self._arcs and not is_late:
                self._is_sliced = True
            if self._is_sliced is False or not (arc or self._held):
                return [*self.flush(), [item]]
        if self._held and (repeats or is_late):
            if repeats:
                self._whole = self._covered()
            done = self.flush()
        if not self._held:
            if arc and not repeats:
                self._whole = math.tau  # a new bearing, so the last revolution was incomplete
            self._first_ns, self._arcs = stamp_ns, []
        self._held.append(item)
        self._arcs += [arc] if arc else []
        # Waiting for the slice that starts the next revolution would add its time to the latency.
        if arc and self._is_sliced and self._covered() + arc.length / 2 > self._whole:
            done += self.flush()
        return done

    def flush(self) -> list[list[Item]]:
        held, self._held = self._held, []
        return [held] if held else []

    def _covered(self) -> float:
        return sum(arc.length for arc in self._arcs)
