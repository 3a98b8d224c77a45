"""The images that get no sweep of their own, and when each is known to get none."""

from collections import deque

from sdsm_ros.sensors.arrivals import Arrival, Match
from sdsm_ros.sensors.slices import USUAL_PERIOD_NS
from sdsm_ros.sensors.stamps import FrameTimes

_SURELY_NEARER = 0.75  # of the images' period. At 0.5, the next image is just as near to a sweep


def lone_match(frame: Match, image: Arrival) -> Match:
    """An image in the place of a frame's own, to ask the rig for its pose."""
    stamp = image.stamp_ns
    return Match(image, frame.parts[0].sweep, FrameTimes(stamp, stamp, stamp), frame.epoch)


class SweepForecast:
    """When the next frame is to come, judged by the last ones."""

    def __init__(self) -> None:
        self._periods: deque[int] = deque([USUAL_PERIOD_NS], 3)
        self._last: Match | None = None

    def note(self, match: Match) -> None:
        before, self._last = self._last and self._last.times, match
        if before and match.times and match.times.view_ns > before.view_ns:
            self._periods.append(match.times.view_ns - before.view_ns)

    def may_take(self, image: Arrival, gap_ns: int, now_ns: int) -> bool:
        """Whether that frame may have this image, which came `gap_ns` after the one before."""
        last, period_ns = self._last, min(self._periods)
        if last is None or last.times is None:
            return now_ns - image.at_ns < 3 * period_ns
        is_overdue = now_ns - image.at_ns > last.at_ns - last.image.at_ns + period_ns
        is_near = image.stamp_ns + _SURELY_NEARER * gap_ns >= last.times.view_ns + period_ns
        return is_near and not is_overdue

    def is_within(self, span_ns: int, now_ns: int) -> bool:
        period_ns = min(self._periods)
        return bool(self._last and -period_ns / 4 < self._last.at_ns + period_ns - now_ns < span_ns)
