"""Messages on their way to becoming a frame."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from sdsm_ros.sensors.messages import Stamped
from sdsm_ros.sensors.stamps import FrameTimes

CAMERA = -1


class Sensor(NamedTuple):
    """Who sent a message: a LiDAR, or the camera."""

    rank: int = 0  # its topic's place in the list of LiDAR topics, or CAMERA
    topic: str = ""
    frame: str = ""
    is_cloud: bool = False

    @property
    def names(self) -> list[str]:
        """What an option may call it: its TF frame, or its topic with any of its namespaces."""
        parts = self.topic.split("/")
        return [self.frame, *("/".join(parts[at:]) for at in range(len(parts)))]

    def __str__(self) -> str:
        return f"the {'camera' if self.rank == CAMERA else 'LiDAR'} {self.frame!r} on {self.topic}"


def own_names(lidars: Collection[Sensor], topics: Mapping[str, str] = {}) -> dict[Sensor, str]:
    """What options call each LiDAR: its TF frame, or its topic if two share a frame."""
    frames = Counter(["", *(each.frame for each in lidars)])
    topical = {each: topics.get(each.topic, each.topic) for each in lidars}
    return topical | {each: each.frame for each in lidars if frames[each.frame] == 1}


class Arrival(NamedTuple):
    item: Stamped | int | None  # live, the message; in a bag, its number
    stamp_ns: int  # from its header
    at_ns: int  # when it was received or logged
    sensor: Sensor = Sensor()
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
