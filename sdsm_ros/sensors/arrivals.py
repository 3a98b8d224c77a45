"""Messages on their way to becoming a frame."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sdsm_ros.sensors.stamps import FrameTimes


class Lidar(NamedTuple):
    rank: int = 0  # its topic's place in the list of LiDAR topics
    topic: str = ""
    frame: str = ""  # empty for depth images

    def __str__(self) -> str:
        return f"the LiDAR {self.frame!r} on {self.topic}"


def own_names(lidars: Collection[Lidar], topics: Mapping[str, str] = {}) -> dict[Lidar, str]:
    """What options call each LiDAR: its TF frame, or its topic if two share a frame."""
    frames = Counter(each.frame for each in lidars)
    return {
        each: each.frame
        if each.frame and frames[each.frame] == 1
        else topics.get(each.topic, each.topic)
        for each in lidars
    }


class Arrival(NamedTuple):
    item: Any  # live, the message; in a bag, its number
    stamp_ns: int  # from its header
    at_ns: int  # when it was received or logged
    lidar: Lidar = Lidar()
    rest: tuple["Arrival", ...] = ()  # the later slices, if a revolution came in several


class ScanTime(NamedTuple):
    """When a sweep's points were scanned, counted from its stamp."""

    view_ns: int = 0  # the mean of the points that the camera sees
    end_ns: int = 0  # the last point
    seen: int = 0  # how many of the sampled points the camera sees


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
        """A match for each of the frame's LiDAR messages. All get the last one's arrival time."""
        at_ns = max(each.sweep.at_ns for each in (self, *self.others))
        return tuple(
            replace(each, sweep=each.sweep._replace(at_ns=at_ns), others=())
            for each in (self, *self.others)
        )


class Stamps:
    """Notices when a topic's stamps stand still, as they do if a driver never sets them."""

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
            # Once the clock has been seen to run, it takes two such messages, as one may be a copy.
            if self._contrary > self._has_ticked:
                self.are_stuck, self._contrary = not self.are_stuck, 0
        self.last_ns = stamp_ns
