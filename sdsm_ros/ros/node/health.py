"""What the node has seen and done, and what a person should do about it."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from functools import cache
from statistics import median

import numpy as np

RATE_WINDOW_S = 3.0
NOTICE_LIFE_S = 3.0
CALIBRATION = "calibration"  # the key of the notice that is shown first, as it may cause others


class Traffic:
    """When a topic's messages came, and with which stamps."""

    def __init__(self) -> None:
        self.count = 0
        self.missing = 0  # judged from gaps in the stamps
        self._missed_at = -np.inf
        self._recent: deque[tuple[float, int]] = deque(maxlen=256)
        self._periods_ns: deque[int] = deque(maxlen=15)

    def note(self, stamp_ns: int, now: float) -> None:
        if self._recent and (gap_ns := stamp_ns - self._recent[-1][1]) > 0:
            if len(self._periods_ns) >= 3:
                skipped = round(gap_ns / median(self._periods_ns)) - 1
                if 0 < skipped < 100:  # a longer gap is a pause or a jump
                    self.missing += skipped
                    self._missed_at = now
            self._periods_ns.append(gap_ns)
        self._recent.append((now, stamp_ns))
        self.count += 1

    def silence(self, now: float) -> float:
        """Seconds since the last message; infinite before the first."""
        return now - self._recent[-1][0] if self._recent else np.inf

    def is_losing(self, now: float) -> bool:
        return now - self._missed_at < NOTICE_LIFE_S

    def rate(self, now: float) -> float:
        times = [at for at, _ in list(self._recent) if at > now - RATE_WINDOW_S]
        return (
            (len(times) - 1) / (times[-1] - times[0]) if times[1:] and times[-1] > times[0] else 0
        )


class Health:
    """Counters and recent trouble. The receiving and the computing thread both write here."""

    def __init__(self, log: Callable[[str], object]) -> None:
        self.output = Traffic()
        self.mention = cache(log)  # logs each text once, where nothing is wrong
        self._lock = threading.Lock()
        self._drops: Counter[str] = Counter()
        self._notices: dict[str, tuple[str | None, float]] = {}
        self._samples: dict[str, deque[float]] = {}

    @property
    def drops(self) -> Counter[str]:
        with self._lock:
            return self._drops.copy()

    def drop(self, reason: str, text: str) -> None:
        self.notice(reason, text)
        with self._lock:
            self._drops[reason] += 1

    def notice(self, key: str, text: str | None, life_s: float = NOTICE_LIFE_S) -> None:
        """Report `text` for the next `life_s` seconds. None withdraws the last one."""
        with self._lock:
            self._notices[key] = (text, time.monotonic() + life_s)

    def findings(self, now: float) -> dict[str, str]:
        """The current notices, by a key that stays the same while the same thing is wrong."""
        with self._lock:
            return {key: text for key, (text, end) in self._notices.items() if text and now < end}

    def sample(self, name: str, value: float) -> None:
        with self._lock:
            self._samples.setdefault(name, deque(maxlen=200)).append(value)

    def percentile(self, name: str, percent: float) -> float:
        """Over the last 200 samples; NaN when there are none."""
        with self._lock:
            samples = list(self._samples.get(name, ()))
        return float(np.percentile(samples, percent)) if samples else np.nan
