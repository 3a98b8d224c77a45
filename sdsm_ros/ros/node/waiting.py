"""The rig, shared by two threads. A frame may arrive before its pose, and then waits for it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sdsm_ros.ros.node.settings import Settings
from sdsm_ros.sensors.arrivals import Match
from sdsm_ros.sensors.rig import Placement, Rig
from sdsm_ros.sensors.stamps import SECOND_NS

_FRAMES_TO_REGAIN_TRUST = 3


class SharedRig:
    """A kind of message that once came too late is not waited for until it is punctual again."""

    def __init__(self) -> None:
        self.expected: set[str] = set()  # kinds of message that have a publisher
        self._rig, self._changed, self._closed = Rig(), threading.Condition(), False
        self._distrusted: dict[str, int] = {}  # late kinds → punctual frames since then
        self._pending: dict[str, tuple[Callable[[], bool], int]] = {}  # kind → test and deadline

    @contextmanager
    def using(self) -> Iterator[Rig]:
        with self._changed:
            try:
                yield self._rig
            finally:
                self._settle_pending()
                self._changed.notify_all()

    def close(self) -> None:
        with self.using():
            self._closed = True

    def place_now(self, match: Match, settings: Settings, wants_pose: bool = False) -> Placement:
        with self._changed:
            return self._rig.place(match, wants_pose, settings, self.expected)

    def place(self, match: Match, settings: Settings) -> Placement:
        """Waits for the pose, mount and calibration, up to `pose_wait` after the frame arrived."""
        deadline_ns = match.at_ns + round(settings.pose_wait * SECOND_NS)
        with self._changed:
            while True:
                placement = self._rig.place(match, settings.wants_poses, settings, self.expected)
                awaited = placement.awaited
                worth_it = [awaited[kind] for kind in awaited.keys() - self._distrusted.keys()]
                if not worth_it or not self._wait_for_any(worth_it, deadline_ns):
                    break
            for kind in self._distrusted.keys() - awaited.keys():
                self._came_in_time(kind)
            for kind, has_come in awaited.items():
                if kind in self._pending or kind not in self._distrusted:
                    self._distrusted[kind] = 0
                self._pending[kind] = has_come, deadline_ns
            return placement

    def _wait_for_any(self, arrivals: list[Callable[[], bool]], deadline_ns: int) -> bool:
        while (left_ns := deadline_ns - time.monotonic_ns()) > 0 and not self._closed:
            self._changed.wait(left_ns / SECOND_NS)
            if any(has_come() for has_come in arrivals):
                return True
        return False

    def _settle_pending(self) -> None:
        """Judge whether what the last frame lacked came before that frame's deadline."""
        for kind, (has_come, deadline_ns) in list(self._pending.items()):
            if time.monotonic_ns() > deadline_ns:
                del self._pending[kind]
                self._distrusted[kind] = 0
            elif has_come():
                self._came_in_time(kind)

    def _came_in_time(self, kind: str) -> None:
        self._pending.pop(kind, None)
        self._distrusted[kind] += 1
        if self._distrusted[kind] >= _FRAMES_TO_REGAIN_TRUST:
            del self._distrusted[kind]
