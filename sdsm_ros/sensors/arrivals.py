"""Messages on their way to becoming a frame."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sdsm_ros.sensors.stamps import FrameTimes


class Lidar(NamedTuple):
    rank: int = 0  # of its topic among the LiDARs'
    topic: str = ""
    frame: str = ""  # empty for depth images

    def __str__(self) -> str:
        return f"the LiDAR {self.frame!r} on {self.topic}"


def own_names(lidars: Collection[Lidar], topics: Mapping[str, str] = {}) -> dict[Lidar, str]:
    """For options that name them: the TF frame, or the topic where two share that."""
    frames = Counter(each.frame for each in lidars)
    return {
        each: each.frame
        if each.frame and frames[each.frame] == 1
        else topics.get(each.topic, each.topic)
        for each in lidars
    }


class Arrival(NamedTuple):
    item: Any  # the message, or where to find it
    stamp_ns: int  # its header's
    at_ns: int  # when it was received or logged
    lidar: Lidar = Lidar()
    rest: tuple["Arrival", ...] = ()  # of a revolution that came in slices


class ScanTime(NamedTuple):
    """Counted from a sweep's stamp."""

    view_ns: int = 0  # when the points that the camera sees were scanned
    end_ns: int = 0  # when the last point was
    seen: int = 0  # how many of a sample it sees


@dataclass(frozen=True)
class Match:
    image: Arrival
    sweep: Arrival
    times: FrameTimes | None  # None if neither has a stamp that means anything
    epoch: int = 0  # rises each time the clock jumps back; history from another epoch is void
    others: tuple["Match", ...] = ()  # the same image with each further slice or LiDAR

    @property
    def at_ns(self) -> int:
        return max(self.image.at_ns, self.sweep.at_ns, *(each.at_ns for each in self.others))

    @property
    def parts(self) -> tuple["Match", ...]:
        """Each has one message, and arrives when the last one does."""
        at_ns = max(each.sweep.at_ns for each in (self, *self.others))
        return tuple(
            replace(each, sweep=each.sweep._replace(at_ns=at_ns), others=())
            for each in (self, *self.others)
        )


class Stamps:
    """Whether a topic's stamps tell the time."""

    def __init__(self) -> None:
        self.are_stuck = False
        self.last_ns: int | None = None
        self._has_ticked = False
        self._contrary = 0  # messages in a row that speak against `are_stuck`

    def note(self, stamp_ns: int) -> None:
        if self.last_ns is not None:
            ticked = stamp_ns != self.last_ns
            self._has_ticked |= ticked
            self._contrary = self._contrary + 1 if ticked == self.are_stuck else 0
            # From a clock that has been seen to run, one repeated message proves nothing.
            if self._contrary > self._has_ticked:
                self.are_stuck, self._contrary = not self.are_stuck, 0
        self.last_ns = stamp_ns
