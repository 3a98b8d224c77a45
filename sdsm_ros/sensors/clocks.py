"""What a sensor's stamps are worth, as the times at which its messages arrive show it."""

from collections import deque
from collections.abc import Callable
from statistics import median_low

from sdsm_ros.sensors.arrivals import Arrival
from sdsm_ros.sensors.stamps import SECOND_NS

LONGEST_DELAY_NS = 300_000_000  # a driver delays no longer, so a greater lag means another clock
_JUMP_NS = 80_000_000  # such a change is taken up at once, and a smaller one after a second
_FASTEST_DRIFT = 0.03  # stamps that fall behind faster are true, and their messages are late
_FEW = 5  # messages, of which a median is trusted


class Clock:
    def __init__(self) -> None:
        self.is_stuck = False  # as when a driver never sets its stamps
        self.past: deque[Arrival] = deque(maxlen=4 * _FEW)  # with only their times
        self._last = Arrival(None, 0, 0)
        self._has_ticked = False
        self._copies = self._contrary = 0  # messages in a row; the latter speak against `is_stuck`
        self._first_lead_ns = self._gain_ns = self._stepped_at_ns = self._gained_at_ns = 0
        self._checked = 0, 0  # when the gain was last updated, and the lead then

    @property
    def rate_hz(self) -> float:
        span_ns = self.past[-1].at_ns - self.past[0].at_ns if self.past else 0
        return (len(self.past) - 1) * SECOND_NS / span_ns if span_ns else 0

    def lead_ns(self, count: int = _FEW) -> int:
        """How far the last stamps were ahead of their arrival."""
        return median_low([each.stamp_ns - each.at_ns for each in [*self.past][-count:]] or [0])

    def is_copy(self, message: Arrival, fingerprint: Callable[[Arrival], int]) -> bool:
        """Whether it is the last message again, and not a new one whose stamp stands still."""
        last, self._last = self._last, message
        is_same = last.stamp_ns == message.stamp_ns != 0
        is_copy = is_same and fingerprint(last) == fingerprint(message)
        self._copies = self._copies + 1 if is_copy else 0
        # A simulator that never moves its stamps repeats itself as long as it stands.
        return self._copies == 1 or (self._copies > 1 and self._has_ticked)

    def note(self, message: Arrival) -> None:
        if self.past:
            step_ns = message.stamp_ns - self.past[-1].stamp_ns
            self._has_ticked |= bool(step_ns)
            self._stepped_at_ns = message.at_ns if step_ns < 0 else self._stepped_at_ns
            self._contrary = self._contrary + 1 if bool(step_ns) == self.is_stuck else 0
            if self._contrary > self._has_ticked:  # a clock that has run may hold one stamp twice
                self.is_stuck, self._contrary = not self.is_stuck, 0
        self.past.append(message._replace(item=None, rest=()))
        now_ns, lead_ns = message.at_ns, self.lead_ns()
        if len(self.past) <= _FEW:
            self._first_lead_ns, self._checked = lead_ns, (now_ns, lead_ns)
        passed_ns, change_ns = now_ns - self._checked[0], lead_ns - self._checked[1]
        if passed_ns > SECOND_NS or abs(change_ns) > _JUMP_NS:
            self._gained_at_ns = self._gained_at_ns if self._has_gained else now_ns
            if change_ns > -_FASTEST_DRIFT * passed_ns or now_ns - self._stepped_at_ns < SECOND_NS:
                self._gain_ns += change_ns
            self._gain_ns = median_low([0, self._gain_ns, lead_ns - self._first_lead_ns])
            self._checked = now_ns, lead_ns

    def gain_on(self, other: "Clock", offset_ns: int) -> int:
        """How far it has drifted or stepped from a clock that is `offset_ns` ahead. 0 in doubt."""
        if not (self._has_gained and other._last.at_ns > self._gained_at_ns):
            return 0
        # Both move in a simulator or a bag that loops. One that nears the other was wrong before.
        is_alone = 2 * abs(other.lead_ns(1) - other._first_lead_ns) < abs(gain_ns := self._gain_ns)
        apart_ns = self.lead_ns() + offset_ns - other.lead_ns()
        is_apart = abs(apart_ns) > max(abs(apart_ns - gain_ns), LONGEST_DELAY_NS)
        return gain_ns if is_alone and is_apart else 0

    @property
    def _has_gained(self) -> bool:
        """More than a change of its delay can explain, such as the end of a backlog."""
        return abs(self._gain_ns) > LONGEST_DELAY_NS

    @property
    def warning(self) -> str | None:
        if self._has_ticked and self._copies >= _FEW:
            return f"{self._last.sensor} only repeats one message: restart its driver"
        if not self.is_stuck:
            return None
        return (
            f"the stamps of {self._last.sensor.topic} are "
            f"{'all the same' if self._last.stamp_ns else '0'}, so messages are paired by "
            "arrival and not corrected for motion: make the driver set header.stamp"
        )
