"""Pairing each LiDAR sweep with the image nearest in time, whichever of them arrives first."""

import math
from collections import Counter, deque
from typing import NamedTuple

from sdsm_ros.sensors.arrivals import Arrival, Match
from sdsm_ros.sensors.stamps import FrameTimes

NO_IMAGE = "no_image"
LATE = "late"
TIME_JUMP = "time_jump"

_JITTER_MARGIN = 0.8  # the next message is taken to be at least this share of a period away
# Where a sweep lies halfway between two images, jitter must not flip the choice from frame to
# frame. So the distance counts for less on the side of the last pair, and for equal stamps.
_SAME_SIDE, _SAME_STAMP = 0.9, 0.75
_CLOSE_CALL_NS = 20_000_000  # nearer than this, a flip of the choice does no harm


class _Entry(NamedTuple):
    stamp_ns: int
    time_ns: int  # what it is paired by
    item: Arrival


class _Stream:
    def __init__(self) -> None:
        self.waiting: deque[_Entry] = deque()
        self.periods: deque[int] = deque(maxlen=16)
        self.newest_ns: int | None = None
        self.suspect: _Entry | None = None  # went back in time: late, or the start of a jump
        self.drops: Counter[str] = Counter()

    def append(self, entry: _Entry) -> None:
        if self.newest_ns is not None and entry.stamp_ns > self.newest_ns:
            self.periods.append(entry.stamp_ns - self.newest_ns)
        self.newest_ns = entry.stamp_ns
        self.waiting.append(entry)

    def drop(self, reason: str, count: int = 1) -> None:
        """The oldest that wait."""
        for _ in range(count):
            self.waiting.popleft()
            self.drops[reason] += 1

    def drop_suspect(self) -> None:
        if self.suspect is not None:
            self.suspect = None
            self.drops[LATE] += 1

    def next_could_be_nearer(self, distance_ns: int) -> bool:
        """Whether a message yet to come could beat the newest, which is `distance_ns` early."""
        return 2 * distance_ns > _JITTER_MARGIN * min(self.periods, default=0)


class Pairer:
    """Give it messages as they arrive, and it returns the pairs that each one settles.

    No message is used twice. A pair is returned as soon as no later message could be nearer, so
    equal stamps pair at once. Every sweep ends up in a pair, in `drops` or in `waiting_sweeps`.
    At most `capacity` messages of each kind wait for a partner.
    """

    def __init__(self, tolerance_ns: int = 50_000_000, capacity: int = 16) -> None:
        self.tolerance_ns = tolerance_ns
        self.capacity = capacity
        self.epoch = 0
        self._images = _Stream()
        self._sweeps = _Stream()
        self._jumped_first: _Stream | None = None  # while the other stream has yet to follow
        self._image_was_later = True  # most drivers stamp a sweep at its start

    @property
    def drops(self) -> Counter[str]:
        """Sweeps that found no image, by reason."""
        return self._sweeps.drops

    @property
    def waiting_sweeps(self) -> int:
        return len(self._sweeps.waiting) + (self._sweeps.suspect is not None)

    def add_image(self, stamp_ns: int, image: Arrival) -> list[Match]:
        return self._add(self._images, self._sweeps, _Entry(stamp_ns, stamp_ns, image))

    def add_sweep(self, stamp_ns: int, sweep: Arrival, view_ns: int = 0) -> list[Match]:
        """The points that the camera sees were scanned `view_ns` after the stamp."""
        return self._add(self._sweeps, self._images, _Entry(stamp_ns, stamp_ns + view_ns, sweep))

    def restart(self) -> tuple[list[Arrival], list[Arrival]]:
        """Forget all stamps, and give back the images and the sweeps that wait."""
        images, sweeps = (
            [entry.item for entry in (*stream.waiting, stream.suspect) if entry]
            for stream in (self._images, self._sweeps)
        )
        drops = self.drops
        self._images, self._sweeps, self._jumped_first = _Stream(), _Stream(), None
        self._sweeps.drops = drops
        return images, sweeps

    def settle(self) -> list[Match]:
        """Stop waiting for nearer partners, and pair what is within the tolerance now."""
        return self._match(patient=False)

    def flush(self) -> list[Match]:
        """The input has ended: pair what can be paired and drop the rest."""
        pairs = self.settle()
        for stream in (self._images, self._sweeps):
            stream.drop_suspect()
            stream.drop(NO_IMAGE, len(stream.waiting))
        return pairs

    def _add(self, stream: _Stream, other: _Stream, entry: _Entry) -> list[Match]:
        newest_ns, suspect = stream.newest_ns, stream.suspect
        if newest_ns is not None and suspect and suspect.stamp_ns < entry.stamp_ns <= newest_ns:
            self._jump_back(stream, other)
            stream.append(suspect)
        stream.drop_suspect()
        if stream.newest_ns is not None and entry.stamp_ns < stream.newest_ns:
            stream.suspect = entry
            return []
        stream.append(entry)
        pairs = self._match(patient=True)
        stream.drop(NO_IMAGE, len(stream.waiting) - self.capacity)
        return pairs

    def _jump_back(self, stream: _Stream, other: _Stream) -> None:
        stream.drop(TIME_JUMP, len(stream.waiting))
        stream.newest_ns = stream.suspect = None
        if self._jumped_first is other:
            self._jumped_first = None
        else:
            other.drop(TIME_JUMP, len(other.waiting))
            self._jumped_first = stream
            self.epoch += 1

    def _match(self, patient: bool) -> list[Match]:
        pairs = []
        while self._images.waiting and self._sweeps.waiting:
            early, late = sorted((self._images, self._sweeps), key=lambda s: s.waiting[0].time_ns)
            first, target = early.waiting[0], late.waiting[0]
            distance_ns = target.time_ns - first.time_ns
            has_next = len(early.waiting) > 1
            if distance_ns > self.tolerance_ns and first.stamp_ns != target.stamp_ns:
                is_behind = early.waiting[-1].time_ns < target.time_ns - self.tolerance_ns
                if early is self._jumped_first and is_behind:
                    break  # `late` is probably still delivering what came before the jump
                if patient and not has_next and not early.periods:
                    break  # its stamps may turn out never to change
                early.drop(NO_IMAGE)
            elif has_next and self._next_is_better(early, target):
                early.drop(NO_IMAGE)
            elif patient and not has_next and early.next_could_be_nearer(distance_ns):
                break
            else:
                image, sweep = self._images.waiting.popleft(), self._sweeps.waiting.popleft()
                times = FrameTimes(image.stamp_ns, sweep.stamp_ns, sweep.time_ns)
                pairs.append(Match(image.item, sweep.item, times, self.epoch))
                self._jumped_first, self._image_was_later = None, image.time_ns >= sweep.time_ns
        return pairs

    def _next_is_better(self, stream: _Stream, target: _Entry) -> bool:
        def cost(entry: _Entry) -> float:
            lead_ns = (entry.time_ns - target.time_ns) * (1 if stream is self._images else -1)
            if entry.stamp_ns == target.stamp_ns:
                return abs(lead_ns) * _SAME_STAMP
            if abs(lead_ns) > self.tolerance_ns:
                return math.inf
            is_same_side = (lead_ns >= 0) == self._image_was_later
            is_favoured = is_same_side and abs(lead_ns) > _CLOSE_CALL_NS
            return abs(lead_ns) * (_SAME_SIDE if is_favoured else 1)

        return cost(stream.waiting[1]) < cost(stream.waiting[0])
