"""SIGINT, SIGTERM and SIGHUP as one orderly request to stop."""

import ctypes
import os
import signal
from types import FrameType

PARENT_VARIABLE = "SDSM_END_WITH_PROCESS"
_PR_SET_PDEATHSIG = 1
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class StopRequest:
    """The first signal raises KeyboardInterrupt. Later ones do not disturb the clean-up.

    A terminal and `ros2 launch` each send their own SIGINT, so two are usual.
    """

    def __init__(self) -> None:
        self._made = False
        for number in _SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self._on_signal)

    def check(self) -> None:
        """Raise again, as Python drops an interrupt that lands in a callback or a destructor."""
        if self._made:
            raise KeyboardInterrupt

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self._made = True
        for each in _SIGNALS:
            signal.signal(each, signal.SIG_IGN)
        raise KeyboardInterrupt


def end_with_parent() -> None:
    """Where the parent asks for it, stop when it ends, even if it is killed outright."""
    if parent := os.environ.pop(PARENT_VARIABLE, None):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
        if str(os.getppid()) != parent:  # it ended before the call above
            raise KeyboardInterrupt
